"""What one experiment showed, and how two of them compare."""

from dataclasses import dataclass, field
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.ecosystems.base import Proof
from polyharness.linking.steps import SuiteResult
from polyharness.linking.testing import Cover

Failure = tuple[str, str | None]
"""A suite, and a test in it. With no test id, the suite as a whole."""

_CRASH = ""
"""In place of a test id: the suite ends before its report. Unlike None, it differs from failing in named tests."""


@dataclass(frozen=True)
class Outcome:
    suites: list[SuiteResult] = field(default_factory=list)
    proofs: list[Proof] = field(default_factory=list)
    error: PolyError | None = None
    """Why the experiment shows nothing."""
    log: Path | None = None
    folder: Path | None = None
    cached: bool = False
    covers: list[Cover] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    silence: PolyError | None = None
    """Set where no test has shown anything. Its other steps may still have failed."""
    ran_with: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return not self.error and not self.failures

    @property
    def failures(self) -> set[Failure]:
        failed = [suite for suite in self.suites if not suite.passed]
        whole: set[Failure] = {(suite.name, None) for suite in failed if not suite.failures}
        return whole | {(suite.name, test) for suite in failed for test in suite.failures}

    @property
    def test_failures(self) -> set[Failure]:
        """Not those of its build and its other checks."""
        tests = {suite.name for suite in self.suites if suite.step == "test"}
        return {failure for failure in self.failures if failure[0] in tests}

    @property
    def check_failures(self) -> set[Failure]:
        return self.failures - self.test_failures

    @property
    def unloaded(self) -> list[str]:
        return [name for suite in self.suites if not suite.passed for name in suite.unloaded]

    @property
    def passes(self) -> int:
        return sum(suite.counts[0] for suite in self.suites if suite.counts)

    @property
    def skips(self) -> int:
        return sum(suite.counts[2] for suite in self.suites if suite.counts)

    def first_error(self, failures: set[Failure], *, unlike: "Outcome | None" = None) -> str | None:
        """Of the steps that have those failures, the tests first."""
        names = {name for name, _ in failures}
        old = {one for suite in (unlike.suites if unlike else ()) for one in suite.errors}
        # A check that had complaints before may well begin with one of those.
        names -= {name for name, _ in unlike.check_failures} if unlike else set()
        suites = sorted((suite for suite in self.suites if suite.name in names), key=lambda suite: suite.step != "test")
        return next((one for suite in suites for one in suite.errors if one not in old), None)

    def new_failures(self, control: "Outcome", *, has_other_tests: bool = False) -> set[Failure] | None:
        """Those that `control` does not have. None when there is no telling whether there are any."""
        old = {suite.name: suite for suite in control.suites if not suite.passed}
        new = {
            (suite, test)
            for suite, test in self.failures
            if suite not in old or (test is not None and old[suite].failures and test not in old[suite].failures)
        }
        both = [(suite, old[suite.name]) for suite in self.suites if not suite.passed and suite.name in old]
        new |= {(suite.name, _CRASH) for suite, before in both if _has_crashed(suite, before)}
        return new if new or all(_comparable(*pair, has_other_tests) for pair in both) else None

    def showing(self, failures: set[Failure]) -> set[Failure]:
        """Those of `failures` that this run has too. A suite that failed with no ids may have any of them."""
        failed = {suite.name: suite.failures for suite in self.suites if not suite.passed}
        return {
            (suite, test)
            for suite, test in failures
            if suite in failed and (test is None or not failed[suite] or test in failed[suite])
        }


def _has_crashed(suite: SuiteResult, control: SuiteResult) -> bool:
    """Tests passed in the control, and now the runner names and counts none, as when the code cannot be loaded."""
    return bool(control.passes and control.failures) and suite.passes is None and not suite.failures


def _comparable(suite: SuiteResult, control: SuiteResult, has_other_tests: bool) -> bool:
    """Fewer passes with no new failure means that tests did not run, unless the tests themselves have changed."""
    if suite.step != "test":
        return True
    if suite.passes is None or control.passes is None:
        return False
    return bool(suite.failures and control.failures) and (has_other_tests or suite.passes >= control.passes)


def ids_of(failures: set[Failure]) -> list[str]:
    return sorted(test for _, test in failures if test)
