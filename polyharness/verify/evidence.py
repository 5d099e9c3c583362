"""One repo's verdict, with all that it rests on and all that it leaves out."""

from collections.abc import Callable, Collection
from dataclasses import asdict, replace
from functools import partial

from polyharness.base.text import listed
from polyharness.session.events.verification import Counts, StepResult
from polyharness.session.verdicts import digest_of
from polyharness.verify.approaches import best_runner
from polyharness.verify.change import States
from polyharness.verify.coverage import how_to_cover, unchecked
from polyharness.verify.experiments import ExperimentRunner
from polyharness.verify.judging import Judge, Judgement
from polyharness.verify.outcome import Outcome
from polyharness.verify.pairs import mixed_pairs
from polyharness.verify.report import Experiment, RepoVerdict

_FIRST = ("candidate", "rerun")


def verdict_of(
    first: ExperimentRunner,
    accepted: Collection[str],
    reproducing: Callable[[States], str],
    *,
    accepting: bool = False,
    covering: bool = True,
) -> RepoVerdict:
    """`first` must be held. `accepted` has the digests of the known failures that may go on failing."""
    experiments: dict[object, Experiment] = {}

    def run(
        runner: ExperimentRunner, name: str, states: States, attempt: int = 0, *, tests_only: bool = False
    ) -> Outcome:
        outcome = runner.run(states, attempt, tests_only=tests_only)
        experiments.setdefault(outcome.log or name, Experiment.of(name, states, outcome, reproducing(states)))
        return outcome

    def judge(runner: ExperimentRunner, *, is_final: bool = False) -> Judgement:
        experiments.clear()
        change = runner.with_hidden_upstreams()
        judge = Judge(change, runner.repo, partial(run, runner), lambda test: digest_of(test) in accepted)
        return replace(judge, is_accepting=accepting and is_final, asks_releases=is_final).finding()

    finding = judge(runner := best_runner(first, judge), is_final=True)
    candidate = runner.run(runner.candidate)
    pairs = []
    if covering and finding.verdict == "pass":
        pairs = mixed_pairs(runner.change, runner.repo, candidate, partial(run, replace(runner, as_deployed=True)))
    as_of = runner.approach.as_of
    dated = (
        [f"Its base fails with today's dependencies, so they were installed as of {as_of:%Y-%m-%d}."] if as_of else []
    )
    verdict = RepoVerdict(
        runner.repo,
        **asdict(finding),
        upstreams=runner.change.upstreams[runner.repo],
        experiments=sorted(experiments.values(), key=lambda one: one.name not in _FIRST),
        steps=_steps(candidate, finding),
        notes=[*dated, *candidate.doubts, *candidate.notes],
        ran_with=candidate.ran_with,
        pairs=pairs,
    )
    return verdict if candidate.error or not covering else _with_coverage(verdict, runner, candidate)


def _steps(candidate: Outcome, finding: Judgement) -> list[StepResult]:
    is_compared = finding.verdict not in ("untested", "inconclusive", "flaky")
    return [
        StepResult(
            suite.project,
            suite.step,
            suite.passed,
            Counts(*suite.counts) if suite.counts else None,
            as_before=is_compared and bool(suite.failures) and set(suite.failures).isdisjoint(finding.new_failures),
        )
        for suite in candidate.suites
    ]


def _with_coverage(verdict: RepoVerdict, runner: ExperimentRunner, candidate: Outcome) -> RepoVerdict:
    subject = runner.change.subjects[runner.repo]
    left_out = unchecked(subject.changed_paths(), candidate.covers, subject.paths()) if subject.changed else []
    if not left_out or verdict.verdict != "pass":
        return replace(verdict, unchecked=left_out)
    return replace(
        verdict,
        verdict="untested",
        reason=f"Its tests pass, but none of them covers the change in {listed([one.path for one in left_out], 3)}.",
        hint=how_to_cover(runner.repo, left_out[0].path, candidate.covers),
        unchecked=left_out,
    )
