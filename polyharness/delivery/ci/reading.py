"""The facts about one repo, from its forge and its checkout, before anything is concluded."""

from dataclasses import dataclass, field, replace

from polyharness.base.errors import PolyError
from polyharness.delivery.work import Work
from polyharness.forges import Check, ForgeError, PullRequest
from polyharness.forges.model import MergeRules

GATE = "poly/gate"
READY_SECONDS = 10
"""For a forge to start the checks of a draft that has been marked ready."""


@dataclass(frozen=True)
class PullFacts:
    has_change: bool
    """Whether the session has changed this repo, here or on any other machine."""
    pull: PullRequest | None = None
    checks: list[Check] = field(default_factory=list)
    """Less the gate, which would otherwise wait for itself."""
    gate: Check | None = None
    hidden_checks: str | None = None
    """Those that the token may not read, in words."""
    rules: MergeRules | None = None
    """Of an open pull request, unless there is a `rules_error`."""
    rules_error: PolyError | None = None
    is_plain: bool = False
    goes_by_verdict: bool = False
    """It has no CI, and no check has reported all the same."""
    was_pushed: bool = False
    unpushed: bool = False
    forge_lags: bool = False
    """The checkout's head was pushed, and the pull request still shows an older one."""
    conflicts: bool = False
    error: PolyError | None = None

    @property
    def is_merged(self) -> bool:
        return self.pull is not None and self.pull.state == "merged"

    @property
    def is_running(self) -> bool:
        return any(check.state == "pending" and not check.needs_person for check in self.checks)


def read_repo(work: Work, before: PullFacts | None = None) -> PullFacts:
    """The rules are taken from `before` while they can decide nothing new, since asking for them is never free."""
    if not (work.record or work.pushes or work.is_changed):
        return PullFacts(has_change=False)
    if before and before.is_merged and before.pull and work.record and work.record.head_sha == before.pull.head_sha:
        return before  # A merge is final.
    pull = work.current_pull()
    if pull is None:
        return PullFacts(has_change=True, was_pushed=work.record is not None)
    checks = work.remote.checks(pull) if pull.state == "open" else []
    unpushed = work.is_ahead_of(pull)
    pushes = [push.sha for push in work.pushes]
    just_pushed = work.record is not None and work.record.head_sha == work.status.head_sha
    facts = PullFacts(
        has_change=True,
        pull=pull,
        checks=[check for check in checks if check.name != GATE and not check.is_hidden],
        gate=next((check for check in checks if check.name == GATE), None),
        hidden_checks=next((check.name for check in checks if check.is_hidden), None),
        is_plain=work.is_plain,
        goes_by_verdict=not work.has_ci and all(check.name == GATE for check in checks),
        was_pushed=True,
        unpushed=unpushed,
        forge_lags=unpushed and just_pushed and pull.head_sha in pushes[:-1] and pull.state == "open",
        conflicts=pull.state == "open" and _conflicts(work, pull),
    )
    earlier = before.pull if before else None
    is_same = earlier and (earlier.head_sha, earlier.state, earlier.draft) == (pull.head_sha, pull.state, pull.draft)
    if before and is_same and (facts.is_running or facts.checks == before.checks):
        return replace(facts, rules=before.rules, rules_error=before.rules_error)
    return with_rules(work, facts)


def with_rules(work: Work, facts: PullFacts) -> PullFacts:
    """A token that may read only the checks is enough to show those. It is not enough to land."""
    if facts.pull is None or facts.pull.state != "open":
        return facts
    try:
        return replace(facts, rules=work.remote.merge_rules(facts.pull), rules_error=None)
    except ForgeError as error:
        if error.passing:
            raise
        return replace(facts, rules=None, rules_error=error)


def _conflicts(work: Work, pull: PullRequest) -> bool:
    if pull.conflicts is not None or not work.checkout or not pull.base_sha:
        return bool(pull.conflicts)
    return work.conflicts(pull.head_sha, pull.base_sha)
