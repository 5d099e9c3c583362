"""Maven and Gradle."""

import re
import tempfile
from html import escape
from pathlib import Path

from polyharness.ecosystems.jvm.build import Build
from polyharness.ecosystems.jvm.gradle import INIT_SCRIPTS, UNATTENDED, Gradle, root_of
from polyharness.ecosystems.jvm.maven import Maven, reactor_of
from polyharness.ecosystems.manifests import read_text
from polyharness.ecosystems.ranges import cut, finished, next_breaking
from polyharness.ecosystems.releases import Refresh, Releases, Requirement, SourceLinks, is_plain_word
from polyharness.runner.running import CommandError, Runner
from polyharness_graph.versions.rules import Rules, numbers

_INTERVAL = re.compile(r"[\[(\]]([^,\[\]()]*)(,\s*)([^,\[\]()]*)([\])\[])")
_COMMENT = r"<!--.*?-->"
_COORDINATES = "<groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version>"
_PROBE = """<project><modelVersion>4.0.0</modelVersion>
<groupId>poly</groupId><artifactId>probe</artifactId><version>0</version><packaging>pom</packaging>{}</project>"""
_IMPORT = """<dependencyManagement><dependencies><dependency>
{}<type>pom</type><scope>import</scope></dependency></dependencies></dependencyManagement>"""
_PARENT = "<parent>{}<relativePath/></parent>"
_NO_VERSION = "[0-alpha-poly1,0-alpha-poly2]"


class JvmReleases(Releases):
    absence = re.compile(r"Could not find (artifact|any (matches|version)|[\w.-]+:)")
    floating = ("LATEST", "RELEASE", "latest.release", "latest.integration")

    def source_links(self, package: str, version: str | None, runner: Runner) -> SourceLinks:
        from polyharness_graph.formats.text import UnreadableError, decode
        from polyharness_graph.formats.xml import load_xml

        # Most artifacts leave it to a parent to name the repo.
        coordinates = f"{package}:{version or 'RELEASE'}"
        for depth in range(3):
            options = (f"-Dartifact={coordinates}:pom", f"-DoutputDirectory={runner.folder / str(depth)}")
            runner.read(["mvn", "--batch-mode", "--quiet", "dependency:copy", *options])
            try:
                pom = load_xml(decode(next(runner.folder.glob(f"{depth}/*.pom")).read_bytes()))
            except (StopIteration, UnreadableError):
                break
            if pom.all("scm"):
                return SourceLinks(
                    [(pom.value("scm", "connection") or "").removeprefix("scm:git:")], [pom.value("scm", "url") or ""]
                )
            coordinates = ":".join(pom.value("parent", tag) or "" for tag in ("groupId", "artifactId", "version"))
            if not is_plain_word(coordinates):
                break
        return SourceLinks([], [])

    def find(self, use: Requirement, version: str | None, runner: Runner) -> str | None:
        """An empty local repository hides whatever was only installed on this machine."""
        with tempfile.TemporaryDirectory(dir=use.folder) as folder:
            build = _build_of(use)
            asking = _ask_gradle if isinstance(build, Gradle) else _ask_maven
            return use.rules.pick(asking(build, use, version, runner, Path(folder)), version)

    def moved(self, range: str, version: str, rules: Rules) -> str:
        if range.endswith(".+"):
            return f"{cut(version, len(numbers(range)))}.+"
        if rules.pinned(range):
            return f"[{version}]" if range.startswith("[") else version
        if not (found := _INTERVAL.fullmatch(range)):
            return range
        _, comma, upper, bracket = found.groups()
        if upper and rules.compare(finished(version, rules), upper) > (0 if bracket == "]" else -1):
            upper, bracket = next_breaking(version, like=upper), ")"
        return f"[{version}{comma}{upper}{bracket}"

    def refreshes(self, use: Requirement, version: str, runner: Runner) -> list[Refresh]:
        """Every project of a Gradle build has a lockfile of its own, which holds what its siblings bring in too."""
        build = _build_of(use)
        if not isinstance(build, Gradle) or not any(build.folder.glob("**/gradle.lockfile")):
            return []
        options = ("--init-script", INIT_SCRIPTS / "lock.gradle", "--update-locks", use.row.package)
        return [Refresh(build.folder, tuple(map(str, build.words(*UNATTENDED, *options, "polyLock"))))]


def _build_of(use: Requirement) -> Build:
    if use.manifest.suffix == ".xml":
        return Maven(reactor_of(use.folder, use.root), use.folder)
    return Gradle(root_of(use.folder), use.folder)


def _ask_maven(build: Build, use: Requirement, version: str | None, runner: Runner, folder: Path) -> list[str]:
    """Importing a version's POM takes no plug-in. Nor does a parent with a range, for which Maven fetches the list."""
    texts = re.sub(_COMMENT, "", "".join(map(read_text, use.nearby("pom.xml"))), flags=re.DOTALL)
    inherited = "".join(_merged(texts, tag) for tag in ("properties", "repositories"))
    coordinates = _COORDINATES.format(*map(escape, (*use.row.package.split(":")[:2], version or _NO_VERSION)))
    asking = (_IMPORT if version else _PARENT).format(coordinates)
    (folder / "pom.xml").write_text(_PROBE.format(inherited + asking), encoding="utf-8")
    command = build.words(
        "--batch-mode", f"-Dmaven.repo.local={folder}/local", "--file", folder / "pom.xml", "validate"
    )
    try:
        runner.at(build.folder).run(command)
    except CommandError as error:
        listed = "".join(map(read_text, folder.glob("local/**/maven-metadata-*.xml")))
        statuses = "".join(map(read_text, folder.glob("local/**/resolver-status.properties")))
        if version or not statuses:
            raise
        if faults := re.findall(r"\.error=(.+)", statuses):
            raise CommandError(error.message, said=faults[0].replace("\\", "")) from error
        return re.findall(r"<version>\s*(.*?)\s*</version>", listed)
    return [version] if version else []


def _ask_gradle(build: Build, use: Requirement, version: str | None, runner: Runner, folder: Path) -> list[str]:
    about = {"module": use.row.package, "version": version or "", "folder": use.folder, "report": folder / "versions"}
    options = [f"-Dmaven.repo.local={folder}/local", *(f"-Dpoly.{name}={value}" for name, value in about.items())]
    script = ("--init-script", INIT_SCRIPTS / "versions.gradle")
    runner.at(build.folder).run(build.words(*UNATTENDED, "--refresh-dependencies", *script, *options, "polyVersions"))
    return read_text(folder / "versions").split()


def _merged(poms: str, tag: str) -> str:
    """The children of every such element. Of two with one name or id, the nearer pom's."""
    children: dict[str, str] = {}
    for inner in re.findall(rf"<{tag}>(.*?)</{tag}>", poms, re.DOTALL):
        for child in re.finditer(r"<([\w.-]+)>.*?</\1>", inner, re.DOTALL):
            identity = re.search(r"<id>.*?</id>", child[0])
            children.setdefault(identity[0] if identity else child[1], child[0])
    return f"<{tag}>{''.join(children.values())}</{tag}>"
