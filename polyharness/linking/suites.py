"""The steps that check a checkout: each project's build, type check and tests, detected or from config."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from polyharness.config.repos import RepoSettings
from polyharness.ecosystems.base import Step, StepKind
from polyharness.ecosystems.projects import Project, settings_at
from polyharness.ecosystems.recipes import make_recipes
from polyharness.ecosystems.usual_tests import OwnTests
from polyharness.linking.installation import Installation
from polyharness.runner.running import NO_LOG

IN_CONFIG = "config.toml"


@dataclass(frozen=True)
class Suite:
    path: PurePosixPath
    step: Step
    projects: list[Project]
    """Those whose environments it runs in."""

    @property
    def name(self) -> str:
        kinds = {project.ecosystem.name for project in self.projects if project.ecosystem}
        place = f"{self.path} ({kinds.pop()})" if len(kinds) == 1 else str(self.path)
        return place if self.is_tests else f"{place} {self.step.kind}"

    @property
    def is_tests(self) -> bool:
        return self.step.kind == "test"


def find_suites(installation: Installation, test: str | None = None) -> list[Suite]:
    """In order. A configured command stands for all the projects in and below its folder, unless they have one too.

    `test` is in place of config's, at the root, and of all other tests.
    """
    configured: dict[tuple[PurePosixPath, StepKind], Suite] = {}
    before, tests, after = list[Suite](), list[Suite](), list[Suite]()
    for project in _to_run(installation):
        for kind, command in _given(installation, project.path, test).items():
            if (project.path, kind) not in configured:
                suite = Suite(project.path, Step(kind, [command], IN_CONFIG, may_be_silent=True), [])
                configured[project.path, kind] = suite
                if command:
                    (tests if suite.is_tests else before).append(suite)
        around = {kind: suite for (path, kind), suite in configured.items() if project.path.is_relative_to(path)}
        for suite in around.values():
            suite.projects.append(project)
        replaced = {*around, *(["lint"] if "test" in around else ())}
        steps = _detected(installation, project)
        first_test = next((at for at, step in enumerate(steps) if step.kind == "test"), len(steps))
        for at, step in enumerate(steps):
            if step.kind not in replaced:
                place = before if at < first_test else tests if at == first_test else after
                place.append(Suite(project.path, step, [project]))
    return [*before, *tests, *after]


def own_tests(repo: str, checkout: Path, settings: RepoSettings) -> list[OwnTests]:
    """How the tests of a checkout are started. Nothing is run."""
    return [
        OwnTests(
            checkout / suite.path,
            suite.step.commands,
            [usual for project in suite.projects if project.ecosystem for usual in project.ecosystem.usual_tests],
        )
        for suite in find_suites(Installation(repo, checkout, settings, NO_LOG))
        if suite.is_tests
    ]


def _to_run(installation: Installation) -> list[Project]:
    return [project for project in installation.projects if not project.is_browser_suite]


def _given(installation: Installation, path: PurePosixPath, test: str | None) -> dict[StepKind, str]:
    """Empty for a step that is switched off."""
    settings = settings_at(installation.settings, path)
    own_test = (None if path.parts else test) if test else settings.test
    given: dict[StepKind, str | bool | None] = {"build": settings.build, "types": settings.types, "test": own_test}
    return {kind: str(command or "") for kind, command in given.items() if command is not None}


def _detected(installation: Installation, project: Project) -> list[Step]:
    if project.ecosystem is None:
        # Beside other projects, there is no telling which of them such a target tests.
        targets = make_recipes(installation.checkout) if len(_to_run(installation)) == 1 else []
        return [Step("test", ["make test"], target.source) for target in targets if target.name == "test"]
    alike = (other.path for other in installation.projects if other.ecosystem is project.ecosystem)
    inner = [installation.checkout / path for path in alike if project.path in path.parents]
    return project.ecosystem.steps(installation.site(project), inner)
