"""From experiments to a verdict. Each one is run only when the verdict depends on it."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Protocol

from polyharness.base.text import plural
from polyharness.verify.change import Change, States
from polyharness.verify.outcome import Failure, Outcome, ids_of

Verdict = Literal[
    "untested",
    "pass",
    "flaky",
    "inconclusive",
    "upstream_drift",
    "already_broken",
    "own_change",
    "needs_adapting",
    "upstream_break",
]

_RERUNS = 2


class Experimenter(Protocol):
    def __call__(self, name: str, states: States, attempt: int = 0) -> Outcome: ...


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reason: str
    hint: str | None = None
    owners: list[str] = field(default_factory=list)
    causes: list[str] = field(default_factory=list)
    """The upstreams whose change brings the new failures."""
    new_failures: list[str] = field(default_factory=list)
    breaks_base: bool | None = False
    """None when the experiment that would tell could not be run."""


@dataclass(frozen=True)
class Judge:
    change: Change
    repo: str
    run: Experimenter

    def finding(self) -> Judgement:
        finding = self._verdict()
        both_changed = self.change.subjects[self.repo].changed and self._changed
        return self._with_base_checked(finding) if both_changed and finding.verdict != "untested" else finding

    def _verdict(self) -> Judgement:
        states = self.change.states(self.repo, "head", others="head")
        candidate = self.run("candidate", states)
        if candidate.error:
            return Judgement("untested", candidate.error.message, candidate.error.hint)
        if candidate.passed:
            upstreams = self.change.upstreams[self.repo]
            return Judgement("pass", f"It passes with {_listed(upstreams)} linked." if upstreams else "Its tests pass.")
        finding = self._of_failure(candidate, states)
        notes = [suite.about_secrets for suite in candidate.suites if suite.about_secrets]
        return replace(finding, hint=" ".join(filter(None, [finding.hint, notes[0]]))) if notes else finding

    def _of_failure(self, candidate: Outcome, states: States) -> Judgement:
        for attempt in range(1, _RERUNS + 1):
            again = self.run("rerun", states, attempt)
            if again.error:
                return Judgement("untested", again.error.message, again.error.hint)
            if unsteady := again.failures ^ candidate.failures:
                named = f": {_listed(ids_of(unsteady))}" if ids_of(unsteady) else ""
                return Judgement("flaky", f"Two runs of the same code disagree{named}.")
        return self._against_control(candidate)

    def _against_control(self, candidate: Outcome) -> Judgement:
        if error := self._control.error:
            return Judgement("inconclusive", f"It fails, and its base could not be tested: {error.message}", error.hint)
        new = candidate.new_failures(self._control)
        if new is None:
            reason = "Its base fails too, and the two runs cannot be compared test by test."
            return Judgement(
                "inconclusive", reason, "Have the runner go on after a failure, or set `junit` in config.toml."
            )
        if new:
            return replace(self._blame(new), new_failures=ids_of(new))
        upstreams, old = self.change.upstreams[self.repo], _counted(candidate.failures)
        if upstreams and self.run("released", self.change.states(self.repo, "base", others="released")).passed:
            cause = f"what {_listed(upstreams)} had not released when the session began"
            return Judgement("upstream_drift", f"No failure is new. The cause of {old} is {cause}.")
        return Judgement("already_broken", f"No failure is new. Its base has the same {old}.", _place_hint(candidate))

    def _blame(self, new: set[Failure]) -> Judgement:
        base = self._base_with(self._changed)
        if base.error and not all(map(self._is_breaking, self._changed)):
            reason = f"It fails, and its base could not be tested with the upstreams' heads: {base.error.message}"
            return Judgement("inconclusive", reason, base.error.hint)
        if not base.error and not (self._changed and base.showing(new)):
            return Judgement("own_change", f"Its own change brings {_counted(new)}.", owners=[self.repo])
        caused = new if base.error else base.showing(new)
        causes = self._changed if base.error else self._causes(caused)
        if not causes:
            return Judgement(
                "inconclusive", f"An upstream breaks it, but {_listed(self._changed)} cannot be tested apart."
            )
        if unannounced := [name for name in causes if not self._is_breaking(name)]:
            reason = f"The change in {_listed(unannounced)} brings {_counted(caused)}."
            return Judgement("upstream_break", reason, _mend_or_declare(unannounced), unannounced, causes)
        reason = f"The breaking change in {_listed(causes)} brings {_counted(caused)}."
        return Judgement("needs_adapting", reason, owners=[self.repo], causes=causes)

    def _causes(self, failures: set[Failure]) -> list[str]:
        """The upstreams that bring some of `failures`. Empty if an experiment that would tell could not be run.

        An upstream's head is written for the heads of its own upstreams, so it is only ever added on top of those.
        """
        causes = []
        for name in self._changed:
            below = [other for other in self.change.upstreams[name] if other in self._changed]
            with_it, without = self._base_with([*below, name]), self._base_with(below)
            if with_it.error or without.error:
                return []
            if with_it.showing(failures) - (without.showing(failures) if below else set()):
                causes.append(name)
        return causes or self._changed  # None does it alone, so it takes them together.

    def _with_base_checked(self, finding: Judgement) -> Judgement:
        """A consumer that has adapted passes, and so hides that the upstream breaks all who have not."""
        base = self._base_with(self._changed)
        if base.passed:
            return finding
        new = None if base.error or self._control.error else base.new_failures(self._control)
        if not new:
            return replace(finding, breaks_base=None if new is None else False)
        if finding.verdict != "pass":
            return replace(finding, breaks_base=True)
        again = self.run("rerun", self.change.states(self.repo, "base", heads=self._changed), 1)
        if not again.showing(new):
            return replace(finding, breaks_base=None)
        causes = self._causes(new) or self._changed
        unannounced = [name for name in causes if not self._is_breaking(name)]
        reason = f"It passes only because it has adapted: {_listed(causes)} brings {_counted(new)} to its base."
        hint = _mend_or_declare(unannounced) if unannounced else "That break is announced, so there is nothing to do."
        return Judgement("pass", reason, hint, unannounced, causes, breaks_base=True)

    def _base_with(self, heads: Collection[str]) -> Outcome:
        name = f"base with {_listed(heads)}" if heads else "control"
        return self.run(name, self.change.states(self.repo, "base", heads=heads))

    def _is_breaking(self, upstream: str) -> bool:
        return self.change.is_breaking(upstream, self.repo)

    @cached_property
    def _control(self) -> Outcome:
        return self._base_with(())

    @cached_property
    def _changed(self) -> list[str]:
        return self.change.changed_upstreams(self.repo)


def _mend_or_declare(upstreams: list[str]) -> str:
    flags = " ".join(f"--breaking {name}" for name in upstreams)
    return f"Mend {_listed(upstreams)}, or declare the break with `poly plan {flags}`."


def _place_hint(outcome: Outcome) -> str | None:
    """Static file servers and globs skip every path with a hidden folder in it, and the usual cache folder is one."""
    hidden = [folder for folder in (outcome.log.parents if outcome.log else ()) if folder.name.startswith(".")]
    if not hidden:
        return None
    return (
        f"If its tests pass in your own clone, they may not work below a hidden folder such as {hidden[-1]}. "
        "Set XDG_CACHE_HOME, or POLY_HOME if you use it, to a path with none."
    )


def _counted(failures: set[Failure]) -> str:
    """A run that names no test may have failed in all of them."""
    return plural(len(failures), "failure") if ids_of(failures) else "a failing test run"


def _listed(names: Collection[str]) -> str:
    *first, last = [*list(names)[:4], f"{len(names) - 4} more"] if len(names) > 5 else names
    return f"{', '.join(first)} and {last}" if first else last
