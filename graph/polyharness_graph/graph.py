"""The graph, and the questions that it answers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Self

from polyharness_graph import ordering
from polyharness_graph.edges import EdgePattern
from polyharness_graph.index import Index
from polyharness_graph.model import Consumes, Edge, Lockfile, Problem, Produces, Repo
from polyharness_graph.owners import owners_of
from polyharness_graph.tree import Tree

if TYPE_CHECKING:
    import networkx as nx

    from polyharness_graph.answers import Affected


@dataclass(frozen=True)
class Chain:
    """`repos` runs from a consumer to a producer, and `edges` is the evidence for every step."""

    repos: list[str]
    edges: list[Edge]


class Graph:
    """Repos are given and returned by name. Nothing is loaded until it is asked for."""

    def __init__(self, index: Index | None = None, added: Sequence[Edge] = (), removed: Sequence[EdgePattern] = ()):
        self.index = index or Index()
        self.added = added
        self._removed = removed
        self._edges_to: dict[str, list[Edge]] = {}

    @classmethod
    def of(cls, trees: Mapping[str, Tree] | Mapping[Repo, Tree]) -> Self:
        from polyharness_graph.reading import read_repo

        index = Index()
        for repo, tree in trees.items():
            index.put(read_repo(Repo(repo) if isinstance(repo, str) else repo, tree))
        index.link()
        return cls(index)

    @cached_property
    def repos(self) -> list[Repo]:
        return self.index.repos()

    @cached_property
    def repo_names(self) -> list[str]:
        return self.index.repo_names()

    @cached_property
    def produces(self) -> list[Produces]:
        return list(self.index.rows(Produces))

    @cached_property
    def consumes(self) -> list[Consumes]:
        return list(self.index.rows(Consumes))

    @cached_property
    def lockfiles(self) -> list[Lockfile]:
        return list(self.index.lockfiles())

    @cached_property
    def edges(self) -> list[Edge]:
        return [*self._kept(self.index.rows(Edge)), *self.added]

    def edges_to(self, producer: str) -> list[Edge]:
        if producer not in self._edges_to:
            by_hand = (edge for edge in self.added if edge.producer == producer)
            self._edges_to[producer] = [*self._kept(self.index.edges_to(producer)), *by_hand]
        return self._edges_to[producer]

    def edges_from(self, consumer: str) -> list[Edge]:
        by_hand = (edge for edge in self.added if edge.consumer == consumer)
        return [*self._kept(self.index.rows_of(consumer, Edge)), *by_hand]

    def edges_for(self, package: str) -> list[Edge]:
        """In any letter case."""
        return list(self._kept(self.index.rows(Edge, package)))

    @cached_property
    def problems(self) -> list[Problem]:
        return list(self.index.rows(Problem))

    @property
    def indexed_at(self) -> float | None:
        """When the repo that has waited longest was last compared with its source, in seconds since the epoch."""
        time: float | None = self.index.state("indexed_at")
        return time

    def is_removed(self, consumer: str, producer: str, name: str) -> bool:
        return bool(self._removed) and any(pattern.matches(consumer, producer, name) for pattern in self._removed)

    def owners(self, repo: str, path: str) -> list[str]:
        return owners_of(self.index.owners(repo), path)

    def upstreams(self, repo: str, transitive: bool = False) -> list[str]:
        if transitive:
            return sorted(ordering.reach(repo, self.upstreams))
        return sorted({edge.producer for edge in self.edges_from(repo)} - {repo})

    def downstreams(self, repo: str, transitive: bool = False) -> list[str]:
        if transitive:
            return sorted(ordering.reach(repo, self.downstreams))
        return sorted({edge.consumer for edge in self.edges_to(repo)} - {repo})

    def waves(self, repos: Iterable[str] | None = None) -> list[list[str]]:
        """The order in which these repos, or all, can land: upstreams first."""
        return ordering.waves(*self._among(repos))

    def cycles(self, repos: Iterable[str] | None = None) -> list[list[str]]:
        """Groups in which every repo depends on every other, directly or not."""
        return ordering.cycles(*self._among(repos))

    def why(self, one: str, other: str) -> list[Chain]:
        """A shortest chain in each direction that has one. For a single repo, the calls among its services."""
        paths = [[one, one]] if one == other else [self._path(one, other), self._path(other, one)]
        chains = (
            Chain(path, [e for user, used in pairwise(path) for e in self.edges_from(user) if e.producer == used])
            for path in paths
        )
        return [chain for chain in chains if chain.edges]

    def affected(self, query: str, *, ecosystem: str | None = None, direct: bool = False) -> "Affected":
        """Who depends on a package, a repo or an API. Raises ValueError for a query that makes no sense."""
        from polyharness_graph.affected import find_affected

        return find_affected(self, query, ecosystem, direct)

    def to_networkx(self) -> "nx.DiGraph[str]":
        """A copy, with an arrow from each consumer to each of its producers."""
        import networkx

        copy: nx.DiGraph[str] = networkx.DiGraph()
        copy.add_nodes_from(self.repo_names)
        copy.add_edges_from(sorted({(e.consumer, e.producer) for e in self.edges if e.consumer != e.producer}))
        return copy

    def _kept(self, edges: Iterable[Edge]) -> Iterable[Edge]:
        return (e for e in edges if not self.is_removed(e.consumer, e.producer, e.name)) if self._removed else edges

    def _among(self, repos: Iterable[str] | None) -> tuple[list[str], Iterable[Edge]]:
        if repos is None:
            return self.repo_names, self.edges
        return (names := list(repos)), (edge for name in names for edge in self.edges_to(name))

    def _path(self, consumer: str, producer: str) -> list[str]:
        """A shortest chain of dependencies, or the producer alone if there is none."""
        before, path = ordering.reach(consumer, self.upstreams), [producer]
        while path[0] in before:
            path.insert(0, before[path[0]])
        return path
