"""Running a checkout's steps, and proving its links in the environment that ran them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from shlex import join

from polyharness.base.errors import PolyError
from polyharness.base.text import plural, shorten
from polyharness.ecosystems.base import Proof, StepKind
from polyharness.ecosystems.projects import Project, settings_at
from polyharness.ecosystems.registry import ECOSYSTEMS
from polyharness.ecosystems.results import read_junit, read_output, stops_early
from polyharness.ecosystems.tally import Tally
from polyharness.linking.installation import Installation
from polyharness.linking.lingering import Lingering
from polyharness.linking.suites import IN_CONFIG, Suite, find_suites
from polyharness.runner.excerpts import findings, first_error
from polyharness.runner.running import DEFAULT_SECONDS, Runner, TimeLimitError

_NOT_RUNNABLE = (126, 127)
_FOUND_NO_TESTS = {0, *(ecosystem.no_tests_status for ecosystem in ECOSYSTEMS.values())}


class NoTestsError(PolyError):
    pass


@dataclass(frozen=True)
class SuiteResult:
    name: str
    command: str
    passed: bool
    failures: list[str]
    """Test ids, or a check's complaints. Empty for a failed run whose tests could not be told apart."""
    passes: int | None
    """None unless the runner went through all its tests and counted them."""
    about_secrets: str | None = None
    """If a withheld variable may be why it failed, what to tell the person."""
    project: str = "."
    step: StepKind = "test"
    counts: tuple[int, int, int] | None = None
    """The tests that passed, failed and were skipped, as far as it got."""
    error: str | None = None
    """What it said first of its failure."""
    silence: str | None = None
    """Why a run that did not fail is no evidence either."""


@dataclass(frozen=True)
class Cover:
    """What one project's tests reach."""

    folder: str
    suffixes: list[str] | None
    """Of the sources that they can run. None for any."""
    manifests: list[str]
    gap: str | None
    """Why they reach nothing."""


@dataclass(frozen=True)
class SuiteRuns:
    suites: list[SuiteResult]
    proofs: list[Proof]
    covers: list[Cover] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Whatever unusual the install had to do."""
    blind: list[str] = field(default_factory=list)
    """The projects that use a link, and whose tests show nothing."""


def run_tests(
    installation: Installation, arguments: Sequence[str] = (), command: str | None = None, *, tests_only: bool = False
) -> SuiteRuns:
    """With `command`, that alone, at the root. Raises when a step could not be run to its end.

    `tests_only` keeps the builds that come before them, since the tests may load what those make.
    """
    suites = [one for one in find_suites(installation, command) if one.is_tests or command is None]
    if tests_only:
        last = max((at for at, suite in enumerate(suites) if suite.is_tests), default=len(suites))
        suites = [suite for suite in suites[: last + 1] if suite.step.kind in ("build", "test")]
    results, proofs, tested = list[SuiteResult](), list[Proof](), dict[Project, tuple[Suite, SuiteResult]]()
    for suite in suites:
        results.append(result := _run(installation, suite, arguments if suite.is_tests else ()))
        if suite.is_tests:
            tested |= dict.fromkeys(suite.projects, (suite, result))
            proofs += [] if result.silence else installation.prove(suite.projects, tested=True)
    covers = [cover for one in installation.projects for cover in _covers(installation, one, tested.get(one))]
    silent = (one for one in installation.projects if one not in tested or tested[one][1].silence)
    proofs += installation.prove(blind := [one for one in silent if installation.site(one).packages])
    has_several = len({result.name for result in results if result.step == "test"}) > 1
    named = [replace(one, failures=[_id(one, name, has_several) for name in one.failures]) for one in results]
    return SuiteRuns(named, proofs, covers, installation.notes(), [str(one.path) for one in blind])


def silence_of(installation: Installation, runs: SuiteRuns) -> NoTestsError | None:
    """None if tests have shown something, and in each project that uses a link."""
    tests = [suite for suite in runs.suites if suite.step == "test"]
    if not runs.blind and not all(suite.silence for suite in tests):
        return None
    project = next(iter([*runs.blind, *(suite.project for suite in tests)]), ".")
    setting = installation.config_line("test", PurePosixPath(project))
    if silent := next((suite for suite in tests if suite.silence and suite.project == project), None):
        verb = "Set" if silent.counts else "If it does test something, say so: set"
        return NoTestsError(f"{silent.silence}.", hint=f"{verb} {setting}.")
    place = installation.repo if project == "." else f"{project}, which uses an upstream"
    return NoTestsError(f"poly found no tests in {place}.", hint=f"Set {setting}.")


def unproven_link(installation: Installation, runs: SuiteRuns) -> PolyError | None:
    return next((installation.explain(proof) for proof in runs.proofs if not proof.proven), None)


def _id(result: SuiteResult, failure: str, has_several: bool) -> str:
    if result.step == "test":
        return f"{result.name} {failure}" if has_several else failure
    return f"{result.step if result.project == '.' else f'{result.project} {result.step}'}: {failure}"


def _covers(installation: Installation, project: Project, run: tuple[Suite, SuiteResult] | None) -> list[Cover]:
    ecosystem, folder = project.ecosystem, str(project.path)
    if run and not run[1].silence and (run[0].step.why == IN_CONFIG or ecosystem is None):
        return [Cover(folder, None, [], None)]
    if ecosystem is None:
        return []
    suffixes, names = list(ecosystem.runs(installation.checkout / folder)), [*ecosystem.manifests, *ecosystem.lockfiles]
    left_out = (str(one.relative_to(installation.checkout)) for one in (run[0].step.leaves_out if run else ()))
    return [
        Cover(folder, suffixes, names, run[1].silence if run else "its project has no tests"),
        *(Cover(one, suffixes, names, "its package has no tests") for one in left_out),
    ]


def _run(installation: Installation, suite: Suite, arguments: Sequence[str]) -> SuiteResult:
    runner, patterns = _runner_for(installation, suite)
    command = _with_arguments(suite.step.command, arguments)
    old_reports = _reports(runner.folder, patterns)
    lingering = Lingering()
    try:
        run = replace(runner, has_failed=lingering if suite.is_tests else None).attempt(command)
    except TimeLimitError as error:
        what = "test" if suite.is_tests else f"{suite.step.kind} step"
        error.hint = f"Mend the {what} that hangs, or set {installation.config_line('timeout', suite.path, 'SECONDS')}."
        raise
    output = installation.without_places(run.output)
    said = runner.redactor.redact(shorten(first_error(output), 300)) if run.status else None
    result = SuiteResult(suite.name, command, not run.status, [], None, run.about_secrets, str(suite.path))
    result = replace(result, step=suite.step.kind, error=said)
    reports = [file for file, written in _reports(runner.folder, patterns).items() if old_reports.get(file) != written]
    tally = ((read_junit(reports) if reports else None) or read_output(output)) if suite.is_tests else None
    if suite.is_tests and run.status in _NOT_RUNNABLE and not tally:
        hint = f"Set {installation.config_line('test', suite.path)}."
        raise PolyError(f"`{command}` needs a program that is not installed: {said}", hint=hint)
    if suite.is_tests and (silence := _silence(run.status, tally, suite)):
        result = replace(result, passed=True, error=None, silence=f"`{shorten(command, 70)}` {silence}")
    if lingering.seen:
        runner.note("poly ended this run: it had reported its failures and did not exit.")
    is_whole = tally and not (stops_early(command, output) or lingering.seen)
    names = sorted(tally.failures) if tally else []
    if not suite.is_tests or (tally and tally.passes and is_whole and not names):
        # With all its tests passed, a run can still fail, as on a threshold for coverage.
        names = findings(output) or ([] if suite.is_tests else [f"exit status {run.status}"])
    redact = runner.redactor.redact_known  # A test's id can hold its parameters.
    return replace(
        result,
        failures=[] if result.passed else [redact(installation.without_places(name)) for name in names],
        passes=tally.passes if tally and is_whole else None,
        counts=(tally.passes, 0 if result.passed else len(tally.failures), tally.skips) if tally else None,
    )


def _runner_for(installation: Installation, suite: Suite) -> tuple[Runner, list[str]]:
    """Also the globs of the reports that it may write."""
    settings = settings_at(installation.settings, suite.path)
    runner = replace(installation.runner(suite.path), seconds=settings.timeout or DEFAULT_SECONDS)
    runner = replace(runner, variables={**suite.step.variables, **runner.variables})
    patterns = [settings.junit] if settings.junit else []
    for project in suite.projects:
        if project.ecosystem:
            runner = runner.with_variables(project.ecosystem.watch(replace(installation.site(project), runner=runner)))
            patterns += [project.ecosystem.reports] if project.ecosystem.reports and not settings.junit else []
    return runner.for_install() if suite.step.installs else runner, patterns


def _silence(status: int, tally: Tally | None, suite: Suite) -> str | None:
    if tally is None:
        return None if status or suite.step.may_be_silent else "reported no tests"
    is_compiled = any(project.ecosystem and project.ecosystem.compiles for project in suite.projects)
    if tally.passes or tally.failures or status not in _FOUND_NO_TESTS or (is_compiled and suite.step.may_be_silent):
        return None
    return f"skipped {plural(tally.skips, 'test')} and ran none" if tally.skips else "ran no tests"


def _with_arguments(command: str, arguments: Sequence[str]) -> str:
    if not arguments:
        return command
    separator = "".join(ecosystem.before_arguments(command) for ecosystem in ECOSYSTEMS.values())
    return f"{command.rstrip()} {separator}{join(arguments)}"


def _reports(folder: Path, patterns: list[str]) -> dict[Path, int]:
    return {file: file.stat().st_mtime_ns for pattern in patterns for file in folder.glob(pattern) if file.is_file()}
