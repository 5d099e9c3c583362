"""Gradle. No variable can name an init script, so it gets a home of poly's that has one, and else is the person's.

An included build would be simpler, but it takes only Gradle's upstreams, and is silently unused if a project's name is
not its artifact's.
"""

import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from polyharness.base.files import remove_tree
from polyharness.ecosystems.jvm.artifacts import Artifact, installed_in
from polyharness.ecosystems.jvm.build import Build
from polyharness.ecosystems.manifests import read_text
from polyharness.runner.running import Runner

SETTINGS = ("settings.gradle", "settings.gradle.kts")
SCRIPTS = ("build.gradle", "build.gradle.kts")
INIT_SCRIPTS = Path(__file__).parent / "init"
# A daemon would outlive the command, and a cached configuration would leave out the init scripts.
UNATTENDED = ("--no-daemon", "--console=plain", "-Dorg.gradle.configuration-cache=false")
_SHARED = ("caches", "wrapper", "jdks")
_NOT_SHARED = ("init.d", "daemon")


def settings_above(folder: Path) -> list[Path]:
    """The folders of its checkout, from this one upwards, in which a build starts."""
    found = []
    for one in (folder, *folder.parents):
        found += [one] * any((one / name).is_file() for name in SETTINGS)
        if (one / ".git").exists():
            break
    return found


def root_of(folder: Path) -> Path:
    return next(iter(settings_above(folder)), folder)


class Gradle(Build):
    program = "gradle"
    wrapper = "gradlew"
    testing = "--no-daemon --console=plain --continue test"
    serving = ("org.springframework.boot", "--no-daemon bootRun")

    @property
    def manifest(self) -> Path:
        return next(filter(Path.is_file, (self.folder / name for name in (*SCRIPTS, *SETTINGS))), self.folder)

    def use_links(self, runner: Runner) -> None:
        persons = Path(runner.environment.get("GRADLE_USER_HOME") or Path.home() / ".gradle").absolute()
        usual = runner.place_of(".gradle", unconfined=persons)
        remove_tree(self._home)
        (self._home / "init.d").mkdir(parents=True)
        for name in _SHARED:
            (usual / name).mkdir(parents=True, exist_ok=True)
        for entry in (*(one for one in usual.iterdir() if one.name not in _NOT_SHARED), *usual.glob("init.d/*")):
            (self._home / entry.relative_to(usual)).symlink_to(entry)
        shutil.copyfile(INIT_SCRIPTS / "link.gradle", self._home / "init.d/zz-poly.gradle")
        versions = {one.name: one.version for one in self.linked}
        (self._home / "poly.json").write_text(json.dumps({"repository": str(self.links), "versions": versions}))

    def variables(self, environment: Mapping[str, str]) -> dict[str, str]:
        return {"GRADLE_USER_HOME": str(self._home)} if self._home.exists() else {}

    def resolve(self, runner: Runner) -> set[str]:
        (report := self.scratch / "resolved").unlink(missing_ok=True)
        self._run(runner, "resolve.gradle", "polyResolve", f"-Dpoly.report={report}")
        return set(read_text(report).split())

    def make(self, runner: Runner, wanted: Mapping[str, Path]) -> list[Artifact]:
        self.use_links(runner)
        remove_tree(made := self.scratch / "made")
        (order := self.scratch / "wanted.json").write_text(json.dumps(wanted, default=str))
        self._run(runner, "make.gradle", ":polyMake", f"-Dpoly.wanted={order}", f"-Dmaven.repo.local={made}")
        return installed_in(made)

    def watch(self, environment: Mapping[str, str]) -> dict[str, str]:
        """Without links too, since a test task that is up to date reports nothing."""
        self._used.unlink(missing_ok=True)
        options = f"{environment.get('GRADLE_OPTS', '')} -Dorg.gradle.daemon=false {UNATTENDED[-1]}".strip()
        return self.variables(environment) | {"GRADLE_OPTS": options, "POLY_CLASS_PATHS": str(self._used)}

    def class_paths(self) -> Sequence[Path] | None:
        return list(map(Path, read_text(self._used).splitlines())) if self._used.exists() else None

    @property
    def _home(self) -> Path:
        return self.scratch / "home"

    @property
    def _used(self) -> Path:
        return self.scratch / "used"

    def _run(self, runner: Runner, script: str, *arguments: str) -> None:
        command = self.words(
            *UNATTENDED, "--no-configure-on-demand", "--init-script", INIT_SCRIPTS / script, *arguments
        )
        runner.with_variables(self.variables({})).run(command)
