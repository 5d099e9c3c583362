"""Maven and Gradle."""

import re
import tempfile
from html import escape
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.ecosystems.manifests import read_text
from polyharness.ecosystems.ranges import cut, finished, next_breaking
from polyharness.ecosystems.releases import Refresh, Releases, Requirement, SourceLinks, is_plain_word
from polyharness.runner.running import Runner
from polyharness_graph.versions.rules import Rules, numbers

_INTERVAL = re.compile(r"[\[(\]]([^,\[\]()]*)(,\s*)([^,\[\]()]*)([\])\[])")
_COMMENT = r"<!--.*?-->"
_PROBE = """<project><modelVersion>4.0.0</modelVersion>
<groupId>poly</groupId><artifactId>probe</artifactId><version>0</version><packaging>pom</packaging>{inherited}
<dependencyManagement><dependencies><dependency>
<groupId>{0}</groupId><artifactId>{1}</artifactId><version>{2}</version><type>pom</type><scope>import</scope>
</dependency></dependencies></dependencyManagement></project>"""


class JvmReleases(Releases):
    absence = re.compile(r"Could not find artifact")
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
        """By importing its pom, which takes no plug-in. An empty local repository hides any `mvn install` of it."""
        if version is None:
            return None
        texts = re.sub(_COMMENT, "", "".join(map(read_text, use.nearby("pom.xml"))), flags=re.DOTALL)
        inherited = "".join(_merged(texts, tag) for tag in ("properties", "repositories"))
        coordinates = map(escape, (*use.row.package.split(":")[:2], version))
        with tempfile.TemporaryDirectory(dir=use.folder) as folder:
            Path(folder, "pom.xml").write_text(_PROBE.format(*coordinates, inherited=inherited), encoding="utf-8")
            runner.at(Path(folder)).run(["mvn", "--batch-mode", f"-Dmaven.repo.local={folder}/local", "validate"])
        return version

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
        if lockfile := next(use.nearby("gradle.lockfile"), None):
            raise PolyError(f"poly cannot refresh Gradle's lockfile, {lockfile.relative_to(use.root)}.")
        return []


def _merged(poms: str, tag: str) -> str:
    """The children of every such element. Of two with one name or id, the nearer pom's."""
    children: dict[str, str] = {}
    for inner in re.findall(rf"<{tag}>(.*?)</{tag}>", poms, re.DOTALL):
        for child in re.finditer(r"<([\w.-]+)>.*?</\1>", inner, re.DOTALL):
            identity = re.search(r"<id>.*?</id>", child[0])
            children.setdefault(identity[0] if identity else child[1], child[0])
    return f"<{tag}>{''.join(children.values())}</{tag}>"
