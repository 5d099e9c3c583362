"""Getting a control that runs. Where a base fails as it is installed today, poly tries what an engineer would."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from polyharness.ecosystems.base import Approach
from polyharness.runner.running import CommandError
from polyharness.services.errors import ServiceError
from polyharness.verify.experiments import ExperimentRunner
from polyharness.verify.judging import Judgement
from polyharness.verify.outcome import Outcome

_NO_DIFFERENCE = timedelta(days=2)
_BLAMES = ("own_change", "needs_adapting", "upstream_break")


class Attempt(NamedTuple):
    runner: ExperimentRunner
    finding: Judgement


def best_runner(first: ExperimentRunner, judge: Callable[[ExperimentRunner], Judgement]) -> ExperimentRunner:
    """The first whose approach gives an answer, or else the one whose control got furthest. That is remembered."""
    best = Attempt(first, judge(first))
    if not first.has_chosen and _is_stuck(best):
        best = _best_of(best, judge)
    if best.finding.owners:  # A blame needs two experiments in which nothing else differs.
        best.runner.align()
    return best.runner


def _best_of(best: Attempt, judge: Callable[[ExperimentRunner], Judgement]) -> Attempt:
    first = best.runner
    tried = [] if _control(best).error else [first.choices()]  # Leniency alone can fix an install.
    for approach in _approaches(first):
        runner, is_last_resort = first.taking(approach), approach.runtimes_skipped > 0
        if (choices := runner.choices()) in tried or (is_last_resort and _control(best).passes):
            continue
        tried.append(choices)
        attempt = Attempt(runner, judge(runner))
        if _progress(_control(attempt)) > _progress(_control(best)):
            best = attempt
        if not _is_stuck(best):
            break
    if _control(best).passes:
        best.runner.choose()
    return best


def _approaches(first: ExperimentRunner) -> Iterator[Approach]:
    """As of the day on which all the control's commits were there, and then as of the repo's own."""
    subjects, lenient = first.change.subjects, replace(first.approach, lenient=True)
    own, latest = subjects[first.repo].date("base"), max(subjects[name].date("base") for name in first.control)
    usual = replace(lenient, as_of=latest) if datetime.now(UTC) - latest > _NO_DIFFERENCE else lenient
    yield usual
    if latest - own > _NO_DIFFERENCE:
        yield replace(lenient, as_of=own)
    yield replace(usual, runtimes_skipped=1)


def _is_stuck(attempt: Attempt) -> bool:
    finding, runner = attempt.finding, attempt.runner
    candidate = runner.run(runner.candidate)
    if finding.verdict in (*_BLAMES, "flaky") or (finding.verdict == "pass" and not _hiding(candidate)):
        return False
    if finding.verdict == "untested" and not _may_be_mended(candidate):
        return False
    return _may_be_mended(control := _control(attempt)) or bool(_hiding(control))


def _hiding(outcome: Outcome) -> list[str]:
    """The failed steps that could hide a break. A compiler stops at the first errors of some kinds."""
    return [suite.name for suite in outcome.suites if not suite.passed and suite.step != "lint"]


def _may_be_mended(outcome: Outcome) -> bool:
    """A link goes unproven too where the tests crash before they come to it."""
    if isinstance(outcome.error, ServiceError):
        return outcome.error.has_ended
    return isinstance(outcome.error, CommandError) or bool(outcome.error and outcome.test_failures)


def _control(attempt: Attempt) -> Outcome:
    return attempt.runner.run(attempt.runner.control)


def _progress(control: Outcome) -> tuple[int, ...]:
    """The more the better, and each part counts before the next."""
    has_run = control.error is None
    has_passed_all = has_run and control.passes > 0 and not control.test_failures
    passes = control.passes if has_run and not has_passed_all else 0
    return has_run, has_passed_all, passes, -len(control.test_failures), -len(_hiding(control)), -len(control.failures)
