"""What the page knows. Rows are lists and refer to each other by position, to keep a large page small.

`browser/facts.js` gives their fields names again.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import lru_cache

from polyharness_graph.ecosystems.registry import rules_for
from polyharness_graph.export.selection import Selection
from polyharness_graph.graph import Graph
from polyharness_graph.model import Consumes, Edge, Lockfile, Produces

Row = tuple[object, ...]

_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")
_HASH = re.compile(r"(?:\w+:)?[0-9a-f]{40,}")
_QUERY = re.compile(r"(://[^?\s]*)\?[^#\s]*")


def page_data(graph: Graph, selection: Selection) -> dict[str, object]:
    repos = {repo.name: number for number, repo in enumerate(selection.repos)}
    packages = _Packages()
    for product in selection.produces:
        packages.add_product(product)
    for use in selection.consumes:
        packages.add_use(use)
    for lockfile in graph.lockfiles:
        if lockfile.repo in repos:
            packages.add_lockfile(lockfile)
    pairs = {(edge.consumer, edge.producer) for edge in graph.edges if edge.consumer != edge.producer}
    left_out = pairs - {(edge.consumer, edge.producer) for edge in selection.edges}
    uses, used_by = Counter(pair[0] for pair in left_out), Counter(pair[1] for pair in left_out)
    return {
        "indexedAt": graph.indexed_at,
        "indexedRepos": len(graph.repos),
        "repos": [(name, uses[name], used_by[name]) for name in repos],
        "files": [(repos[repo], path) for repo, path in packages.files],
        "packages": packages.rows(),
        "edges": [(repos[edge.consumer], repos[edge.producer], *_edge(edge, packages)) for edge in selection.edges],
        "problems": [
            (one.repo, one.path, one.line, _without_secrets(one.reason), one.kind, one.ecosystem)
            for one in selection.problems
        ],
    }


def _edge(edge: Edge, packages: "_Packages") -> Row:
    declared = packages.declared.get((edge.consumer, edge.file, edge.line, edge.name))
    projects = edge.consumer_project, edge.producer_project
    return *projects, edge.kind, edge.name, edge.file, edge.line, edge.confidence, edge.scope, declared


@dataclass
class _Package:
    number: int
    name: str
    ecosystem: str
    products: list[Row] = field(default_factory=list)
    uses: list[Row] = field(default_factory=list)
    lockfiles: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    """Every version in use, with the files that install it although their repo does not ask for it."""
    accounted: set[tuple[str, str]] = field(default_factory=set)
    """The repos and versions that `uses` already holds."""


class _Packages:
    def __init__(self) -> None:
        self.files: dict[tuple[str, str], int] = {}
        self.declared: dict[tuple[str, str | None, int | None, str], tuple[int, int]] = {}
        """For the line that an edge cites: the package's position, and that of the use within it."""
        self._by_name: dict[tuple[str, str], _Package] = {}

    def add_product(self, row: Produces) -> None:
        products = self._named(row.ecosystem, row.package).products
        products.append((self._file(row.repo, row.manifest), row.line, row.version, row.private))

    def add_use(self, row: Consumes) -> None:
        package, file = self._named(row.ecosystem, row.package), self._file(row.repo, row.manifest)
        pinned = _pinned(row.ecosystem, row.dialect, row.range) if row.range and row.origin == "registry" else None
        versions = [_without_secrets(version) for version in row.locked or filter(None, [pinned])]
        for version in versions:
            package.lockfiles[version] += [] if row.direct else [file]
            package.accounted.add((row.repo, version))
        if row.direct:
            self.declared[row.repo, row.manifest, row.line, row.package] = package.number, len(package.uses)
            package.uses.append((file, row.line, _asked_for(row), row.scope, versions))

    def add_lockfile(self, lockfile: Lockfile) -> None:
        file = self._file(lockfile.repo, lockfile.path)
        for name, versions in lockfile.versions.items():
            package = self._named(lockfile.ecosystem, name)
            for version in map(_without_secrets, versions):
                if (lockfile.repo, version) not in package.accounted:
                    package.lockfiles[version].append(file)

    def rows(self) -> list[Row]:
        return [(one.name, one.ecosystem, one.products, one.uses, _newest_first(one)) for one in self._by_name.values()]

    def _file(self, repo: str, path: str) -> int:
        return self.files.setdefault((repo, path), len(self.files))

    def _named(self, ecosystem: str, name: str) -> _Package:
        key = ecosystem, name.lower() if rules_for(ecosystem).is_same_package(name, name.lower()) else name
        if key not in self._by_name:
            self._by_name[key] = _Package(len(self._by_name), name, ecosystem)
        return self._by_name[key]


def _newest_first(package: _Package) -> list[Row]:
    versions = sorted(package.lockfiles, key=rules_for(package.ecosystem).rank, reverse=True)
    versions.sort(key=lambda version: bool(_HASH.fullmatch(version)))  # Its digits say nothing about its age.
    return [(version, package.lockfiles[version]) for version in versions]


@lru_cache(maxsize=4096)
def _pinned(ecosystem: str, dialect: str | None, range: str) -> str | None:
    return rules_for(ecosystem, dialect).pinned(range)


def _asked_for(row: Consumes) -> str | None:
    """The range, with the folder or the address if the package does not come from a registry."""
    text = row.range
    if row.origin != "registry" and row.location and row.location not in (text or ""):
        text = f"{text or ''} from {row.location}".lstrip()
    return text and _without_secrets(text)


def _without_secrets(text: str) -> str:
    """A page is passed around, and an address in a manifest may hold a token."""
    return _QUERY.sub(r"\1", _CREDENTIALS.sub("", text)) if "://" in text else text
