"""Gradle's scripts, catalogs and properties. A script is a program, so only what it spells out is read."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from polyharness_graph.formats.text import (
    MAX_DEPTH,
    TOO_DEEP,
    Lines,
    Located,
    UnreadableError,
    array,
    line_of,
    string,
    table,
)
from polyharness_graph.formats.toml import load_toml
from polyharness_graph.model import Scope

_STRING = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
_STRING_OR_COMMENT = re.compile(rf"({_STRING})|//.*|/\*[\s\S]*?(?:\*/|\Z)")
_CONFIGURATION = re.compile(
    r"""\b(\w{0,60}?(?i:implementation|api|compileOnly|runtimeOnly|annotationProcessor)|(?:kapt|ksp)\w*"""
    r"""|(?:test)?(?i:compile|runtime)|classpath|developmentOnly)["']?(?:[ \t]*\(\s*|[ \t]+)"""
)
_DEPENDENCY = re.compile(
    r"""(?P<wrapper>(?:platform|enforcedPlatform|testFixtures|variantOf)\s*\(\s*)?(?:
        ["'](?P<name>[\w.${}-]+:[\w.${}-]+)(?::(?P<version>(?:\$\{[^}\n]*\}|[^"':@\n])*))?[^"'\n]*["']
      | group\s*[:=]\s*["'](?P<group>[^"']+)["']\s*,\s*name\s*[:=]\s*["'](?P<artifact>[^"']+)["']
        (?:\s*,\s*version\s*[:=]\s*(?:["'](?P<keyed_version>[^"']+)|(?P<variable>[\w.]+)))?
      | (?:rootProject\.|project\.)?(?P<accessor>\w*[lL]ibs\.[\w.]+)
    )(?P<more>\s*,\s*)?""",
    re.VERBOSE,
)
_BLOCK_EDGE = re.compile(rf"{_STRING}|(?P<name>\b\w++)\s*+(?:\(\s*\)\s*)?\{{|[{{}}]")
_STATEMENT = re.compile(
    r"""(?:^|(?<=[{;]))[ \t]*+(?:add\(\s*["'](?P<added>\w+)["']\s*,\s*"""
    r"""|["']?(?P<configuration>\w++)["']?(?:[ \t]*\(\s*|[ \t]+))""",
    re.MULTILINE,
)
_ONLY_STEER_VERSIONS = frozenset({"constraints", "components", "modules", "dependencyManagement"})
_NO_CONFIGURATIONS = frozenset({"exclude", "because", "force", "requireCapability", "println"})
_LOCAL = re.compile(r"(?:\w+\s*\(\s*)?(?:projects?|files|fileTree|gradle[A-Z]\w*|localGroovy|kotlin|embeddedKotlin)\b")
_RENAMING = re.compile(r"""\b(?:findP|p)roject\(\s*["']:([\w.:-]+)["']\s*\)[?!]*\.name\s*=\s*["']([\w.-]+)["']""")
_ASSIGNMENT = re.compile(
    r"""\b(rootProject\.name|\w+)["']?\]?[ \t]*(?:=|:|\.set\()?[ \t]*(?<=[\s=:(])"""
    r"""["']([^"'\n]*)["'][ \t]*[,;)\]}]?[ \t]*$""",
    re.MULTILINE,
)


@dataclass(frozen=True)
class GradleUse:
    name: str
    """`group:artifact`, or a catalog's accessor such as `libs.okio`."""
    version: str | None
    scope: Scope
    line: int | None


@dataclass(frozen=True)
class Script:
    uses: list[GradleUse]
    values: dict[str, str]
    """Names that are set to a plain string, `group` and `version` among them."""
    computed: list[int]
    """The lines of dependencies that are not spelled out."""
    project_names: dict[str, str]
    """By folder, the projects that a settings script renames."""


@dataclass(frozen=True)
class Catalog:
    libraries: dict[str, GradleUse]
    bundles: dict[str, list[str]]
    """Both by accessor, less the catalog's name."""


def parse_script(text: str) -> Script:
    code = _STRING_OR_COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
    lines = Lines(code)
    configurations = {found.end(): found[1] for found in _CONFIGURATION.finditer(code)}
    declarations = dict(_declarations(code))
    uses = [use for at, name in sorted((configurations | declarations).items()) for use in _uses(name, code, at, lines)]
    taken = {use.line for use in uses}
    computed = [
        lines.at(at)
        for at, name in declarations.items()
        if _CONFIGURATION.fullmatch(f"{name} ") and lines.at(at) not in taken and not _LOCAL.match(code, at)
    ]
    values: dict[str, str] = {}
    for found in _ASSIGNMENT.finditer(code):
        before = code[code.rfind("\n", 0, found.start()) + 1 : found.start()]
        is_group_of_tasks = found[1] == "group" and before and "." not in found[2]
        line = lines.at(found.start())
        if line not in taken and not is_group_of_tasks and not re.search(r"\b(id|kotlin|exclude)\b", before):
            values.setdefault(found[1], Located.at(found[2], line))
    names = {project.replace(":", "/"): name for project, name in _RENAMING.findall(code)}
    return Script(uses, values, computed, names)


def parse_properties(text: str) -> dict[str, str]:
    entries = (re.fullmatch(r"\s*([\w.-]+)\s*[=:]\s*(.*)", line) for line in text.split("\n"))
    return {entry[1]: entry[2].strip() for entry in entries if entry}


def parse_catalog(text: str) -> Catalog:
    data = load_toml(text)
    libraries = {}
    for alias, entry in table(data, "libraries").items():
        name = string(entry) or string(entry, "module") or f"{entry['group']}:{entry['name']}"
        group, artifact, *version = name.split(":")
        reference = string(entry, "version", "ref")
        declared = (
            table(data, "versions").get(reference) if reference else None if version else table(entry).get("version")
        )
        use = GradleUse(
            f"{group}:{artifact}", version[0] if version else _rich_version(declared), "runtime", line_of(alias)
        )
        libraries[accessor(alias)] = use
    bundles = {accessor(name): list(map(accessor, array(data, "bundles", name))) for name in table(data, "bundles")}
    return Catalog(libraries, bundles)


def parse_lockfile(text: str) -> dict[str, list[str]]:
    versions: dict[str, list[str]] = {}
    for name, version in re.findall(r"^([\w.-]+:[\w.-]+):([^=\s]+)", text, re.MULTILINE):
        versions.setdefault(name, []).append(version)
    return versions


def accessor(alias: str) -> str:
    return re.sub(r"[-_]", ".", alias)


def _rich_version(version: object) -> str | None:
    return string(version) or string(version, "strictly") or string(version, "require") or string(version, "prefer")


def _declarations(code: str) -> Iterator[tuple[int, str]]:
    """In a `dependencies` block any call names a configuration, the project's own too. With its argument's offset."""
    blocks: list[str | None] = []
    start = 0
    for edge in _BLOCK_EDGE.finditer(code):
        if edge[0][-1] not in "{}":
            continue
        if "dependencies" in blocks and _ONLY_STEER_VERSIONS.isdisjoint(blocks):
            for found in _STATEMENT.finditer(code, start, edge.start()):
                if found["configuration"] not in _NO_CONFIGURATIONS:
                    yield found.end(), found["added"] or found["configuration"]
        blocks = blocks[:-1] if edge[0] == "}" else [*blocks, edge["name"]]
        start = edge.end()
        if len(blocks) > MAX_DEPTH:
            raise UnreadableError(TOO_DEEP, code.count("\n", 0, start) + 1)


def _uses(configuration: str, code: str, end: int, lines: Lines) -> Iterator[GradleUse]:
    """Groovy lets one call list several."""
    while found := _DEPENDENCY.match(code, end):
        name = found["name"] or found["accessor"] or f"{found['group']}:{found['artifact']}"
        version = found["version"] or found["keyed_version"] or (found["variable"] and f"${{{found['variable']}}}")
        scope = _scope(f"{configuration} {found['wrapper']}".lower())
        yield GradleUse(name, version and version.partition("!!")[0], scope, lines.at(found.start()))
        if not found["more"]:
            return
        end = found.end()


def _scope(configuration: str) -> Scope:
    if re.search("test|development", configuration.partition(" ")[0]):
        return "dev"
    return "build" if re.search("compileonly|processor|kapt|ksp|classpath|platform", configuration) else "runtime"
