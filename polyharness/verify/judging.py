"""From experiments to a verdict. Each one is run only when the verdict depends on it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Protocol

from polyharness.base.text import plural, shorten
from polyharness.linking.testing import UncalledError
from polyharness.runner.excerpts import first_error
from polyharness.runner.running import CommandError
from polyharness.runner.sandbox.confinement import may_be_the_sandbox
from polyharness.services.errors import ServiceError
from polyharness.verify.change import Change, LostPackageError, States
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

NEVER_RAN = "those tests never ran"

_RERUNS = 2
_FAILS_ANYWAY = ("already_broken", "inconclusive")
_GET_IT = "Install that version, and run the command again."


class Experimenter(Protocol):
    def __call__(self, name: str, states: States, attempt: int = 0, *, tests_only: bool = False) -> Outcome: ...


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
    known_failures: list[str] = field(default_factory=list)
    error: str | None = None


@dataclass(frozen=True)
class Judge:
    change: Change
    repo: str
    run: Experimenter
    accepts: Callable[[str], bool] = lambda test: False
    """Whether a test that fails in the control too may go on failing."""
    is_accepting: bool = False
    """The person wants all such tests named, whatever the verdict."""
    asks_releases: bool = True
    """If not, it tells no drift, and saves an install."""

    def finding(self) -> Judgement:
        finding = self._verdict()
        both_changed = self.change.subjects[self.repo].changed and self._changed
        return self._with_base_checked(finding) if both_changed and finding.verdict != "untested" else finding

    def _verdict(self) -> Judgement:
        candidate = self.run("candidate", self._heads)
        if candidate.error:
            return _untested(candidate)
        if candidate.passed:
            return self._green(candidate)
        finding = self._against_control(candidate)
        if isinstance(silence := candidate.silence, UncalledError) and finding.verdict in _FAILS_ANYWAY:
            return replace(finding, hint=f"{silence.message} {silence.hint}")
        notes = [suite.about_access for suite in candidate.suites if suite.about_access and finding.verdict != "pass"]
        if not notes and finding.verdict in _FAILS_ANYWAY and any(suite.sandbox for suite in candidate.suites):
            notes = [may_be_the_sandbox(self.repo)]  # What it refuses fails the control too.
        return replace(finding, hint=" ".join(filter(None, [finding.hint, notes[0]]))) if notes else finding

    def _green(self, candidate: Outcome, known: Sequence[str] = ()) -> Judgement:
        if candidate.silence:
            return Judgement("untested", candidate.silence.message, candidate.silence.hint)
        if lost := self._newly_skipped(candidate):
            reason = (
                f"With the change in {_listed(self._changed)}, it skips {plural(lost, 'test')} that it used to run."
            )
            return Judgement("untested", reason, "See why in the log: an import may be failing.")
        linked = self.change.linked[self.repo]
        company = {"linked": linked, "running": [name for name in candidate.ran_with if name not in linked]}
        others = ", and ".join(f"{_listed(names)} {how}" for how, names in company.items() if names)
        reason = f"It passes with {others}" if others else "Its tests pass"
        but = f", except for {plural(len(known), 'known failure')}" if known else ""
        return Judgement("pass", f"{reason}{but}.", known_failures=list(known))

    def _newly_skipped(self, candidate: Outcome) -> int:
        """By the upstreams' doing. A test that skips itself when an import fails would otherwise hide a break."""
        if not (candidate.skips and self._changed) or self._control.error:
            return 0
        base = self._base_with(self._changed)
        more_skips = min(base.skips, candidate.skips) - self._control.skips
        return max(min(more_skips, self._control.passes - base.passes), 0)

    def _against_control(self, candidate: Outcome) -> Judgement:
        if error := self._control.error:
            reason = f"It fails, and its base could not be tested: {error.message}"
            return Judgement("inconclusive", reason, error.hint, error=_said(self._control))
        new = candidate.new_failures(self._control, has_other_tests=self.change.subjects[self.repo].changes_tests)
        if new is None or (not new and candidate.test_failures and not candidate.passes):
            return self._without_a_control(candidate)
        if not new:
            return self._with_old_failures(candidate)
        if candidate.doubts:
            return Judgement(
                "inconclusive", f"It fails, possibly because of this machine. {candidate.doubts[0]}", _GET_IT
            )
        for attempt in range(1, _RERUNS + 1):
            tests = new - candidate.check_failures  # Where any fail, the slower checks are not run again.
            again = self.run("rerun", self._heads, attempt, tests_only=bool(tests))
            if again.error:
                return _untested(again)
            unsteady = (tests or new) - (again.new_failures(self._control) or set())
            if not (new := new - unsteady):
                named = f": {_listed(ids_of(unsteady))}" if ids_of(unsteady) else ""
                return Judgement("flaky", f"Two runs of the same code gave different results{named}.")
        old = self._control.test_failures & candidate.test_failures
        known = ids_of(old - self._drifted(old) if self.is_accepting else old)
        return replace(
            self._blame(new),
            new_failures=ids_of(new),
            known_failures=known,
            error=candidate.first_error(new, unlike=self._control),
        )

    def _without_a_control(self, candidate: Outcome) -> Judgement:
        error = self._control.first_error(self._control.test_failures)
        if (failures := candidate.test_failures) and self._drifted(failures) == failures:
            return replace(self._drift(failures), error=error)
        if self._control.passes:
            reason = "It also fails without the session's changes, and the two runs cannot be compared test by test."
            hint = "Make the test runner continue after a failure, or set `junit` in config.toml."
        else:
            reason = "No test passes without the session's changes either, so there is nothing to compare with."
            hint = "Fix what stops its tests, or set `setup` and `test` for it in config.toml."
        return Judgement("inconclusive", reason, hint, error=error)

    def _with_old_failures(self, candidate: Outcome) -> Judgement:
        """A build or a check that fails as it did before takes no green away. A test does, until it is accepted."""
        old, error = candidate.test_failures, candidate.first_error(candidate.test_failures)
        if not candidate.unloaded and all(map(self.accepts, ids_of(old))):
            return self._green(candidate, ids_of(old))
        drifted = self._drifted(old)
        known = ids_of(old - drifted)
        if drifted:
            drift = self._drift(drifted)
            more = f" It cannot load {_listed(candidate.unloaded)}, so {NEVER_RAN}." if candidate.unloaded else ""
            return replace(drift, reason=drift.reason + more, known_failures=known, error=error)
        if unloaded := candidate.unloaded:
            reason = (
                f"No failure is new, but {_listed(unloaded)} cannot be loaded with or without the session's changes, "
                f"so {NEVER_RAN}."
            )
            hint = "Install what they need with `setup` in config.toml, or leave them out with `test`."
            return Judgement("already_broken", reason, hint, known_failures=known, error=error)
        if self.is_accepting:
            return self._green(candidate, known)
        hint = f"If they always fail here, accept them with `poly verify --accept-known`. {_place_hint(candidate)}"
        reason = f"No failure is new: it also has {_counted(old)} without the session's changes."
        return Judgement("already_broken", reason, hint.strip(), known_failures=known, error=error)

    def _drifted(self, failures: set[Failure]) -> set[Failure]:
        """Those that its base does not have with the upstreams' releases."""
        if not (failures and self.asks_releases and self.change.upstreams[self.repo]):
            return set()
        released = self.run("released", self.change.states(self.repo, "base", others="released"))
        if released.error or released.silence or (released.test_failures and released.passes <= self._control.passes):
            return set()
        return failures - released.showing(failures)

    def _drift(self, failures: set[Failure]) -> Judgement:
        upstreams = _listed(self.change.upstreams[self.repo])
        reason = (
            f"No failure is new. The base commit of {upstreams} causes {_counted(failures)}, but its release does not."
        )
        return Judgement(
            "upstream_drift", reason, "To start from the release, open the session with `--repo REPO@TAG`."
        )

    def _blame(self, new: set[Failure]) -> Judgement:
        base = self._base_with(self._changed)
        # With its package gone, no experiment can hold the old consumer and the new upstream.
        is_gone = isinstance(base.error, LostPackageError) and all(map(self._is_breaking, self._changed))
        if base.error and not is_gone:
            reason = f"It fails, and its base could not be tested with the upstreams' changes: {base.error.message}"
            return Judgement("inconclusive", reason, base.error.hint)
        if not base.error and not (self._changed and base.showing(new)):
            return Judgement("own_change", f"Its own change causes {_counted(new)}.", owners=[self.repo])
        caused = new if base.error else base.showing(new)
        causes = self._changed if base.error else self._causes(caused)
        if not causes:
            return Judgement(
                "inconclusive", f"An upstream breaks it, but {_listed(self._changed)} cannot be tested separately."
            )
        if unannounced := [name for name in causes if not self._is_breaking(name)]:
            reason = f"The change in {_listed(unannounced)} causes {_counted(caused)} here."
            return Judgement("upstream_break", reason, _mend_or_declare(unannounced), unannounced, causes)
        reason = f"The breaking change in {_listed(causes)} causes {_counted(caused)} here."
        return Judgement("needs_adapting", reason, owners=[self.repo], causes=causes)

    def _causes(self, failures: set[Failure]) -> list[str]:
        """Each upstream that brings some of `failures` where it alone is moved to its head.

        An upstream's head is written for the heads of its own upstreams, so it is only ever added on top of those.
        Where none does it on those alone, each is added to all the others that can do without it.
        """
        changed, upstreams = self._changed, self.change.upstreams
        below = {name: [other for other in changed if other in upstreams[name]] for name in changed}
        beside = {name: [other for other in changed if name not in (other, *upstreams[other])] for name in changed}
        for others in (below, beside):
            if causes := [name for name in changed if self._brings(name, others[name], failures)]:
                return causes
        return []

    def _brings(self, name: str, others: list[str], failures: set[Failure]) -> bool:
        with_it, without = self._base_with([*others, name]), self._base_with(others)
        if with_it.error or without.error:
            return False
        return bool(with_it.showing(failures) - (without.showing(failures) if others else set()))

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
        causes = self._causes(new)
        culprits = _listed(causes or self._changed)
        unannounced = [name for name in causes if not self._is_breaking(name)]
        reason = f"It passes only because it has adapted. Otherwise {culprits} would cause {_counted(new)} here."
        hint = (
            _mend_or_declare(unannounced)
            if unannounced
            else "That change is marked as breaking, so there is nothing to do."
        )
        return replace(
            finding, reason=reason, hint=hint if causes else None, owners=unannounced, causes=causes, breaks_base=True
        )

    def _base_with(self, heads: Collection[str]) -> Outcome:
        name = f"base with {_listed(heads)}" if heads else "control"
        return self.run(name, self.change.states(self.repo, "base", heads=heads))

    def _is_breaking(self, upstream: str) -> bool:
        return self.change.is_breaking(upstream, self.repo)

    @cached_property
    def _heads(self) -> States:
        return self.change.states(self.repo, "head", others="head")

    @cached_property
    def _control(self) -> Outcome:
        return self._base_with(())

    @cached_property
    def _changed(self) -> list[str]:
        return self.change.changed_upstreams(self.repo)


def _untested(outcome: Outcome) -> Judgement:
    assert outcome.error
    return Judgement("untested", outcome.error.message, outcome.error.hint, error=_said(outcome))


def _said(outcome: Outcome) -> str | None:
    """What stopped an experiment that shows nothing."""
    if isinstance(outcome.error, ServiceError):
        return outcome.error.said
    if isinstance(outcome.error, CommandError):
        return shorten(first_error(outcome.error.said), 300) or None
    return outcome.first_error(outcome.failures)


def _mend_or_declare(upstreams: list[str]) -> str:
    flags = " ".join(f"--breaking {name}" for name in upstreams)
    return f"Fix {_listed(upstreams)}, or mark the change as breaking with `poly plan {flags}`."


def _place_hint(outcome: Outcome) -> str:
    """Static file servers and globs skip every path with a hidden folder in it, and the usual cache folder is one."""
    hidden = [folder for folder in (outcome.log.parents if outcome.log else ()) if folder.name.startswith(".")]
    if not hidden:
        return ""
    return (
        f"If its tests pass in your own clone, they may not work below a hidden folder such as {hidden[-1]}. Set "
        "XDG_CACHE_HOME, or POLY_HOME if you use it, to a path with no hidden folder."
    )


def _counted(failures: set[Failure]) -> str:
    """A run that names no test may have failed in all of them."""
    return plural(len(failures), "failure") if ids_of(failures) else "a failing test run"


def _listed(names: Collection[str]) -> str:
    *first, last = [*list(names)[:4], f"{len(names) - 4} more"] if len(names) > 5 else names
    return f"{', '.join(first)} and {last}" if first else last
