"""Running one step, and reading what it showed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from shlex import join

from polyharness.base.text import plural, shorten
from polyharness.ecosystems.base import StepKind
from polyharness.ecosystems.projects import settings_at
from polyharness.ecosystems.recipes import chained
from polyharness.ecosystems.registry import ECOSYSTEMS
from polyharness.ecosystems.results import hides_status, read_junit, read_output, stops_early
from polyharness.ecosystems.tally import Tally
from polyharness.ecosystems.tools import with_path
from polyharness.linking.installation import Installation
from polyharness.linking.lingering import Lingering
from polyharness.linking.suites import Suite
from polyharness.runner.excerpts import errors_in, findings, first_error
from polyharness.runner.running import DEFAULT_SECONDS, MissingProgramError, Runner, TimeLimitError

_ERRORS_KEPT = 20
_NOT_RUNNABLE = (126, 127)
_FOUND_NO_TESTS = {0, *(ecosystem.no_tests_status for ecosystem in ECOSYSTEMS.values())}


@dataclass(frozen=True)
class SuiteResult:
    name: str
    command: str
    passed: bool
    failures: list[str]
    """Test ids, or a check's complaints. Empty for a failed run whose tests could not be told apart."""
    passes: int | None
    """None unless the runner went through all its tests and counted them."""
    about_access: str | None = None
    """If a withheld variable or the sandbox may be why it failed, what to tell the person."""
    project: str = "."
    step: StepKind = "test"
    counts: tuple[int, int, int] | None = None
    """The tests that passed, failed and were skipped, as far as it got."""
    errors: list[str] = field(default_factory=list)
    """The first things that it said of its failures."""
    silence: str | None = None
    """Why a run that did not fail is no evidence either."""
    unloaded: list[str] = field(default_factory=list)
    """The files of tests that it could not load."""
    sandbox: str | None = None
    """The one that it ran in."""


@dataclass(frozen=True)
class _Run:
    """Of one command."""

    command: str
    status: int
    output: str
    tally: Tally | None
    was_cut_short: bool
    about_access: str | None

    @property
    def has_failed(self) -> bool:
        """A pipe or a later command can hide the status of a runner that has reported failures."""
        if self.tally == Tally(frozenset(), 0, self.tally.skips if self.tally else 0):
            return self.status not in _FOUND_NO_TESTS
        has_reported = bool(self.tally and self.tally.failures)
        return bool(self.status) or (has_reported and hides_status(self.command, self.output))

    @property
    def is_whole(self) -> bool:
        return not self.has_failed or (self.tally is not None and not self.was_cut_short)


def run_step(installation: Installation, suite: Suite, arguments: Sequence[str]) -> SuiteResult:
    """Each of its commands runs, whatever became of those before it. Raises if one could not be run to its end."""
    runner, patterns = _runner_for(installation, suite)
    runs = [_run(installation, suite, runner, _with_arguments(one, arguments), patterns) for one in suite.step.commands]
    failed, tallies = [run for run in runs if run.has_failed], [run.tally for run in runs if run.tally]
    named = {name for run in failed if run.tally for name in run.tally.failures}
    passes, skips = sum(tally.passes for tally in tallies), sum(tally.skips for tally in tallies)
    others = {name for run in failed for name in _complaints(run, suite, is_alone=len(runs) == 1)}
    redactor = runner.redactor  # A test's id can hold its parameters.
    return SuiteResult(
        name=suite.name,
        command=suite.step.command,
        passed=not failed,
        failures=sorted(redactor.redact_known(installation.without_places(name)) for name in named | others),
        passes=passes if tallies and all(run.is_whole for run in runs) else None,
        about_access=next((run.about_access for run in failed if run.about_access), None),
        unloaded=sorted(redactor.redact_known(name) for tally in tallies for name in tally.unloaded),
        sandbox=confined.sandbox.name if (confined := runner.confined) else None,
        project=str(suite.path),
        step=suite.step.kind,
        counts=(passes, len(named), skips) if tallies else None,
        errors=[redactor.redact(line) for run in failed for line in errors_in(run.output)[:_ERRORS_KEPT]],
        silence=_silence(suite, tallies) if suite.is_tests and not failed and not passes else None,
    )


def _run(installation: Installation, suite: Suite, runner: Runner, command: str, patterns: list[str]) -> _Run:
    old_reports, lingering = _reports(runner.folder, patterns), Lingering()
    *first, last = chained(command) or [command]
    # A known failure in the first part of `a && b` would otherwise hide that the second never ran.
    (reached := installation.site(suite.projects[0]).scratch / "reached").unlink(missing_ok=True)
    marked = " && ".join([*first, f": > {join([str(reached)])}", last]) if first and suite.is_tests else command
    try:
        ended = replace(runner, has_failed=lingering if suite.is_tests else None).attempt(marked, shown_as=command)
    except TimeLimitError as error:
        what = "test" if suite.is_tests else f"{suite.step.kind} step"
        error.hint = f"Fix the {what} that hangs, or set {installation.config_line('timeout', suite.path, 'SECONDS')}."
        raise
    if lingering.seen:
        runner.note("poly stopped this run: it had reported its failures but did not exit.")
    output = installation.without_places(ended.output)
    reports = [file for file, written in _reports(runner.folder, patterns).items() if old_reports.get(file) != written]
    tally = ((read_junit(reports) if reports else None) or read_output(output)) if suite.is_tests else None
    if ended.status in _NOT_RUNNABLE and not tally and suite.step.kind != "lint":
        program = re.search(r"([^\s:]+): (?:command )?not found", output)
        missing = program[1] if program else shorten(runner.redactor.redact(first_error(output)), 70)
        setting = installation.config_line(suite.step.kind, suite.path)
        hint = f"Install it, or set {setting}{'' if suite.is_tests else ', or `false` for none'}."
        raise MissingProgramError(missing, needed_for=f"`{shorten(command, 70)}`", hint=hint)
    was_cut_short = lingering.seen or stops_early(command, output) or (marked != command and not reached.exists())
    return _Run(command, ended.status, output, tally, was_cut_short, ended.about_access)


def _complaints(run: _Run, suite: Suite, *, is_alone: bool) -> list[str]:
    """In place of test ids. With all its tests passed, a run can still fail, as on a threshold for coverage."""
    if run.tally and run.tally.failures:
        return []
    if suite.is_tests and is_alone:
        return findings(run.output) if run.tally and run.tally.passes and run.is_whole else []
    found = findings(run.output) or [f"exit status {run.status}"]
    return [f"{shorten(run.command, 40)}: {one}" for one in found] if suite.is_tests else found


def _silence(suite: Suite, tallies: list[Tally]) -> str | None:
    """For tests of which none passed and none failed."""
    is_compiled = any(project.ecosystem and project.ecosystem.compiles for project in suite.projects)
    if suite.step.may_be_silent and (is_compiled or not tallies):
        return None
    command, skips = f"`{shorten(suite.step.command, 70)}`", sum(tally.skips for tally in tallies)
    if skips:
        return f"{command} skipped {plural(skips, 'test')} and ran none"
    return f"{command} {'ran' if tallies else 'reported'} no tests"


def _runner_for(installation: Installation, suite: Suite) -> tuple[Runner, list[str]]:
    """Also the globs of the reports that it may write."""
    settings = settings_at(installation.settings, suite.path)
    runner = with_path(installation.runner(suite.path), suite.step.path)
    runner = replace(runner, seconds=settings.timeout or DEFAULT_SECONDS, runs_tests=suite.is_tests)
    runner = replace(runner, variables={**suite.step.variables, **runner.variables})
    patterns = [settings.junit] if settings.junit else []
    for project in suite.projects:
        if project.ecosystem:
            runner = runner.with_variables(project.ecosystem.watch(replace(installation.site(project), runner=runner)))
            patterns += [project.ecosystem.reports] if project.ecosystem.reports and not settings.junit else []
    return runner.for_install() if suite.step.installs else runner, patterns


def _with_arguments(command: str, arguments: Sequence[str]) -> str:
    if not arguments:
        return command
    separator = "".join(ecosystem.before_arguments(command) for ecosystem in ECOSYSTEMS.values())
    return f"{command.rstrip()} {separator}{join(arguments)}"


def _reports(folder: Path, patterns: list[str]) -> dict[Path, int]:
    return {file: file.stat().st_mtime_ns for pattern in patterns for file in folder.glob(pattern) if file.is_file()}
