"""The graph, and the questions that it answers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Self

from polyharness_graph.edges import EdgePattern
from polyharness_graph.index import Index
from polyharness_graph.model import Consumes, Edge, Lockfile, Problem, Produces, Repo
from polyharness_graph.owners import owners_of
from polyharness_graph.tree import Tree

if TYPE_CHECKING:
    import networkx as nx

    from polyharness_graph.answers import Affected
    from polyharness_graph.ordering import Ordering


@dataclass(frozen=True)
class Chain:
    """`repos` runs from a consumer to a producer, and `edges` is the evidence for every step."""

    repos: list[str]
    edges: list[Edge]


class Graph:
    """Repos are given and returned by name. Nothing is loaded until it is asked for."""

    def __init__(self, index: Index | None = None, added: Sequence[Edge] = (), removed: Sequence[EdgePattern] = ()):
        self.index = index or Index()
        self._added = added
        self._removed = removed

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
        found = (edge for edge in self.index.rows(Edge) if not self.is_removed(edge.consumer, edge.producer, edge.name))
        return [*found, *self._added]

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
        return self._ordering.upstreams(repo, transitive)

    def downstreams(self, repo: str, transitive: bool = False) -> list[str]:
        return self._ordering.downstreams(repo, transitive)

    def waves(self, repos: Iterable[str] | None = None) -> list[list[str]]:
        """The order in which these repos, or all, can land: upstreams first."""
        return self._ordering.waves(self._or_all(repos))

    def cycles(self, repos: Iterable[str] | None = None) -> list[list[str]]:
        """Groups in which every repo depends on every other, directly or not."""
        return self._ordering.cycles(self._or_all(repos))

    def why(self, one: str, other: str) -> list[Chain]:
        """A shortest chain in each direction that has one. For a single repo, the calls among its services."""
        paths = [[one, one]] if one == other else [self._ordering.path(one, other), self._ordering.path(other, one)]
        chains = (
            Chain(
                path, [edge for step in pairwise(path) for edge in self.edges if (edge.consumer, edge.producer) == step]
            )
            for path in paths
        )
        return [chain for chain in chains if chain.edges]

    def affected(self, query: str, *, ecosystem: str | None = None, direct: bool = False) -> "Affected":
        """Who depends on a package, a repo or an API. Raises ValueError for a query that makes no sense."""
        from polyharness_graph.affected import find_affected

        return find_affected(self, query, ecosystem, direct)

    def to_networkx(self) -> "nx.DiGraph[str]":
        """A copy, with an arrow from each consumer to each of its producers."""
        return self._ordering.flow.reverse()

    @cached_property
    def _ordering(self) -> "Ordering":
        from polyharness_graph.ordering import Ordering

        return Ordering(self._or_all(None), self.edges)

    def _or_all(self, repos: Iterable[str] | None) -> list[str]:
        return [repo.name for repo in self.repos] if repos is None else list(repos)
