"""go.mod and go.work. A module's requirements are its lock: Go builds with exactly those versions."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from polyharness_graph.claims import Claim, Place, as_facts
from polyharness_graph.files import Files, folder_from_root
from polyharness_graph.formats.text import Located, UnreadableError, line_of
from polyharness_graph.model import Consumes, Fact, Produces

ECOSYSTEM = "go"

_WORD = re.compile(r'//.*|"[^"]*"|`[^`]*`|=>|[()]|(?:(?!//|=>)[^\s()])+')
_UNUSED_VERBS = {"go", "toolchain", "godebug", "exclude", "retract", "tool", "ignore"}


@dataclass
class GoFile:
    module: str | None = None
    requires: list[tuple[str, str, bool]] = field(default_factory=list)
    """Each module and version, and whether it is direct."""
    replaces: dict[tuple[str, ...], list[str]] = field(default_factory=dict)
    excludes: dict[str, list[str]] = field(default_factory=dict)
    uses: list[str] = field(default_factory=list)
    faults: list[tuple[int, str]] = field(default_factory=list)


def read(files: Files) -> Iterator[Fact]:
    return as_facts(claims(files))


def claims(files: Files) -> Iterator[Claim | Fact]:
    modules = {path: found for path in files.named("go.mod") if (found := _parse(files, path))}
    for path, module in modules.items():
        if not module.module:
            if module.requires:
                files.report(path, 1, "has no module line")
        else:
            yield Produces(files.repo, path, line_of(module.module), ECOSYSTEM, module.module)
        replacing = [*_workspace(files, path, modules), (path, module)]
        for name, version, is_direct in module.requires:
            row = Consumes(files.repo, path, line_of(name), ECOSYSTEM, name, version, "runtime", is_direct, (version,))
            yield from _replaced(Claim(row, Place.of(path, version)), replacing)
            for excluded in module.excludes.get(name, ()):
                yield Claim(replace(row, range=excluded), Place.of(path, excluded), "forbids")


def parse_go_file(text: str) -> GoFile:
    parsed = GoFile()
    block: Located | None = None
    start = 0
    for number, line in enumerate(text.split("\n"), start=1):
        tokens = list(_WORD.finditer(line))
        comment = tokens.pop()[0] if tokens and tokens[-1][0].startswith("//") else ""
        words = [Located.at(one[0].strip('"`'), number, start + one.start() + (one[0][0] in '"`')) for one in tokens]
        start += len(line) + 1
        if words[-1:] == ["("]:
            block = words[0]
        elif words == [")"]:
            block = None
        elif words and words[1:] != ["(", ")"]:
            _add(parsed, [block, *words] if block else words, comment)
    if block:
        raise UnreadableError(f"its {block} block is never closed", block.line)
    return parsed


def _add(parsed: GoFile, words: list[Located], comment: str) -> None:
    match words:
        case ["module", name]:
            parsed.module = name
        case ["require", name, version]:
            parsed.requires.append((name, version, not re.match(r"//\s*indirect\s*(;|$)", comment)))
        case ["replace", *rest] if "=>" in rest[1:-1]:
            arrow = [str(word) for word in rest].index("=>")
            parsed.replaces[tuple(rest[:arrow])] = list(rest[arrow + 1 :])
        case ["exclude", name, version]:
            parsed.excludes.setdefault(name, []).append(version)
        case ["use", folder]:
            parsed.uses.append(folder)
        case [verb, *_] if verb not in _UNUSED_VERBS:
            parsed.faults.append((words[-1].line, f"not a valid directive: {' '.join(words)[:80]}"))


def _parse(files: Files, path: str) -> GoFile | None:
    parsed = files.parse(path, parse_go_file)
    for line, reason in parsed.faults if parsed else ():
        files.report(path, line, reason)
    return parsed


def _workspace(files: Files, manifest: str, modules: dict[str, GoFile]) -> Iterator[tuple[str, GoFile]]:
    """The go.work that uses this module. Using a module is the same as replacing it with its folder."""
    path = next(files.above(manifest, "go.work"), None)
    if not path or not (work := _parse(files, path)):
        return
    folders = {files.beside(path, posixpath.join(folder, "go.mod")): folder for folder in work.uses}
    if manifest in folders:
        used: dict[tuple[str, ...], list[str]] = {
            (module.module,): [folders[other]]
            for other, module in modules.items()
            if other in folders and module.module
        }
        yield path, GoFile(replaces=work.replaces | used)


def _replaced(claim: Claim, replacing: list[tuple[str, GoFile]]) -> list[Claim]:
    row = claim.row
    for path, parsed in replacing:
        match parsed.replaces.get((row.package, row.range or "")) or parsed.replaces.get((row.package,)):
            case [folder]:
                return [Claim(replace(row, locked=(), origin="path", location=folder_from_root(path, folder)), None)]
            case [module, version] if module == row.package:
                claim = replace(claim, row=replace(row, locked=(version,)))
                return [claim, *_limits(claim, replacing)]
            case [fork, version]:
                return [
                    Claim(replace(row, locked=(), origin="git", location=f"https://{fork}"), None),
                    Claim(replace(row, package=fork, range=version, locked=(version,), direct=False), None),
                ]
    return [claim]


def _limits(claim: Claim, replacing: list[tuple[str, GoFile]]) -> Iterator[Claim]:
    """A replacement of one version ends when the requirement moves on. One of every version does not."""
    for path, parsed in replacing:
        match parsed.replaces.get((claim.row.package,)):
            case [module, version] if module == claim.row.package:
                yield claim.limit(version, Place.of(path, version))
