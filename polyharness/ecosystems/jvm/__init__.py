"""Maven and Gradle. They share their artifacts, so a project of either can be linked to an upstream of either."""

from collections.abc import Callable, Sequence
from pathlib import Path

from polyharness.ecosystems.base import Choice, Ecosystem, ProjectSite, Proof, Step
from polyharness.ecosystems.jvm import gradle, linking
from polyharness.ecosystems.jvm.releases import JvmReleases
from polyharness.ecosystems.manifests import read_text
from polyharness.runner.running import CommandError
from polyharness.variables.access import Access

# A folder named `build` often holds scripts, so only Gradle's own parts of it are overlooked.
_OF_GRADLE = ("classes", "generated", "kotlin", "libs", "publications", "reports", "resources", "test-results", "tmp")


class Jvm(Ecosystem):
    name = "maven"
    releases = JvmReleases()
    manifests = ("pom.xml", *gradle.SETTINGS, *gradle.SCRIPTS)
    inputs = ("*.gradle", "*.gradle.kts", "gradle.properties", "*.versions.toml", ".mvn/maven.config")
    lockfiles = ("gradle.lockfile",)
    scripts = ("mvnw", ".mvn/*", "gradlew", "gradle/*")
    leftovers = (
        *("target/", "!**/src/main/**/target/", "!**/src/test/**/target/", ".gradle/", ".kotlin/"),
        *(f"**/build/{part}/" for part in (*_OF_GRADLE, "pluginDescriptors")),
        *("!**/src/main/**/build/*/", "!**/src/test/**/build/*/"),
    )
    tools = ("mvn", "gradle")
    languages = (".java", ".kt", ".scala", ".groovy")
    compiles = True
    version_command = ("java", "--version")
    reports = "**/TEST-*.xml"

    def versions_by_tag(self, read: Callable[[str], str]) -> bool:
        build = "".join(map(read, (*gradle.SCRIPTS, "pom.xml", ".mvn/extensions.xml")))
        return any(plugin in build for plugin in ("axion-release", "nebula.release", "jgitver", "git-version"))

    def is_project(self, folder: Path) -> bool:
        """Of Gradle's, the outermost build. One in `android` is the shell of an app that another tool builds."""
        if (folder / "pom.xml").is_file():
            return True
        roots = gradle.settings_above(folder) or [folder]
        return roots[-1] == folder and (folder.name not in ("android", "buildSrc") or (folder / ".git").exists())

    def has_members(self, folder: Path) -> bool:
        return (folder / "pom.xml").is_file()

    def install(self, site: ProjectSite) -> None:
        build, names = linking.link(site), set[str]()
        try:
            if site.packages or not site.own_setup:
                names = build.resolve(linking.unlinked(site))
        except CommandError:
            if not site.own_setup:  # Config's command may be what makes it work.
                raise
        (site.scratch / "installed").write_text("\n".join(sorted(names)))

    def refresh(self, site: ProjectSite) -> None:
        if site.packages:
            linking.link(site)

    def installed(self, site: ProjectSite) -> set[str]:
        return set(read_text(site.scratch / "installed").split())

    def variables(self, folder: Path, scratch: Path) -> dict[str, str]:
        build = linking.build_at(folder, scratch)
        return build.variables(Access().environment(folder)) if build.links.exists() else {}

    def watch(self, site: ProjectSite) -> dict[str, str]:
        return linking.build_at(site.folder, site.scratch).watch(linking.unlinked(site).environment)

    def prove(self, site: ProjectSite, *, tested: bool) -> list[Proof]:
        return linking.proofs(site, tested=tested)

    def start(self, folder: Path, *, surely: bool) -> Choice | None:
        build = linking.build_at(folder, folder)
        plugin, arguments = build.serving
        command = f'SERVER_PORT="$PORT" {" ".join(build.command)} {arguments}'
        return Choice(command, build.manifest.name) if plugin in read_text(build.manifest) else None

    def steps(self, site: ProjectSite, inner: Sequence[Path]) -> list[Step]:
        build = linking.build_at(site.folder, site.scratch)
        return [Step("test", [" ".join([*build.command, build.testing])], build.manifest.name)]
