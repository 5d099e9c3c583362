"""Running a checkout's tests, and proving its links in the environment that ran them."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from shlex import join

from polyharness.base.errors import PolyError
from polyharness.ecosystems.base import Proof
from polyharness.ecosystems.projects import Project, settings_at
from polyharness.ecosystems.registry import ECOSYSTEMS
from polyharness.ecosystems.results import ends_in_failures, read_junit, read_output, stops_early
from polyharness.ecosystems.tally import Tally
from polyharness.linking.installation import Installation
from polyharness.runner.logs import CommandOutput
from polyharness.runner.running import DEFAULT_SECONDS, TimeLimitError

_QUIET_SECONDS = 5.0
_IDLE_CPU_SECONDS = 0.05
_LONGEST_REPORT = 64 * 2**20
_NOT_RUNNABLE = (126, 127)
_FOUND_NO_TESTS = {0, *(ecosystem.no_tests_status for ecosystem in ECOSYSTEMS.values())}


@dataclass
class Lingering:
    seen: bool = False
    _looked_at: float = field(default_factory=time.monotonic)
    _size: int = -1
    _cpu: float | None = None

    def __call__(self, pid: int, output: CommandOutput) -> bool:
        """Silence is not enough: the command may have gone on to a step that prints nothing."""
        if time.monotonic() - self._looked_at >= _QUIET_SECONDS:
            size, cpu = output.size, _cpu_if_asleep(pid)
            is_idle = cpu is not None and self._cpu is not None and abs(cpu - self._cpu) < _IDLE_CPU_SECONDS
            self.seen = is_idle and size == self._size and ends_in_failures(output.text(_LONGEST_REPORT))
            self._looked_at, self._size, self._cpu = time.monotonic(), size, cpu
        return self.seen


def _cpu_if_asleep(pid: int) -> float | None:
    """What the process and its descendants have used. None if one is at work, or waits its turn on a busy machine."""
    import psutil

    with suppress(psutil.Error):
        family = [first := psutil.Process(pid), *first.children(recursive=True)]
        if not any(one.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP) for one in family):
            return sum(sum(one.cpu_times()[:4]) for one in family)
    return None


class NoTestsError(PolyError):
    pass


@dataclass(frozen=True)
class Suite:
    path: PurePosixPath
    command: str
    projects: list[Project]
    """Those whose environments it runs in."""

    @property
    def name(self) -> str:
        kinds = {project.ecosystem.name for project in self.projects if project.ecosystem}
        return f"{self.path} ({kinds.pop()})" if len(kinds) == 1 else str(self.path)


@dataclass(frozen=True)
class SuiteResult:
    name: str
    command: str
    passed: bool
    failures: list[str]
    """Test ids. Empty for a failed run whose tests could not be told apart."""
    passes: int | None
    """None unless the runner went through all its tests and counted them."""
    about_secrets: str | None = None
    """If a withheld variable may be why it failed, what to tell the person."""


@dataclass(frozen=True)
class SuiteRuns:
    suites: list[SuiteResult]
    proofs: list[Proof]


def find_suites(installation: Installation) -> list[Suite]:
    """A configured command stands for all the projects in and below its folder, unless they have one too."""
    configured: dict[PurePosixPath, Suite] = {}
    detected = []
    for project in installation.projects:
        if command := settings_at(installation.settings, project.path).test:
            configured.setdefault(project.path, Suite(project.path, command, []))
        if around := [suite for path, suite in configured.items() if project.path.is_relative_to(path)]:
            around[-1].projects.append(project)
        elif command := _detected_command(installation, project):
            detected.append(Suite(project.path, command, [project]))
    return [*configured.values(), *detected]


def run_tests(installation: Installation, arguments: Sequence[str] = (), command: str | None = None) -> SuiteRuns:
    """With `command`, that alone, at the root. Raises when the tests could not be run to their end."""
    suites = [Suite(PurePosixPath(), command, installation.projects)] if command else find_suites(installation)
    if not suites:
        raise NoTestsError(
            f"poly found no tests in {installation.repo}.", hint=f"Set {installation.config_line('test')}."
        )
    results, proofs = [], []
    for suite in suites:
        results.append(_run(installation, suite, arguments))
        proofs += installation.prove(suite.projects, tested=True)
    tested = [project for suite in suites for project in suite.projects]
    for project in (project for project in installation.projects if project not in tested):
        unused = f"{project.path} uses it and has no tests"
        proofs += [Proof.of(package, False, unused) for package in installation.site(project).packages]
    if len(results) > 1:
        results = [replace(one, failures=[f"{one.name} {name}" for name in one.failures]) for one in results]
    return SuiteRuns(results, proofs)


def _detected_command(installation: Installation, project: Project) -> str | None:
    alike = (other.path for other in installation.projects if other.ecosystem is project.ecosystem)
    inner = [installation.checkout / path for path in alike if project.path in path.parents]
    return project.ecosystem.test_command(installation.checkout / project.path, inner) if project.ecosystem else None


def _run(installation: Installation, suite: Suite, arguments: Sequence[str]) -> SuiteResult:
    settings = settings_at(installation.settings, suite.path)
    runner = replace(installation.runner(suite.path), seconds=settings.timeout or DEFAULT_SECONDS)
    patterns = [settings.junit] if settings.junit else []
    for project in suite.projects:
        if project.ecosystem:
            runner = runner.with_variables(project.ecosystem.watch(replace(installation.site(project), runner=runner)))
            patterns += [project.ecosystem.reports] if project.ecosystem.reports and not settings.junit else []
    command = _with_arguments(suite.command, arguments)
    old_reports = _reports(runner.folder, patterns)
    lingering = Lingering()
    try:
        run = replace(runner, has_failed=lingering).attempt(command)
    except TimeLimitError as error:
        error.hint = f"Mend the test that hangs, or set {installation.config_line('timeout', suite.path, 'SECONDS')}."
        raise
    reports = [file for file, written in _reports(runner.folder, patterns).items() if old_reports.get(file) != written]
    status, output = run.status, run.output
    tally = (read_junit(reports) if reports else None) or read_output(output)
    if cause := _why_nothing_ran(status, tally, suite):
        raise PolyError(f"`{command}` {cause}.", hint=f"Set {installation.config_line('test', suite.path)}.")
    names = tally.failures if tally and status else ()
    redact = runner.redactor.redact_known  # A test's id can hold its parameters.
    failures = sorted(redact(name.replace(f"{installation.checkout}/", "")) for name in names)
    if lingering.seen:
        runner.note("poly ended this run: it had reported its failures and did not exit.")
    is_whole = not (stops_early(command, output) or lingering.seen)
    passes = tally.passes if tally and is_whole else None
    return SuiteResult(suite.name, command, not status, failures, passes, run.about_secrets)


def _why_nothing_ran(status: int, tally: Tally | None, suite: Suite) -> str | None:
    if status in _NOT_RUNNABLE and not tally:
        return "needs a program that is not installed"
    is_compiled = any(project.ecosystem and project.ecosystem.compiles for project in suite.projects)
    if tally == Tally(frozenset(), 0) and not is_compiled and status in _FOUND_NO_TESTS:
        return "ran no tests"
    return None


def _with_arguments(command: str, arguments: Sequence[str]) -> str:
    if not arguments:
        return command
    separator = "".join(ecosystem.before_arguments(command) for ecosystem in ECOSYSTEMS.values())
    return f"{command.rstrip()} {separator}{join(arguments)}"


def _reports(folder: Path, patterns: list[str]) -> dict[Path, int]:
    return {file: file.stat().st_mtime_ns for pattern in patterns for file in folder.glob(pattern) if file.is_file()}
