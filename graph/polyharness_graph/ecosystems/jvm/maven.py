"""Maven's effective model. Parents and BOMs can live in other repos, so this is a linker."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from polyharness_graph.board import Board, Note, Steps
from polyharness_graph.claims import Claim, Place
from polyharness_graph.ecosystems.jvm.pom import (
    PLUGIN,
    Coordinates,
    Pom,
    Sidelines,
    parse_maven_config,
    parse_pom,
    parse_sidelines,
)
from polyharness_graph.files import Files, folder_from_root
from polyharness_graph.model import Consumes, Fact, Problem, Produces, Scope

ECOSYSTEM = "maven"

_PROPERTY = re.compile(r"\$\{([^${}]+)\}")
_OWN_VERSION = re.compile(r"(?:project\.|pom\.)(?:parent\.)?version")
_LONGEST_VALUE = 1000
_LONGEST_CHAIN = 30

Managed = dict[tuple[str, str], Coordinates]


def collect(files: Files) -> dict[str, Pom]:
    poms = {path: pom for path in files.named("pom.xml") if (pom := files.parse(path, parse_pom))}
    configs = {path: config for path in poms if (config := next(files.above(path, ".mvn/maven.config"), None))}
    used = _properties_in_use(poms.values()) if configs else set()
    for path, config in configs.items():
        # The others are settings of the build, which may be secret.
        given = {key: value for key, value in (files.parse(config, parse_maven_config) or {}).items() if key in used}
        poms[path] = replace(poms[path], properties=poms[path].properties | given)
    return poms


def claims(files: Files) -> Iterator[Claim | Fact]:
    """From this repo alone: a version that another repo's POM sets has no place here."""
    poms = collect(files)
    # An inherited text is the very object that its file was parsed into. Files with the same bytes share theirs.
    homes: dict[int, list[str]] = {}
    for path, pom in poms.items():
        for text in _texts(pom):
            homes.setdefault(id(text), []).append(path)
    for config in {config for path in poms for config in files.above(path, ".mvn/maven.config")}:
        homes |= {id(text): [config] for text in (files.parse(config, parse_maven_config) or {}).values()}
    sidelines = {path: files.parse(path, parse_sidelines) or Sidelines([], []) for path in poms}
    for project in _Reactor(files.repo, poms).own:
        yield project.product()
        yield from project.claims(homes, sidelines)


def _texts(pom: Pom) -> Iterator[str | None]:
    yield from (entry.version for entry in _all_entries(pom))
    yield from pom.properties.values()


def _all_entries(pom: Pom) -> list[Coordinates]:
    return [*filter(None, [pom.parent]), *pom.dependencies, *pom.managed, *pom.plugins, *pom.in_profiles]


def _properties_in_use(poms: Iterable[Pom]) -> set[str]:
    return {name for pom in poms for text in (pom.own.version, *_texts(pom)) for name in _PROPERTY.findall(text or "")}


def _notes(repo: str, poms: dict[str, Pom], _: Board) -> Iterator[Note]:
    return ((("pom", pom.own.name), (repo, path, pom)) for path, pom in poms.items())


STEPS: Steps = (_notes,)


def link(repo: str, poms: dict[str, Pom], board: Board) -> Iterator[Fact]:
    # The modules of a repo share their parents and BOMs, so each cause is reported once, where it first matters.
    problems: dict[str, Problem] = {}
    for project in _Reactor(repo, poms, board).own:
        for fact in project.facts():
            if isinstance(fact, Problem):
                problems.setdefault(fact.reason, fact)
            else:
                yield fact
    yield from problems.values()


class _Filled(str):
    """A version in which properties were filled in. It remembers how, so that a bump can find the one that decides."""

    written: str
    properties: Mapping[str, str]

    @classmethod
    def of(cls, value: str, written: str, properties: Mapping[str, str]) -> Self:
        filled = cls(value)
        filled.written, filled.properties = written, properties
        return filled


def _traced(version: str | None) -> tuple[str | None, list[str]]:
    """The one text behind a version, and the properties that lead to it."""
    if not isinstance(version, _Filled):
        return version, []
    text, names = version.written, list[str]()
    while found := _PROPERTY.findall(text):
        if found[1:] or found[0] in names or found[0] not in version.properties or _OWN_VERSION.fullmatch(found[0]):
            return None, names
        names.append(found[0])
        text = version.properties[found[0]]
    return text, names


class _Reactor:
    """One repo's projects, and those on the board that they lead to."""

    def __init__(self, repo: str, poms: Mapping[str, Pom], board: Board | None = None) -> None:
        self._repo = repo
        self._board = board
        self._projects = {(repo, path): _Project(self, repo, path, pom) for path, pom in poms.items()}
        self.own = list(self._projects.values())
        self.own_by_name: dict[str, list[_Project]] = {}
        for project in self.own:
            self.own_by_name.setdefault(project.pom.own.name, []).append(project)

    @cached_property
    def in_use(self) -> set[str]:
        """Each name that one of its own projects depends on, builds with or inherits from."""
        return {entry.name for one in self.own for entry, _ in one.entries}

    def named(self, name: str, repo: str) -> list["_Project"]:
        """Those in `repo` if it has any, and otherwise all."""
        if repo == self._repo and name in self.own_by_name:
            return self.own_by_name[name]
        posted = self._board.read("pom", name) if self._board else ()
        found = [self._projects.setdefault((home, path), _Project(self, home, path, pom)) for home, path, pom in posted]
        return [one for one in found if one.repo == repo] or found

    def find(self, wanted: Coordinates, repo: str) -> "_Project | None":
        found = self.named(wanted.name, repo)
        return min(found, key=lambda one: one.pom.own.version != wanted.version, default=None)

    def find_bom(self, wanted: Coordinates, repo: str) -> "_Project | None":
        """Many repos import one BOM of a thousand entries, so it is worked out once for them all."""
        found = self.find(wanted, repo)
        if found and self._board and self.own and found.repo != self._repo:
            return self._board.derived(_worked_out, wanted.name, found.repo, found.path)
        return found


def _worked_out(board: Board, name: str, repo: str, path: str) -> "_Project":
    bom = next(one for one in _Reactor("", {}, board).named(name, repo) if one.path == path)
    bom.managed()
    return bom


@dataclass(eq=False)
class _Project:
    reactor: _Reactor
    repo: str
    path: str
    pom: Pom
    _managed: Managed | None = None
    _missing: set[str] = field(default_factory=set)
    _mismatched: set[str] = field(default_factory=set)
    """The parents and BOMs that are not indexed, and those that are, but at another version."""

    def product(self) -> Produces:
        own = self._filled(self.pom.own)
        return Produces(self.repo, self.path, own.line, ECOSYSTEM, own.name, own.version and str(own.version))

    def facts(self) -> Iterator[Fact]:
        yield self.product()
        yield from (self._row(entry, scope) for entry, scope in (*self.entries, *self._only_managed()))
        yield from self._problems([self._row(entry, _scope(entry)) for entry in self._needed])

    @cached_property
    def entries(self) -> list[tuple[Coordinates, Scope]]:
        """All that it uses, each with its managed version."""
        imports = [entry for entry in self.pom.managed if entry.scope == "import"]
        plugins = [one for one in map(self._with_management, map(self._filled, self.pom.plugins)) if one.version]
        in_profiles = map(self._with_management, map(self._filled, self.pom.in_profiles))
        return [
            *((self._filled(entry), "build") for entry in filter(None, (self.pom.parent, *imports, *plugins))),
            *((entry, _scope(entry)) for entry in self._needed),
            *((entry, "dev" if entry.scope == "test" else "optional") for entry in in_profiles),
        ]

    @cached_property
    def _needed(self) -> list[Coordinates]:
        return list(map(self._with_management, self._dependencies()))

    def _only_managed(self) -> Iterator[tuple[Coordinates, Scope]]:
        """What it manages for other repos, as a BOM does. The scope is `dev`, since it installs none of that itself."""
        is_inherited_here = self.pom.own.name in self.reactor.in_use
        for entry in map(self._filled, self.pom.managed):
            is_own = entry.name in self.reactor.own_by_name
            is_used = entry.name in self.reactor.in_use or (entry.variant == PLUGIN and is_inherited_here)
            if entry.version and not is_own and not is_used:
                yield entry, "dev"

    def claims(self, homes: Mapping[int, list[str]], sidelines: Mapping[str, Sidelines]) -> Iterator[Claim]:
        asked = [*self.entries, *self._only_managed()]
        others = [*self.pom.managed, *sidelines[self.path].entries]
        limiting: list[tuple[Coordinates, Scope]] = [(self._filled(one), "build") for one in others if one.version]
        for number, (entry, scope) in enumerate([*asked, *limiting]):
            text, names = _traced(entry.version)
            paths = homes.get(id(text), [self.path])
            place = Place.of(next((one.path for one in self._lineage if one.path in paths), paths[0]), text)
            claim = Claim(self._row(entry, scope), place, "asks" if number < len(asked) else "limits")
            yield claim
            for project in self._lineage:
                for profile in sidelines[project.path].properties:
                    for value in (profile[name] for name in names if "${" not in profile.get(name, "${")):
                        range = (claim.row.range or "").replace(text, value) if text else value
                        yield claim.limit(range or value, Place.of(project.path, value))

    @cached_property
    def _lineage(self) -> list["_Project"]:
        """Itself, then its parents as far as they are indexed."""
        lineage = [self]
        while len(lineage) < _LONGEST_CHAIN and (parent := lineage[-1]._parent()) and parent not in lineage:
            lineage.append(parent)
        return lineage

    def _parent(self) -> "_Project | None":
        if not self.pom.parent:
            return None
        place = folder_from_root(self.path, self.pom.parent_path)
        near = {one.path: one for one in self.reactor.named(self.pom.parent.name, self.repo) if one.repo == self.repo}
        for path in (place, f"{place}/pom.xml".removeprefix("./")):
            if path in near:
                return near[path]
        return self.reactor.find(self.pom.parent, self.repo)

    @cached_property
    def _properties(self) -> dict[str, str]:
        properties = {
            key: value for project in reversed(self._lineage) for key, value in project.pom.properties.items()
        }
        for prefix, entry in (("", self.pom.own), ("parent.", self.pom.parent)):
            if entry:
                group, _, artifact = entry.name.partition(":")
                for key, value in {"groupId": group, "artifactId": artifact, "version": entry.version or ""}.items():
                    properties |= {f"project.{prefix}{key}": value, f"pom.{prefix}{key}": value}
                    properties.setdefault(prefix + key, value)
        return properties

    def _fill(self, text: str | None) -> str | None:
        for _ in range(_LONGEST_CHAIN):
            if not text or "${" not in text or len(text) > _LONGEST_VALUE:
                break
            text = _PROPERTY.sub(lambda found: self._properties.get(found[1], found[0])[:_LONGEST_VALUE], text)
        return text

    def _filled(self, entry: Coordinates) -> Coordinates:
        if "${" not in f"{entry.name}{entry.version}{entry.scope}":
            return entry
        name, version = self._fill(entry.name) or "", entry.version
        if version and "${" in version and not isinstance(version, _Filled):
            version = _Filled.of(self._fill(version) or "", version, self._properties)
        return replace(entry, name=name, version=version, scope=self._fill(entry.scope))

    def _dependencies(self) -> list[Coordinates]:
        """Its own and the inherited ones, which are placed on the line that names the parent."""
        found: Managed = {}
        for project in self._lineage:
            for entry in map(self._filled, project.pom.dependencies):
                line = self.pom.parent.line if project is not self and self.pom.parent else entry.line
                found.setdefault((entry.name, entry.variant), replace(entry, line=line))
        return list(found.values())

    def managed(self, depth: int = 0) -> Managed:
        """Declared versions win over imported ones, and nearer ones over farther."""
        if self._managed is None:
            self._managed = {}  # Set first, so that BOMs that import each other come to an end.
            entries = [self._filled(entry) for project in self._lineage for entry in project.pom.managed]
            for entry in reversed([entry for entry in entries if entry.scope == "import"]):
                bom = self.reactor.find_bom(entry, self.repo)
                if bom and depth < _LONGEST_CHAIN:
                    self._managed |= {key: one for key, one in bom.managed(depth + 1).items() if key[1] != PLUGIN}
                self._doubt(entry, bom)
            self._managed |= {(entry.name, entry.variant): entry for entry in reversed(entries)}
            for child, parent in zip(self._lineage, [*self._lineage[1:], None], strict=True):
                if child.pom.parent:
                    self._doubt(child._filled(child.pom.parent), parent)
        return self._managed

    def _doubt(self, wanted: Coordinates, found: "_Project | None") -> None:
        if not found:
            self._missing.add(wanted.name)
            return
        self._missing |= found._missing
        if (version := found._filled(found.pom.own).version) != wanted.version:
            self._mismatched.add(f"{wanted.name} is indexed at {version}, not {wanted.version}")

    def _with_management(self, entry: Coordinates) -> Coordinates:
        managed = self.managed().get((entry.name, entry.variant), entry)
        return replace(entry, version=entry.version or managed.version, scope=entry.scope or managed.scope)

    def _row(self, entry: Coordinates, scope: Scope) -> Consumes:
        version = None if not entry.version or "${" in entry.version else str(entry.version)
        return Consumes(self.repo, self.path, entry.line, ECOSYSTEM, entry.name, version, scope)

    def _problems(self, rows: list[Consumes]) -> Iterator[Problem]:
        if unknown := next((row for row in rows if row.range is None), None):
            missing = ", ".join(sorted(name.partition(":")[2] for name in self._missing))
            reason = f"some versions are left to POMs that are not indexed: {missing}"
            reason = reason if missing else f"nothing sets the version of {unknown.package}"
            yield Problem(self.repo, self.path, unknown.line, reason, ECOSYSTEM, "note")
        written = {(entry.name, entry.version) for entry in self.pom.dependencies}
        if borrowed := next((row for row in rows if (row.package, row.range) not in written), None):
            for mismatch in sorted(self._mismatched):
                yield Problem(
                    self.repo, self.path, borrowed.line, f"{mismatch}, so versions may differ", ECOSYSTEM, "note"
                )


def _scope(entry: Coordinates) -> Scope:
    if entry.scope == "test":
        return "dev"
    if entry.optional == "true":
        return "optional"
    return "build" if entry.scope in ("provided", "system") else "runtime"
