"""A pull request's reviews and its forge's rules, set against its checks."""

from dataclasses import dataclass

from polyharness.delivery.ci.reading import GATE, PullFacts
from polyharness.delivery.ci.vector import RulesView
from polyharness.forges import Check
from polyharness.forges.model import MergeRules, RequiredCheck


@dataclass(frozen=True)
class RuleCheck:
    reading: PullFacts
    rules: MergeRules

    @property
    def requires_gate(self) -> bool:
        return any(map(_is_the_gate, self.rules.required_checks))

    def unreported(self) -> list[str]:
        """The required checks that nothing answers. The gate answers only a rule that names it."""
        return [
            required.name
            for required in self.rules.required_checks
            if not (_is_the_gate(required) or self.reading.hidden_checks or self._answers(required))
            # The forge also counts what ran on its trial merge. But it would count the gate too.
            and (not self._are_met or required.matches(GATE))
        ]

    def not_passed(self) -> list[Check]:
        """The required checks that have failed or are pending."""
        found = dict.fromkeys(check for required in self.rules.required_checks for check in self._answers(required))
        return [] if self._are_met else [check for check in found if check.state in ("failed", "pending")]

    @property
    def may_hide_a_failure(self) -> bool:
        return self.reading.hidden_checks is not None and self.rules.standing != "clean"

    def unexplained(self) -> str | None:
        """What the forge wants, where it says no and nothing that poly can see is the cause."""
        reading, rules, gate = self.reading, self.rules, self.reading.gate
        awaits_gate = self.requires_gate if gate is None else gate.state != "passed" and self._counts_gate
        has_cause = (
            (rules.lacks_approval or rules.lacks or rules.blocked_by or rules.reviews.changes_requested_by)
            or (awaits_gate or self.unreported() or reading.hidden_checks or (reading.pull and reading.pull.draft))
            or any(check.state in ("failed", "pending") for check in reading.checks)
        )
        if rules.standing != "blocked" or has_cause:
            return None
        return " or ".join(rules.unchecked) or "something that the forge does not name"

    @property
    def _are_met(self) -> bool:
        return self.rules.standing in ("clean", "mergeable")

    @property
    def _counts_gate(self) -> bool:
        return any(required.matches(GATE) for required in self.rules.required_checks)

    def _answers(self, required: RequiredCheck) -> list[Check]:
        return [check for check in self.reading.checks if required.matches(check.context or check.name)]


def rules_view(reading: PullFacts) -> RulesView | None:
    if (rules := reading.rules) is None or reading.is_plain:
        return None
    unexplained, reviews = RuleCheck(reading, rules).unexplained(), rules.reviews
    lacks = [rules.lacks_approval, *rules.lacks, *(f"{url} to merge" for url in rules.blocked_by), unexplained]
    return RulesView(
        list(reviews.approved_by),
        list(reviews.changes_requested_by),
        reviews.unresolved_threads,
        [required.name for required in rules.required_checks],
        list(filter(None, lacks)),
        [] if unexplained else list(rules.unchecked),
        reading.hidden_checks is not None,
    )


def _is_the_gate(required: RequiredCheck) -> bool:
    return required.matches(GATE) and any(word in required.name for word in GATE.split("/"))
