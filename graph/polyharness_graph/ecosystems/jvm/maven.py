"""Maven's effective model. Parents and BOMs can live in other repos, so this is a linker."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from polyharness_graph.ecosystems.jvm.pom import Coordinates, Pom, parse_pom
from polyharness_graph.files import Files, folder_from_root
from polyharness_graph.model import Consumes, Fact, Problem, Produces, Scope

ECOSYSTEM = "maven"

_PROPERTY = re.compile(r"\$\{([^${}]+)\}")
_LONGEST_VALUE = 1000
_LONGEST_CHAIN = 30

Managed = dict[tuple[str, str], Coordinates]


def collect(files: Files) -> dict[str, Pom]:
    return {path: pom for path in files.named("pom.xml") if (pom := files.parse(path, parse_pom))}


def link(collected: Mapping[str, dict[str, Pom]]) -> Iterator[Fact]:
    reactor = _Reactor()
    for repo, poms in collected.items():
        for path, pom in poms.items():
            project = reactor.by_path[repo, path] = _Project(reactor, repo, path, pom)
            reactor.by_name.setdefault(pom.own.name, []).append(project)
    # The modules of a repo share their parents and BOMs, so each cause is reported once, where it first matters.
    problems: dict[tuple[str, str], Problem] = {}
    for project in reactor.by_path.values():
        for fact in project.facts():
            if isinstance(fact, Problem):
                problems.setdefault((fact.repo, fact.reason), fact)
            else:
                yield fact
    yield from problems.values()


@dataclass
class _Reactor:
    by_path: dict[tuple[str, str], "_Project"] = field(default_factory=dict)
    by_name: dict[str, list["_Project"]] = field(default_factory=dict)

    def find(self, wanted: Coordinates, repo: str) -> "_Project | None":
        return min(
            self.by_name.get(wanted.name, ()),
            key=lambda found: (found.repo != repo, found.pom.own.version != wanted.version),
            default=None,
        )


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

    def facts(self) -> Iterator[Fact]:
        own = self._filled(self.pom.own)
        yield Produces(self.repo, self.path, own.line, ECOSYSTEM, own.name, own.version)
        imports = [entry for entry in self.pom.managed if entry.scope == "import"]
        for entry in filter(None, (self.pom.parent, *imports, *self.pom.plugins)):
            yield self._row(self._filled(entry), "build")
        rows = [self._row(entry, _scope(entry)) for entry in map(self._with_management, self._dependencies())]
        yield from rows
        for entry in map(self._with_management, map(self._filled, self.pom.in_profiles)):
            yield self._row(entry, "dev" if entry.scope == "test" else "optional")
        yield from self._problems(rows)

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
        for path in (place, f"{place}/pom.xml".removeprefix("./")):
            if (near := self.reactor.by_path.get((self.repo, path))) and near.pom.own.name == self.pom.parent.name:
                return near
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
        name, version = self._fill(entry.name) or "", self._fill(entry.version)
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
                bom = self.reactor.find(entry, self.repo)
                if bom and depth < _LONGEST_CHAIN:
                    self._managed |= bom.managed(depth + 1)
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
        version = None if "${" in (entry.version or "") else entry.version
        return Consumes(self.repo, self.path, entry.line, ECOSYSTEM, entry.name, version, scope)

    def _problems(self, rows: list[Consumes]) -> Iterator[Problem]:
        if unknown := next((row for row in rows if row.range is None), None):
            missing = ", ".join(sorted(name.partition(":")[2] for name in self._missing))
            reason = f"some versions are left to POMs that are not indexed: {missing}"
            reason = reason if missing else f"nothing sets the version of {unknown.package}"
            yield Problem(self.repo, self.path, unknown.line, reason, ECOSYSTEM)
        written = {(entry.name, entry.version) for entry in self.pom.dependencies}
        if borrowed := next((row for row in rows if (row.package, row.range) not in written), None):
            for mismatch in sorted(self._mismatched):
                yield Problem(self.repo, self.path, borrowed.line, f"{mismatch}, so versions may differ", ECOSYSTEM)


def _scope(entry: Coordinates) -> Scope:
    if entry.scope == "test":
        return "dev"
    if entry.optional == "true":
        return "optional"
    return "build" if entry.scope in ("provided", "system") else "runtime"
