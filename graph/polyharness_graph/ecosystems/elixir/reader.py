"""mix.exs and mix.lock."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from polyharness_graph.claims import Claim, Place, as_facts
from polyharness_graph.files import LOCKFILE_BYTES, Files, folder_from_root
from polyharness_graph.formats.source import PROGRAM_BYTES, Syntax, load_source
from polyharness_graph.formats.text import Located, UnreadableError, line_of
from polyharness_graph.model import Consumes, Fact, Lockfile, Produces, Scope

ECOSYSTEM = "hex"

Options = dict[str, str | None]
_LOCKED = re.compile(r'\s*(?:%\{)?\s*"?\w+"?\s*(?::|=>)\s*\{:(?:hex,\s*:"?(?P<name>\w+)"?,\s*"(?P<version>[^"]+)"|\w+)')
_SOURCES = {"git", "github", "path", "in_umbrella"}
_RANGE = re.compile(r"\s*(~>|[<>]=?|[=!]=)?\s*\d+\.\d")


@dataclass(frozen=True)
class MixUse:
    name: str
    line: int
    range: str | None
    options: Options


@dataclass
class MixProject:
    name: str | None = None
    version: str | None = None
    is_published: bool = False
    uses: list[MixUse] = field(default_factory=list)
    fault: int | None = None


def read(files: Files) -> Iterator[Fact]:
    return as_facts(claims(files))


def claims(files: Files) -> Iterator[Claim | Fact]:
    for path in files.named("mix.lock"):
        if versions := files.parse(path, parse_lockfile, limit=LOCKFILE_BYTES):
            yield Lockfile(files.repo, path, ECOSYSTEM, versions)
    for path in files.named("mix.exs"):
        project = files.parse(path, parse_project, limit=PROGRAM_BYTES) or MixProject()
        if project.fault:
            files.report(path, project.fault, "not valid Elixir")
        if name := project.name:
            yield Produces(
                files.repo, path, line_of(name), ECOSYSTEM, str(name), project.version, not project.is_published
            )
        yield from (_claim(files, path, use) for use in project.uses)


def parse_lockfile(text: str) -> dict[str, list[str]]:
    versions = {}
    for number, line in enumerate(text.split("\n"), start=1):
        if not (found := _LOCKED.match(line)) and line.strip() not in ("", "%{", "}", "%{}"):
            raise UnreadableError("not an entry of a mix.lock", number)
        if found and found["name"]:
            versions[found["name"]] = [found["version"]]
    return versions


def parse_project(text: str) -> MixProject:
    root, attributes = load_source(text, "elixir"), dict[str, str]()
    for call in (one.children[0] for one in root.all("unary_operator") if one.text.startswith("@") and one.children):
        arguments = call.child("arguments")
        if arguments and arguments.children and (value := _value(arguments.children[0], attributes)) is not None:
            attributes[f"@{call.children[0].text}"] = value
    for name, body in ((one.child("arguments"), one.child("do_block")) for one in root.all("call")):
        if name and body and len(body.children) == 1 and (value := _value(body.children[0], attributes)) is not None:
            attributes[f"{name.text.removesuffix('()')}()"] = value
    keys = _options(root, attributes)
    package = next((one for one in root.all("call") if re.match(r"defp? +package\b", one.text)), None)
    own_name = (_options(package, attributes).get("name") if package else None) or keys.get("app")
    uses = [use for one in root.all("tuple") if (use := _use(one, attributes))]
    return MixProject(own_name, keys.get("version") and str(keys["version"]), "package" in keys, uses, root.fault())


def _use(entry: Syntax, attributes: Mapping[str, str]) -> MixUse | None:
    """A dependency is known by its shape, since it can stand in a function of any name."""
    if len(entry.children) not in (2, 3) or entry.children[0].kind != "atom":
        return None
    name, second = entry.children[0].text.removeprefix(":"), entry.children[1]
    options = _options(entry, attributes)
    if second.kind in ("keywords", "list"):
        return MixUse(name, entry.line, "", options) if _SOURCES & options.keys() else None
    range = _value(second, attributes)
    is_computed = range is None and re.search(r"(?i)version|~>|req", second.text) and name not in ("ok", "error")
    return MixUse(name, entry.line, range, options) if is_computed or _RANGE.match(range or "") else None


def _options(node: Syntax, attributes: Mapping[str, str]) -> Options:
    """The first value of each keyword in it."""
    pairs = [pair.children for pair in node.all("pair") if len(pair.children) == 2]
    return {key.text.strip(": \n"): _value(value, attributes) for key, value in reversed(pairs)}


def _value(node: Syntax, attributes: Mapping[str, str]) -> str | None:
    if node.kind in ("atom", "boolean", "list", "sigil"):
        return Located.at(node.text.removeprefix(":"), node.line)
    if node.kind == "interpolation" and node.children:
        return _value(node.children[0], attributes)
    if node.text.startswith("System.get_env(") and (arguments := node.child("arguments")):
        return _value(arguments.children[1], attributes) if arguments.children[1:] else None
    if node.kind != "string":
        return node.text if node.kind == "quoted_content" else attributes.get(node.text)
    pieces = [_value(part, attributes) for part in node.children]
    return None if None in pieces else pieces[0] if len(pieces) == 1 else "".join(filter(None, pieces))[:1000]


def _claim(files: Files, path: str, use: MixUse) -> Claim:
    options, name = use.options, str(use.options.get("hex") or use.name)
    lockfile = next(files.above(path, "mix.lock"), None)
    versions = (files.parse(lockfile, parse_lockfile, limit=LOCKFILE_BYTES) if lockfile else None) or {}
    if use.range is None:
        files.report(path, use.line, f"the version of {name} is computed, and Elixir is never run")
    row = Consumes(files.repo, path, use.line, ECOSYSTEM, name, use.range and str(use.range), _scope(options))
    if "path" in options or "in_umbrella" in options:
        return Claim(
            replace(row, origin="path", location=folder_from_root(path, options.get("path") or f"../{name}")), None
        )
    if "git" in options or "github" in options:
        address = f"https://github.com/{options['github']}" if "github" in options else options["git"]
        revision = options.get("tag") or options.get("ref") or options.get("branch")
        return Claim(replace(row, origin="git", location=address and str(address)), Place.of(path, revision))
    return Claim(replace(row, locked=tuple(versions.get(name, ()))), Place.of(path, use.range))


def _scope(options: Options) -> Scope:
    if "only" in options and "prod" not in (options["only"] or ""):
        return "dev"
    return "optional" if options.get("optional") == "true" else "runtime"
