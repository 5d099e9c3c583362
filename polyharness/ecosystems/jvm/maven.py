"""Maven. Links go into a local repository of poly's, in front of the person's own, which is only read.

A build that is installed under its own version is silently unused, so each link also passes for every other version.
"""

import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from html import escape, unescape
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.files import remove_tree, write_atomically
from polyharness.ecosystems.jvm.artifacts import INSTALLED, Artifact, installed_in
from polyharness.ecosystems.jvm.build import Build
from polyharness.ecosystems.manifests import read_text
from polyharness.runner.running import CommandError, Runner

_SKIP_COMPILING = ("-Dmaven.main.skip=true", "-Dmaven.test.skip=true")
# `install` runs what is bound to `package` and `verify`. Some of that refuses a breaking change, or pushes an image.
_CHECKS = ("invoker", "japicmp", "revapi", "checkstyle", "spotless.check", "spotbugs", "pmd", "cpd", "rat", "jacoco")
_EXTRAS = ("gpg", "maven.javadoc", "dependency-check", "docker", "dockerfile", "jib", "spring-boot.build-image")
_SKIP_CHECKS = ("-DskipTests", "-DskipITs", *(f"-D{name}.skip=true" for name in (*_CHECKS, *_EXTRAS)))
# The extension knows a release by its version, so it would give the results of another link's tests.
_NO_BUILD_CACHE = "-Dmaven.build.cache.enabled=false"
_SHOW_TREE = "-Dorg.slf4j.simpleLogger.log.org.apache.maven.project.DefaultProjectDependenciesResolver=debug"
_IN_TREE = re.compile(r"(?m)^\[DEBUG\] {2,}([\w.-]+:[\w.-]+):")
_REPORTED = re.compile(
    r'<property name="(surefire\.test\.class\.path|java\.class\.path|localRepository)" value="(.*?)"'
)


def reactor_of(folder: Path, checkout: Path) -> Path:
    above = (one for one in reversed(folder.parents) if one.is_relative_to(checkout))
    return next((one for one in above if re.search("<(module|subproject)>", read_text(one / "pom.xml"))), folder)


class Maven(Build):
    program = "mvn"
    wrapper = "mvnw"
    testing = "-B --fail-at-end test"
    serving = ("spring-boot-maven-plugin", "-B spring-boot:run")

    @property
    def manifest(self) -> Path:
        return self.folder / "pom.xml"

    def use_links(self, runner: Runner) -> None:
        if self.links.exists() or self._own.exists():
            self._place_links(runner)
            self._forget_compiling()

    def variables(self, environment: Mapping[str, str]) -> dict[str, str]:
        """Older versions and wrappers read only the first, and a person's own choice in the second would beat it."""
        behind = f" -Dmaven.repo.local.tail={','.join(map(str, usual))}" if (usual := self._usual) else ""
        options = f"-Dmaven.repo.local={self._own}{behind} {_NO_BUILD_CACHE}"
        return {name: f"{environment.get(name, '')} {options}".strip() for name in ("MAVEN_OPTS", "MAVEN_ARGS")}

    def resolve(self, runner: Runner) -> set[str]:
        """Unlike `dependency:go-offline`, this resolves a module's siblings."""
        command = self.words("-B", _SHOW_TREE, *_SKIP_COMPILING, "test-compile")
        return set(_IN_TREE.findall(self._run_linked(runner, command) if self.links.exists() else runner.read(command)))

    def make(self, runner: Runner, wanted: Mapping[str, Path]) -> list[Artifact]:
        self._place_links(runner)
        modules = sorted({str(folder.relative_to(self.folder)) for folder in wanted.values()})
        self._run_linked(runner, self.words("-B", *_SKIP_CHECKS, "-pl", ",".join(modules), "-am", "install"))
        linked = {one.name for one in self.linked}
        return [one for one in installed_in(self._own) if one.name not in linked]

    def watch(self, environment: Mapping[str, str]) -> dict[str, str]:
        """The JVM's log shows that Maven ran with these variables, even if no test came to run."""
        if not self.links.exists():
            return {}
        self._sign.unlink(missing_ok=True)
        (self.scratch / "watched").touch()
        variables = self.variables(environment)
        logging = f" -XX:+IgnoreUnrecognizedVMOptions -Xlog:gc:file={self._sign}::filecount=0"
        return variables | {"MAVEN_OPTS": variables["MAVEN_OPTS"] + logging}

    def class_paths(self) -> Sequence[Path] | None:
        since = watched.stat().st_mtime_ns if (watched := self.scratch / "watched").exists() else 0
        reports = (one for one in self.folder.glob("**/*-reports/TEST-*.xml") if one.stat().st_mtime_ns >= since)
        said = {(name, unescape(value)) for one in reports for name, value in _REPORTED.findall(read_text(one))}
        repositories = {Path(value).resolve() for name, value in said if name == "localRepository"}
        if repositories - {self._own.resolve()} or not (repositories or self._sign.exists()):
            return None
        return [Path(one) for name, value in said if name != "localRepository" for one in value.split(os.pathsep)]

    def gap(self, artifact: Artifact) -> str | None:
        """Only a download shows that a version is asked for. A new one in the usual repository may be anyone's."""
        placed = {one.version for one in self._placed(artifact)}
        strays = _versions(artifact, self._own) - placed
        return (
            f"Maven downloaded version {min(strays)} instead"
            if strays
            else None
            if placed
            else "Maven does not have the link"
        )

    @property
    def _own(self) -> Path:
        return self.scratch / "repository"

    @property
    def _sign(self) -> Path:
        return self.scratch / "ran"

    @property
    def _usual(self) -> list[Path]:
        """The person's repository, and in the sandbox that one's own too."""
        return [Path(one) for one in read_text(self.scratch / "usual").splitlines() if re.fullmatch(r"[^\s,]+", one)]

    def _find_usual(self, runner: Runner) -> None:
        """Many settings can move it, so Maven is asked. It says so before it fails for want of such a phase."""
        with tempfile.TemporaryFile() as output:
            runner.attempt(self.words("-B", "-X", "--offline", "--non-recursive", "poly-only-asks"), output)
            output.seek(0)
            found = re.search(r"Using local repository at (.+)", output.read().decode(errors="replace"))
        behind = [Path.home() / ".m2/repository"] if runner.confined else []
        write_atomically(self.scratch / "usual", "\n".join(map(str, [found[1].strip(), *behind])) if found else "")

    def _placed(self, artifact: Artifact) -> list[Artifact]:
        listed = re.findall("<version>(.*?)</version>", read_text(artifact.place_in(self._own) / INSTALLED))
        return [Artifact(artifact.group, artifact.id, unescape(version), self._own) for version in listed]

    def _place_links(self, runner: Runner) -> None:
        if re.search(r"\s", str(self._own)):
            hint = "Keep workspaces in a folder whose path has no space, or set `link` and `link_proof` in config.toml."
            raise PolyError(f"Maven cannot be given a repository with a space in its path: {self._own}.", hint=hint)
        if not self._usual or (len(self._usual) > 1) != bool(runner.confined):
            self._find_usual(runner)
        asked = {one: _versions(one, self._own, *self._usual) for one in self.linked}
        for old in installed_in(self._own):
            remove_tree(old.place_in(self._own) / old.version)
            (old.place_in(self._own) / INSTALLED).unlink(missing_ok=True)
        for artifact, versions in asked.items():
            self._pass_for(artifact, versions | {artifact.version})

    def _pass_for(self, artifact: Artifact, versions: set[str]) -> None:
        """The listing is for ranges, and the time in it lets a snapshot beat a published one."""
        place, now = artifact.place_in(self._own), f"<lastUpdated>{datetime.now(UTC):%Y%m%d%H%M%S}</lastUpdated>"
        for version in versions:
            remove_tree(place / version)
            artifact.copy_to(self._own, version)
            if version.endswith("-SNAPSHOT"):
                (place / version / INSTALLED).write_text(
                    _metadata(f"<snapshot><localCopy>true</localCopy></snapshot>{now}")
                )
        listed = "".join(f"<version>{escape(version)}</version>" for version in sorted(versions))
        (place / INSTALLED).write_text(_metadata(f"<versions>{listed}</versions>{now}"))

    def _run_linked(self, runner: Runner, command: Sequence[str | Path]) -> str:
        """Again for as long as Maven fetches, or misses, a version that no link passes for yet."""
        runner = runner.with_variables(self.variables(runner.environment))
        command = [*command, f"-Dmaven.repo.local={self._own}"]  # No setting may send a build to the person's.
        while True:
            try:
                output = runner.read(command)
            except CommandError as error:
                if not self._pass_for_more(error.said):
                    raise
            else:
                if not self._pass_for_more(""):
                    return output
            self._forget_compiling()

    def _pass_for_more(self, complaint: str) -> bool:
        has_more = False
        for artifact in self.linked:
            missed = rf"(?<![\w.-]){re.escape(artifact.name)}:(?:[a-z][\w-]*:)+\[?(\d(?:[\w.+-]*\w)?)"
            placed = {one.version for one in self._placed(artifact)}
            if more := (_versions(artifact, self._own) | set(re.findall(missed, complaint))) - placed:
                self._pass_for(artifact, placed | more)
                has_more = True
        return has_more

    def _forget_compiling(self) -> None:
        """The compiler's plug-in does not notice that a jar has other content."""
        for status in list(self.folder.glob("**/target/maven-status")):
            with suppress(FileNotFoundError):
                remove_tree(status)


def _versions(artifact: Artifact, *repositories: Path) -> set[str]:
    """Those that Maven has, or has looked for."""
    return {file.parent.name for one in repositories for file in artifact.place_in(one).glob(f"*/{artifact.id}-*")}


def _metadata(versioning: str) -> str:
    return f"<metadata><versioning>{versioning}</versioning></metadata>"
