"""Maven. It installs and tests; linking is left to config's commands."""

from collections.abc import Callable, Sequence
from pathlib import Path

from polyharness.ecosystems.base import Choice, Ecosystem, ProjectSite, Proof, Step
from polyharness.ecosystems.jvm.releases import JvmReleases
from polyharness.ecosystems.manifests import read_text


class Jvm(Ecosystem):
    name = "maven"
    releases = JvmReleases()
    manifests = ("pom.xml",)
    scripts = ("mvnw", ".mvn/*", "*.gradle", "*.gradle.kts", "gradlew", "gradle/*")
    leftovers = ("target/", "!**/src/main/**/target/", "!**/src/test/**/target/")
    links = False
    tools = ("mvn",)
    languages = (".java", ".kt", ".scala", ".groovy")
    compiles = True
    version_command = ("java", "--version")
    reports = "**/target/surefire-reports/TEST-*.xml"

    def versions_by_tag(self, read: Callable[[str], str]) -> bool:
        build = "".join(map(read, ("build.gradle", "build.gradle.kts", "pom.xml", ".mvn/extensions.xml")))
        return any(plugin in build for plugin in ("axion-release", "nebula.release", "jgitver", "git-version"))

    def has_members(self, folder: Path) -> bool:
        return True

    def install(self, site: ProjectSite) -> None:
        if not site.own_setup:
            # Unlike `dependency:go-offline`, this resolves a module's siblings. Broken code is for the tests to report.
            skip_compiling = ("-Dmaven.main.skip=true", "-Dmaven.test.skip=true")
            site.runner.run(
                [
                    str(site.folder / "mvnw") if _has_wrapper(site.folder) else "mvn",
                    "-B",
                    *skip_compiling,
                    "test-compile",
                ]
            )

    def start(self, folder: Path, *, surely: bool) -> Choice | None:
        command = f'SERVER_PORT="$PORT" {"./mvnw" if _has_wrapper(folder) else "mvn"} -B spring-boot:run'
        return Choice(command, "pom.xml") if "spring-boot-maven-plugin" in read_text(folder / "pom.xml") else None

    def steps(self, site: ProjectSite, inner: Sequence[Path]) -> list[Step]:
        return [Step("test", [f"{'./mvnw' if _has_wrapper(site.folder) else 'mvn'} -B --fail-at-end test"], "pom.xml")]

    def prove(self, site: ProjectSite, *, tested: bool) -> list[Proof]:
        return []


def _has_wrapper(folder: Path) -> bool:
    return (folder / "mvnw").is_file()
