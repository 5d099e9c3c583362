"""Running a checkout's steps, and proving its links in the environment that ran them."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from polyharness.base.errors import PolyError
from polyharness.ecosystems.base import Proof
from polyharness.ecosystems.projects import Project, settings_at
from polyharness.linking.installation import Installation
from polyharness.linking.steps import SuiteResult, run_step
from polyharness.linking.suites import IN_CONFIG, Suite, find_suites


class NoTestsError(PolyError):
    pass


class UncalledError(PolyError):
    """The tests made no request to a service that they need."""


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
    doubts: list[str] = field(default_factory=list)
    """What about this machine may be to blame for a failure."""
    ran_with: list[str] = field(default_factory=list)
    """The repos whose API its tests are proven to have used."""
    uncalled: list[str] = field(default_factory=list)
    """The services that it needs, and that its tests never called."""


def run_tests(
    installation: Installation, arguments: Sequence[str] = (), command: str | None = None, *, tests_only: bool = False
) -> SuiteRuns:
    """With `command`, that alone, at the root. Raises when a step could not be run to its end.

    `tests_only` keeps the builds that come before them, since the tests may load what those make.
    """
    suites = [one for one in find_suites(installation, command) if one.is_tests or command is None]
    suites = _up_to_the_tests(suites) if tests_only else suites
    results, proofs, tested = list[SuiteResult](), list[Proof](), dict[Project, tuple[Suite, SuiteResult]]()
    for suite in suites:
        with installation.around_tests() if suite.is_tests else nullcontext():
            results.append(result := run_step(installation, suite, arguments if suite.is_tests else ()))
        if suite.is_tests:
            tested |= dict.fromkeys(suite.projects, (suite, result))
            proofs += [] if result.silence else installation.prove(suite.projects, tested=True)
    covers = [cover for one in installation.projects for cover in _covers(installation, one, tested.get(one))]
    silent = (one for one in installation.projects if one not in tested or tested[one][1].silence)
    proofs += installation.prove(blind := [one for one in silent if installation.site(one).packages])
    has_several = len({result.name for result in results if result.step == "test"}) > 1
    named = [replace(one, failures=[_id(one, name, has_several) for name in one.failures]) for one in results]
    left_out = [one.path for one in installation.projects if one.is_browser_suite]
    own = {str(one.path) for one in installation.projects if one in blind or one.path not in left_out}
    members = {cover.folder for cover in covers if cover.gap} - own
    unseen = [str(one.path) for one in blind] + sorted(members & {str(link.needed_in) for link in installation.links})
    whole = {link.package.repo for link in installation.links if link.package.ecosystem is None}
    ran_with = sorted(whole & {proof.repo for proof in proofs if proof.proven})
    notes = installation.told("notes") + [
        f"The browser tests in {path} were not run. To run them, set {installation.config_line('test', path)}."
        for path in left_out
    ]
    return SuiteRuns(named, proofs, covers, notes, unseen, installation.told("doubts"), ran_with)


def build(installation: Installation) -> list[str]:
    """For a repo that is to be started. Returns the commands that failed, which may have made enough for that."""
    builds = [suite for suite in _up_to_the_tests(find_suites(installation)) if suite.step.kind == "build"]
    return [suite.step.command for suite in builds if not run_step(installation, suite, ()).passed]


def _up_to_the_tests(suites: list[Suite]) -> list[Suite]:
    """The tests, and the builds that they may load. A later build only checks that it can be packed."""
    last = max((at for at, suite in enumerate(suites) if suite.is_tests), default=len(suites))
    return [suite for suite in suites[: last + 1] if suite.step.kind in ("build", "test")]


def silence_of(installation: Installation, runs: SuiteRuns) -> PolyError | None:
    """None if tests have shown something, and in each project that uses a link, and of each service."""
    tests = [suite for suite in runs.suites if suite.step == "test"]
    if not runs.blind and not all(suite.silence for suite in tests):
        return _never_called(runs.uncalled[0]) if runs.uncalled else None
    project = next(iter([*runs.blind, *(suite.project for suite in tests)]), ".")
    setting = installation.config_line("test", PurePosixPath(project))
    if silent := next((suite for suite in tests if suite.silence and suite.project == project), None):
        verb = "Set" if silent.counts else "If that command does run tests, set"
        return NoTestsError(f"{silent.silence}.", hint=f"{verb} {setting}.")
    place = installation.repo if project == "." else f"{project}, which uses an upstream"
    if _has_no_tests(installation, PurePosixPath(project)):
        return NoTestsError(
            f"{IN_CONFIG} says that there are no tests in {place}.", hint=f"If it has some, set {setting}."
        )
    return NoTestsError(f"poly found no tests in {place}.", hint=f"Set {setting}.")


def _has_no_tests(installation: Installation, path: PurePosixPath) -> bool:
    """Whether the nearest `test` in config is `false`."""
    given = (settings_at(installation.settings, folder).test for folder in (path, *path.parents))
    return next((test for test in given if test is not None), None) is False


def _never_called(service: str) -> PolyError:
    hint = (
        f"They may mock it, or take its address from a variable that `env` under `[services.{service}]` in "
        "config.toml does not set. Fix that, or remove it from `needs`."
    )
    return UncalledError(f"The service {service} was running, and the tests never called it.", hint=hint)


def unproven_link(installation: Installation, runs: SuiteRuns) -> PolyError | None:
    return next((installation.explain(proof) for proof in runs.proofs if not proof.proven), None)


def _id(result: SuiteResult, failure: str, has_several: bool) -> str:
    if result.step == "test":
        return f"{result.name} {failure}" if has_several else failure
    return f"{result.step if result.project == '.' else f'{result.project} {result.step}'}: {failure}"


def _covers(installation: Installation, project: Project, run: tuple[Suite, SuiteResult] | None) -> list[Cover]:
    ecosystem, folder = project.ecosystem, str(project.path)
    if project.is_browser_suite:
        return [Cover(folder, None, [], "it belongs to a suite of browser tests, which was not run")]
    if run and not run[1].silence and (run[0].step.why == IN_CONFIG or ecosystem is None):
        return [Cover(folder, None, [], None)]
    if run is None and _has_no_tests(installation, project.path):
        return [Cover(folder, None, [], f"{IN_CONFIG} says that its project has no tests")]
    if ecosystem is None:
        return []
    suffixes, names = list(ecosystem.runs(installation.checkout / folder)), [*ecosystem.manifests, *ecosystem.lockfiles]
    left_out = (str(one.relative_to(installation.checkout)) for one in (run[0].step.leaves_out if run else ()))
    return [
        Cover(folder, suffixes, names, run[1].silence if run else "its project has no tests"),
        *(Cover(one, suffixes, names, "its package has no tests") for one in left_out),
    ]
