"""Maven, and Gradle's literal coordinates."""

import re
import tempfile
from collections.abc import Sequence
from html import escape
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.ecosystems.manifests import read_text
from polyharness.ecosystems.ranges import next_breaking
from polyharness.ecosystems.releases import Refresh, Releases, Requirement, SourceLinks, is_plain_word
from polyharness.runner.running import Runner
from polyharness_graph.ecosystems.jvm.rules import compare

_INTERVAL = re.compile(r"[\[(]([^,\[\]()]*)(,\s*)([^,\[\]()]*)([\])])")
_COMMENT = r"<!--.*?-->"
_ENTRY = re.compile(rf"{_COMMENT}|<(dependency|parent)>.*?</\1>", re.DOTALL)
_VERSION = re.compile(rf"{_COMMENT}|(<version>\s*)([^<]*?)(?=\s*</version>)", re.DOTALL)
_PROBE = """<project><modelVersion>4.0.0</modelVersion>
<groupId>poly</groupId><artifactId>probe</artifactId><version>0</version><packaging>pom</packaging>{inherited}
<dependencyManagement><dependencies><dependency>
<groupId>{0}</groupId><artifactId>{1}</artifactId><version>{2}</version><type>pom</type><scope>import</scope>
</dependency></dependencies></dependencyManagement></project>"""


class JvmReleases(Releases):
    absence = re.compile(r"Could not find artifact")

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
        """By importing its pom, which takes no plug-in. An empty local repository hides any `mvn install` of it."""
        if version is None:
            return None
        texts = re.sub(_COMMENT, "", "".join(map(read_text, self.files(use))), flags=re.DOTALL)
        inherited = "".join(_merged(texts, tag) for tag in ("properties", "repositories"))
        coordinates = map(escape, (*use.row.package.split(":")[:2], version))
        with tempfile.TemporaryDirectory(dir=use.folder) as folder:
            Path(folder, "pom.xml").write_text(_PROBE.format(*coordinates, inherited=inherited), encoding="utf-8")
            runner.at(Path(folder)).run(["mvn", "--batch-mode", f"-Dmaven.repo.local={folder}/local", "validate"])
        return version

    def files(self, use: Requirement) -> Sequence[Path]:
        return list(dict.fromkeys([use.manifest, *use.nearby("pom.xml")]))

    def rewrite(self, text: str, path: Path, use: Requirement, version: str) -> str:
        if path.suffix != ".xml":
            literal = rf"""(["']{re.escape(use.row.package)}:)([\d\[(][^"':@]*)"""
            return re.sub(literal, lambda one: one[1] + moved_interval(one[2], version), text)

        def moved(found: re.Match[str]) -> str:
            is_literal = found[1] and "$" not in found[2]
            return found[1] + moved_interval(found[2], version) if is_literal else found[0]

        for name in _own_properties(use, "".join(map(read_text, self.files(use)))):
            text = re.sub(rf"{_COMMENT}|(<{re.escape(name)}>\s*)([^<]*?)(?=\s*</)", moved, text, flags=re.DOTALL)
        return _ENTRY.sub(lambda entry: _VERSION.sub(moved, entry[0]) if _is_for(entry, use) else entry[0], text)

    def refreshes(self, use: Requirement, version: str, runner: Runner) -> list[Refresh]:
        if any(use.nearby("gradle.lockfile")):
            raise PolyError("poly cannot refresh Gradle's lockfile.")
        return []


def moved_interval(range: str, version: str) -> str:
    if not (found := _INTERVAL.fullmatch(range)):
        return f"[{version}]" if range.startswith(("[", "(")) else version
    _, comma, upper, bracket = found.groups()
    if upper and compare(upper, version) <= 0:
        upper, bracket = next_breaking(version, like=upper), ")"
    return f"[{version}{comma}{upper}{bracket}"


def _is_for(entry: re.Match[str], use: Requirement) -> bool:
    group, artifact = use.row.package.split(":")[:2]
    own = re.sub(r"<exclusions>.*?</exclusions>|\s+", "", entry[0], flags=re.DOTALL)
    in_group = f"<groupId>{group}<" in own or "<groupId>${" in own
    return bool(entry[1]) and in_group and f"<artifactId>{artifact}<" in own


def _own_properties(use: Requirement, poms: str) -> set[str]:
    """Those that hold its version. One that another group's artifact shares cannot move for it."""
    own: set[str] = set()
    foreign = {"project.version", "revision"}
    for entry in _ENTRY.finditer(poms):
        names = re.findall(r"<version>\s*\$\{([^}]+)\}\s*<", entry[0]) if entry[1] else []
        if _is_for(entry, use):
            own.update(names)
        elif f">{use.row.package.partition(':')[0]}<" not in entry[0]:
            foreign.update(names)
    return own - foreign


def _merged(poms: str, tag: str) -> str:
    """The children of every such element. Of two with one name or id, the nearer pom's."""
    children: dict[str, str] = {}
    for inner in re.findall(rf"<{tag}>(.*?)</{tag}>", poms, re.DOTALL):
        for child in re.finditer(r"<([\w.-]+)>.*?</\1>", inner, re.DOTALL):
            identity = re.search(r"<id>.*?</id>", child[0])
            children.setdefault(identity[0] if identity else child[1], child[0])
    return f"<{tag}>{''.join(children.values())}</{tag}>"
