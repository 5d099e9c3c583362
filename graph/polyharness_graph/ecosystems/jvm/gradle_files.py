"""Gradle's scripts, catalogs and properties. A script is a program, so only what it spells out is read."""

import bisect
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from polyharness_graph.formats.text import (
    MAX_DEPTH,
    TOO_DEEP,
    Lines,
    UnreadableError,
    array,
    line_of,
    part_of,
    string,
    table,
)
from polyharness_graph.formats.toml import load_toml
from polyharness_graph.model import Scope

MARKER = ".gradle.plugin"
"""How the name of the artifact ends that stands for a plug-in's id."""
KOTLIN = "org.jetbrains.kotlin"

_STRING = r""""(?:[^"\\\n]|\\.|(?!))*+"|'(?:[^'\\\n]|\\.|(?!))*+'"""
_LONG_STRING = r""""{3}[\s\S]*?(?:"{3,}|\Z)|'{3}[\s\S]*?(?:'{3,}|\Z)"""
_STRING_OR_COMMENT = re.compile(rf"{_LONG_STRING}|({_STRING})|//.*|/\*[\s\S]*?(?:\*/|\Z)")
_CONFIGURATION = re.compile(
    r"""\b(\w{0,60}?(?i:implementation|api|compileOnly|runtimeOnly|annotationProcessor)|(?:kapt|ksp)\w*"""
    r"""|(?:test)?(?i:compile|runtime)|classpath|developmentOnly)["']?(?:[ \t]*\(\s*|[ \t]+)"""
)
_DEPENDENCY = re.compile(
    r"""(?P<wrapper>(?:platform|enforcedPlatform|testFixtures|variantOf)\s*\(\s*)?(?:
        ["'](?P<name>[\w.${}-]+:[\w.${}-]+)(?::(?P<version>(?:\$\{[^}\n]*\}|[^"':@\n])*))?[^"'\n]*["']
      | group\s*[:=]\s*["'](?P<group>[^"']+)["']\s*,\s*name\s*[:=]\s*["'](?P<artifact>[^"']+)["']
        (?:\s*,\s*version\s*[:=]\s*(?:["'](?P<keyed_version>[^"']+)|(?P<variable>[\w.]+)))?
      | kotlin\(\s*["'](?P<kotlin>[\w.-]+)["']\s*
        (?:,\s*(?:version\s*=\s*)?(?:["'](?P<kotlin_version>[^"']+)["']|(?P<kotlin_variable>[\w.]+))\s*)?\)
      | (?P<catalog>\w*[lL]ibs)\.find(?P<kind>Library|Bundle)\(\s*["'](?P<alias>[\w.-]+)["']\s*\)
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
_OPENING_TESTS = re.compile(r"""\b(?:[a-z]\w*Test(?:["']\)|\.dependencies|\s+by\s+\w+)?|suites)\s*\{$""")
_ONLY_STEER_VERSIONS = frozenset({"constraints", "components", "modules", "dependencyManagement"})
_NO_CONFIGURATIONS = frozenset({"exclude", "because", "force", "requireCapability", "println"})
_LOCAL = re.compile(r"(?:\w+\s*\(\s*)?(?:projects?|files|fileTree|gradle[A-Z]\w*|localGroovy|embeddedKotlin)\b")
_ADDING = re.compile(r"""\b(?:dependencies|getDependencies\(\))\s*+\.add\(\s*+["'](\w++)["']\s*+,\s*+""")
_REQUEST = re.compile(
    r"""(?:^|(?<=[{;]))[ \t]*+(?:
        (?P<call>id|kotlin)\b[ \t]*+\(?\s*+(?:["'](?P<id>[\w.${}-]++)["'](?![ \t]*\+)[ \t]*+\)?)?
      | alias[ \t(]++(?P<accessor>\w++\.plugins\.[\w.]++)\)?
      | `(?P<quoted>[\w.-]++)`
      | alias\b
    )(?:\s*+\.?version\b[ \t(]*+(?:["'](?P<version>(?:\$\{[^}\n]*+\}|[^"'\n]|(?!))++)["']
        |(?P<variable>[\w.]++(?:\(\))?))?
        (?P<rest>[ \t]*+[+(\[])?)?(?P<unapplied>[ \t)]*+\.?apply[ \t(]++false)?""",
    re.VERBOSE | re.MULTILINE,
)
_APPLYING = re.compile(r"""\bapply[ \t(]++(?:plugin\s*+[:=]\s*+)?["']([\w.-]++)["']""")
_OFFERING = re.compile(r"""\b(id|implementationClass)(?:\s*+=\s*+|\.set\(|[ \t]++)(?:["']([\w.-]++)["']|([\w.]++))""")
_INCLUDING = re.compile(r"""\bincludeBuild[ \t(]++["']([^"'\n]++)["']""")
_PACKAGE = re.compile(r"^package[ \t]++([\w.]++)", re.MULTILINE)
_RENAMING = re.compile(r"""\b(?:findP|p)roject\(\s*["']:([\w.:-]+)["']\s*\)[?!]*\.name\s*=\s*["']([\w.-]+)["']""")
_ASSIGNMENT = re.compile(
    r"""(?<![\w.-])([\w.-]++)["']?\]?(?::[ \t]*String\??(?=[ \t]*(?:=|by\b)))?"""
    r"""(?:[ \t]*+(?:=|:|to\b|by[ \t]+extra\()|(?<=\.set)\(|(?<=["']),|(?=[ \t]))[ \t]*+"""
    r"""["']([^"'\n]*)["'][ \t]*+(?:[,;)\]}][ \t]*+)?$""",
    re.MULTILINE,
)
_OWNER_EDGE = re.compile(
    rf"""\bobject\s+(?P<object>\w++)\s*+\{{"""
    rf"""|(?<![\w.])(?P<map>[\w.]++)[ \t]*+[=:][ \t]*+(?:\[|mapOf\()|{_STRING}|[][{{}}()]"""
)
_ACCESSORS = frozenset(
    {"project", "rootProject", "parent", "ext", "extra", "properties", "providers", "get"}
    | {"property", "findProperty", "getProperty", "gradleProperty"}
)
_FORCING = re.compile(r"\b(?:force|mavenBom|dependency)(?:[ \t]*\(\s*|[ \t]+)|\bforcedModules\s*=\s*\[\s*")
_MANAGING = re.compile(r"\b(?:mavenBom|dependency)(?:[ \t]*\(\s*|[ \t]+)")
_SET_OR_ENTRY = re.compile(
    rf"""\bdependencySet[ \t]*+\((?P<arguments>(?:{_STRING}|\([^()]*+\)|[^()"']){{0,300}}+)\)"""
    r"""|\bentry[ \t(]++["'](?P<entry>[\w.-]++)["']"""
)
_SET_ARGUMENT = re.compile(rf"\b(group|version)\s*+[:=]\s*+(?:({_STRING})|([\w.]++))\s*+(?:,|$)")
_SET_IN_ONE = re.compile(r"""\s*+(["'])([\w.${}-]++):(.+)\1\s*+$""")
_JOINED = re.compile(r"[ \t]*+\+\s*+([\w.]++(?![ \t]*[+(\[]))?")
_VERSION_BLOCK = re.compile(r"\)?[ \t]*+\{\s*+version\s*+\{((?:\$\{[^{}]*+\}|[^{}]|(?!))*+)\}")
_RICH_VERSION = re.compile(r"""\b(?:strictly|require|prefer)[ \t(]+["']([^"'\n]+)""")


@dataclass(frozen=True)
class GradleUse:
    name: str
    """`group:artifact`, or a catalog's accessor such as `libs.okio`."""
    version: str | None
    scope: Scope
    line: int | None
    others: tuple[str, ...] = ()
    """The further versions of a rich one, such as the one that it prefers."""
    is_applied: bool = False
    """It is a plug-in, and the script does more than to give its version."""


@dataclass(frozen=True)
class Offer:
    """A plug-in that a `gradlePlugin` block declares."""

    id: str
    """Or the expression that gives it, as `${name}`."""
    line: int
    implementation: str | None


@dataclass(frozen=True)
class Script:
    uses: list[GradleUse]
    values: dict[str, str]
    """Names that are set to a plain string, `group` and `version` too. An object's or a map's is `Owner.name`."""
    reassigned: set[str]
    """Those of them that are set to several."""
    forced: list[GradleUse]
    """Versions that it forces."""
    computed: list[int]
    """The lines of dependencies that are not spelled out."""
    project_names: dict[str, str]
    """By folder, the projects that a settings script renames."""
    applied: dict[str, int]
    """The plug-ins that it applies from its class path, by id, with their lines."""
    offers: list[Offer]
    plugin_builds: list[str]
    """The folders that a settings script takes plug-ins from."""
    package: str | None


@dataclass(frozen=True)
class Catalog:
    libraries: dict[str, GradleUse]
    bundles: dict[str, list[str]]
    versions: dict[str, str]
    """All by accessor, less the catalog's name. Plug-ins are among the libraries, as their markers."""


Stretch = tuple[tuple[str | None, ...], int, int]
"""The names of the blocks that are open, and the offsets between which no other opens or closes."""


def parse_script(text: str) -> Script:
    code = _STRING_OR_COMMENT.sub(lambda found: found[1] or re.sub(r"[^\n]", " ", found[0]), text)
    lines = Lines(code)
    configurations = {found.end(): found[1] for found in _CONFIGURATION.finditer(code)}
    stretches = list(_stretches(code))
    declarations = dict(_declarations(code, stretches)) | {found.end(): found[1] for found in _ADDING.finditer(code)}
    for_tests = {found.end() for found in _found_in("dependencies", _STATEMENT, code, _of_tests(code, stretches))}
    uses = [
        replace(use, scope="dev") if at in for_tests else use
        for at, name in sorted((configurations | declarations).items())
        for use in _uses(name, code, at, lines)
    ]
    uses += _managed(code, stretches, lines)
    taken = {use.line for use in uses}
    computed = [
        lines.at(at)
        for at, name in declarations.items()
        if _CONFIGURATION.fullmatch(f"{name} ") and lines.at(at) not in taken and not _LOCAL.match(code, at)
    ]
    managing = {found.start() for found in _found_in("pluginManagement", _REQUEST, code, stretches)}
    requesting = [one for one in stretches if one[0] in (("plugins",), ("pluginManagement", "plugins"))]
    for found in _found_in("plugins", _REQUEST, code, requesting):
        if use := _request(found, lines):
            uses.append(replace(use, is_applied=use.is_applied and found.start() not in managing))
        else:
            computed.append(lines.at(found.start()))
    values: dict[str, str] = {}
    reassigned = set()
    edges, owners = _owners(code)
    for found in _ASSIGNMENT.finditer(code):
        before = code[code.rfind("\n", 0, found.start()) + 1 : found.start()]
        is_group_of_tasks = found[1] == "group" and before and "." not in found[2]
        is_of_plugin = re.search(r"\b(id|kotlin|exclude)\b", before)
        owner = owners[bisect.bisect(edges, found.start()) - 1]
        # Two strings side by side set a name only in `set("a", "b")` and in a map that has a name.
        is_a_pair = re.match(r"""["'](,|\s*to\b)""", code[found.end(1) : found.start(2)])
        is_an_argument = is_a_pair and not (owner if "to" in is_a_pair[1] else re.search(r"\bset\(.$", before))
        if lines.at(found.start()) not in taken and not (is_group_of_tasks or is_of_plugin or is_an_argument):
            name = (
                found[1]
                if found[1] == "rootProject.name"
                else variable_name(f"{owner}.{found[1].removesuffix('.set')}")
            )
            if values.setdefault(name, lines.group(found, 2)) != found[2]:
                reassigned.add(name)
    managed = {found.end() for found in _found_in("dependencyManagement", _MANAGING, code, stretches)}
    forcing = (found.end() for found in _FORCING.finditer(code) if found.end() not in managed)
    forced = [use for at in forcing for use in _uses("classpath", code, at, lines)]
    names = {project.replace(":", "/"): name for project, name in _RENAMING.findall(code)}
    applied = {found[1]: lines.at(found.start()) for found in _APPLYING.finditer(code)}
    builds = [found[1] for found in _found_in("pluginManagement", _INCLUDING, code, stretches)]
    package = next((found[1] for found in _PACKAGE.finditer(code)), None)
    offers = list(_offers(code, stretches, lines))
    return Script(uses, values, reassigned, forced, sorted(computed), names, applied, offers, builds, package)


def marker(id: str) -> str:
    return f"{id}:{id}{MARKER}"


def parse_properties(text: str) -> dict[str, str]:
    lines = Lines(text)
    entries = re.finditer(r"^[ \t]*+([\w.-]++)[ \t]*+[=:](.*)", text, re.MULTILINE)
    return {entry[1]: part_of(lines.group(entry, 2), 0) for entry in entries}


def variable_name(expression: str) -> str:
    """`ext.okio`, `rootProject.extra["okio"]` and `property("okio")` all mean `okio`."""
    words = re.findall(r"[\w-]+", re.sub(r"\s+as\??\s+\w+|\.(?:get|toString)\(\)", "", expression))
    while words[1:] and words[0] in _ACCESSORS:
        del words[0]
    return ".".join(words)


def _owners(code: str) -> tuple[list[int], list[str]]:
    """The offsets at which an object or a map begins or ends, and the dotted name of what is open from each on."""
    edges, owners, stack = [0], [""], [""]
    for edge in _OWNER_EDGE.finditer(code):
        if edge[0][-1] in "{[(":
            name = edge["object"] or edge["map"]
            stack.append(f"{stack[-1]}.{name}" if name and len(stack) < MAX_DEPTH else stack[-1])
        elif edge[0] in "}])" and stack[1:]:
            stack.pop()
        if stack[-1] != owners[-1]:
            edges.append(edge.end())
            owners.append(stack[-1])
    return edges, owners


def parse_catalog(text: str) -> Catalog:
    data = load_toml(text)
    libraries = {}
    for alias, entry in table(data, "libraries").items():
        name = string(entry) or string(entry, "module") or f"{entry['group']}:{entry['name']}"
        group, artifact, *version = name.split(":")
        declared = _version_of(entry, data)
        start = len(f"{group}:{artifact}:")
        first, others = _strict(part_of(name, start, start + len(version[0]))) if version else _rich(declared)
        libraries[accessor(alias)] = GradleUse(f"{group}:{artifact}", first, "runtime", line_of(alias), others)
    for alias, entry in table(data, "plugins").items():
        id, _, pinned = entry.partition(":") if string(entry) else (entry["id"], "", "")
        first, others = _strict(part_of(entry, len(id) + 1)) if pinned else _rich(_version_of(entry, data))
        name = id if ":" in id else marker(id)  # Some give the artifact itself, for a script's class path.
        libraries[f"plugins.{accessor(alias)}"] = GradleUse(name, first, "build", line_of(alias), others)
    bundles = {accessor(name): list(map(accessor, array(data, "bundles", name))) for name in table(data, "bundles")}
    versions = {accessor(name): first for name, one in table(data, "versions").items() if (first := _rich(one)[0])}
    return Catalog(libraries, bundles, versions)


def parse_lockfile(text: str) -> dict[str, list[str]]:
    versions: dict[str, list[str]] = {}
    for name, version in re.findall(r"^([\w.-]+:[\w.-]+):([^=\s]+)", text, re.MULTILINE):
        versions.setdefault(name, []).append(version)
    return versions


def accessor(alias: str) -> str:
    return re.sub(r"[-_]", ".", alias)


def _version_of(entry: object, catalog: object) -> object:
    if reference := string(entry, "version", "ref"):
        return table(catalog, "versions").get(reference)
    return entry.get("version") if isinstance(entry, dict) else None


def _rich(version: object) -> tuple[str | None, tuple[str, ...]]:
    """The version that decides, and the others."""
    found = [one for key in ("strictly", "require", "prefer") if (one := string(version, key))]
    return (found[0], tuple(found[1:])) if found else _strict(string(version))


def _strict(version: str | None) -> tuple[str | None, tuple[str, ...]]:
    """`1.2!!` is strict, and `[1,2)!!1.5` also prefers one."""
    if not version or "!!" not in version:
        return version, ()
    mark = version.index("!!")
    return part_of(version, 0, mark), tuple(filter(None, [part_of(version, mark + 2)]))


def _stretches(code: str) -> Iterator[Stretch]:
    blocks: tuple[str | None, ...] = ()
    start = 0
    for edge in _BLOCK_EDGE.finditer(code):
        if edge[0][-1] not in "{}":
            continue
        yield blocks, start, edge.start()
        blocks = blocks[:-1] if edge[0] == "}" else (*blocks, edge["name"])
        start = edge.end()
        if len(blocks) > MAX_DEPTH:
            raise UnreadableError(TOO_DEEP, code.count("\n", 0, start) + 1)


def _of_tests(code: str, stretches: list[Stretch]) -> list[Stretch]:
    """In a test suite or a source set such as `jvmTest`, a configuration's name does not say that it is for tests."""
    found, are_tests = [], [False]
    for stretch in stretches:
        blocks, start, _ = stretch
        if len(blocks) >= len(are_tests):
            are_tests.append(are_tests[-1] or bool(_OPENING_TESTS.search(code, max(start - 100, 0), start)))
        del are_tests[len(blocks) + 1 :]
        found += [stretch] * are_tests[-1]
    return found


def _found_in(block: str, pattern: re.Pattern[str], code: str, stretches: list[Stretch]) -> Iterator[re.Match[str]]:
    return (
        found for blocks, start, end in stretches if block in blocks for found in pattern.finditer(code, start, end)
    )


def _declarations(code: str, stretches: list[Stretch]) -> Iterator[tuple[int, str]]:
    """In a `dependencies` block any call names a configuration, the project's own too. With its argument's offset."""
    declaring = [one for one in stretches if _ONLY_STEER_VERSIONS.isdisjoint(one[0])]
    for found in _found_in("dependencies", _STATEMENT, code, declaring):
        if found["configuration"] not in _NO_CONFIGURATIONS:
            yield found.end(), found["added"] or found["configuration"]


def _uses(configuration: str, code: str, end: int, lines: Lines) -> Iterator[GradleUse]:
    """Groovy lets one call list several."""
    while found := _DEPENDENCY.match(code, end):
        name, variable = _name_in(found), found["variable"] or found["kotlin_variable"]
        written: str | None = next(
            (lines.group(found, key) for key in ("version", "keyed_version", "kotlin_version") if found[key]), None
        )
        if (joined := _JOINED.match(code, found.end())) and not found["accessor"]:
            # Only a plain name that makes up the whole version can be followed.
            is_plain = joined[1] and not written and code[found.end() - 2] == ":"
            written = f"${{{joined[1] if is_plain else '...'}}}"
        version, others = _strict(written or (variable and f"${{{variable}}}"))
        if block := _VERSION_BLOCK.match(code, found.end()):
            rich = [lines.group(one, 1) for one in _RICH_VERSION.finditer(code, *block.span(1))]
            version, others = version or next(iter(rich), None), (*others, *rich[0 if version else 1 :])
        scope = _scope(f"{configuration} {found['wrapper']}".lower())
        yield GradleUse(name, version, scope, lines.at(found.start()), others)
        if not found["more"]:
            return
        end = found.end()


def _managed(code: str, stretches: list[Stretch], lines: Lines) -> Iterator[GradleUse]:
    """What Spring's `dependencyManagement` gives a version. The scope is `dev`, since that installs nothing."""
    for found in _found_in("dependencyManagement", _MANAGING, code, stretches):
        yield from (replace(use, scope="dev") for use in _uses("", code, found.end(), lines))
    group, version = None, None
    for found in _found_in("dependencyManagement", _SET_OR_ENTRY, code, stretches):
        if not found["entry"]:
            group, version = _of_set(lines.group(found, "arguments"))
        elif group:
            yield GradleUse(f"{group}:{found['entry']}", version, "dev", lines.at(found.start()))


def _of_set(arguments: str) -> tuple[str | None, str]:
    """The group and the version that the entries of a `dependencySet` share."""
    if found := _SET_IN_ONE.match(arguments):
        return found[2], part_of(arguments, *found.span(3))
    given = {
        one[1]: part_of(arguments, one.start(2) + 1, one.end(2) - 1) if one[2] else f"${{{one[3]}}}"
        for one in _SET_ARGUMENT.finditer(arguments)
    }
    return given.get("group"), given.get("version", "${...}")


def _name_in(found: re.Match[str]) -> str:
    if found["kotlin"]:
        return f"{KOTLIN}:kotlin-{found['kotlin']}"
    if found["alias"]:
        return f"{found['catalog']}.{'bundles.' * (found['kind'] == 'Bundle')}{accessor(found['alias'])}"
    return found["name"] or found["accessor"] or f"{found['group']}:{found['artifact']}"


def _request(found: re.Match[str], lines: Lines) -> GradleUse | None:
    """An entry of a `plugins` block, unless its id is computed."""
    id = found["quoted"] or (found["id"] and f"{KOTLIN}." * (found["call"] == "kotlin") + found["id"])
    if not id and not found["accessor"]:
        return None
    version = lines.group(found, "version") if found["version"] else found["variable"] and f"${{{found['variable']}}}"
    use = GradleUse(found["accessor"] or marker(id), version, "build", lines.at(found.start()))
    return replace(use, version="${...}" if found["rest"] else version, is_applied=not found["unapplied"])


def _offers(code: str, stretches: list[Stretch], lines: Lines) -> Iterator[Offer]:
    for stretch in stretches:
        said = {found[1]: found for found in _found_in("gradlePlugin", _OFFERING, code, [stretch])}
        if id := said.get("id"):
            implementation = said["implementationClass"][2] if "implementationClass" in said else None
            yield Offer(id[2] or f"${{{id[3]}}}", lines.at(id.start()), implementation)


def _scope(configuration: str) -> Scope:
    if re.search("test|development", configuration.partition(" ")[0]):
        return "dev"
    return "build" if re.search("compileonly|processor|kapt|ksp|classpath|platform", configuration) else "runtime"
