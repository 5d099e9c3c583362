"""The graph, and the questions that it answers."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Self

from polyharness_graph import ordering
from polyharness_graph.edges import EdgePattern, repos_named
from polyharness_graph.index import Index
from polyharness_graph.model import Consumes, Edge, Lockfile, Problem, Produces, Repo
from polyharness_graph.ordering import Arrow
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
        self._arrows_to: dict[str, list[Arrow]] = {}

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

    def arrows_to(self, producers: Sequence[str]) -> list[Arrow]:
        """In the order of `edges_to`, and much quicker for many repos."""
        missing: dict[str, list[Arrow]] = {name: [] for name in producers if name not in self._arrows_to}
        for arrow in self.index.arrows_to(list(missing)):
            missing[arrow.producer].append(arrow)
        for name in self._corrected(missing):
            missing[name] = ordering.arrows(self.edges_to(name))
        self._arrows_to |= missing
        return [arrow for name in producers for arrow in self._arrows_to[name]]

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
        return self.owners_of_all([(repo, path)])[0]

    def owners_of_all(self, places: Sequence[tuple[str, str]]) -> list[list[str]]:
        """For each repo and path."""
        rules = self.index.owners([repo for repo, _ in places])
        owners = cache(lambda text, path: owners_of(json.loads(text), path))
        return [list(owners(rules.get(repo, "[]"), path)) for repo, path in places]

    def upstreams(self, repo: str, transitive: bool = False) -> list[str]:
        if transitive:
            return sorted(ordering.reach(repo, self.upstreams))
        return sorted({edge.producer for edge in self.edges_from(repo)} - {repo})

    def downstreams(self, repo: str, transitive: bool = False) -> list[str]:
        if transitive:
            return sorted(ordering.reach(repo, self.downstreams))
        return sorted({arrow.consumer for arrow in self.arrows_to([repo])} - {repo})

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
        return [one for one in chains if one.edges]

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

    def _corrected(self, stored: Mapping[str, list[Arrow]]) -> set[str]:
        """The producers whose edges config may add to, or take from."""
        found = {edge.producer for edge in self.added if edge.producer in stored}
        known = list(chain.from_iterable(stored.values())) if self._removed else []
        for pattern in self._removed:
            producers = set(repos_named(stored, pattern.producer))
            consumers = set(repos_named({one.consumer for one in known if one.producer in producers}, pattern.consumer))
            found.update(one.producer for one in known if one.producer in producers and one.consumer in consumers)
        return found

    def _among(self, repos: Iterable[str] | None) -> tuple[list[str], list[Arrow]]:
        names = self.repo_names if repos is None else list(repos)
        return names, self.arrows_to(names)

    def _path(self, consumer: str, producer: str) -> list[str]:
        """A shortest chain of dependencies, or the producer alone if there is none."""
        before, path = ordering.reach(consumer, self.upstreams), [producer]
        while path[0] in before:
            path.insert(0, before[path[0]])
        return path
