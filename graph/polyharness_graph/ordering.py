"""Reach, waves and cycles among repos. The only module that uses networkx."""

from collections.abc import Iterable, Sequence

import networkx as nx

from polyharness_graph.model import Edge


class Ordering:
    def __init__(self, repos: Iterable[str], edges: Iterable[Edge]) -> None:
        self.flow: nx.DiGraph[str] = nx.DiGraph()
        """From each producer to its consumers."""
        self.flow.add_nodes_from(repos)
        self._firm: set[tuple[str, str]] = set()
        pairs = set()
        for edge in edges:
            if edge.producer != edge.consumer:
                pairs.add((edge.producer, edge.consumer))
                if edge.scope != "dev" and edge.kind in ("package", "manual"):
                    self._firm.add((edge.producer, edge.consumer))
        self.flow.add_edges_from(sorted(pairs))

    def upstreams(self, repo: str, transitive: bool) -> list[str]:
        if repo not in self.flow:
            return []
        return sorted(nx.ancestors(self.flow, repo) if transitive else self.flow.predecessors(repo))

    def downstreams(self, repo: str, transitive: bool) -> list[str]:
        if repo not in self.flow:
            return []
        return sorted(nx.descendants(self.flow, repo) if transitive else self.flow.successors(repo))

    def path(self, consumer: str, producer: str) -> list[str]:
        """A shortest chain of dependencies, or nothing."""
        try:
            return list(reversed(nx.shortest_path(self.flow, producer, consumer)))
        except (nx.NetworkXNoPath, nx.NodeNotFound):
            return []

    def cycles(self, repos: Sequence[str]) -> list[list[str]]:
        groups = nx.strongly_connected_components(self._among(repos))
        return sorted(sorted(group) for group in groups if len(group) > 1)

    def waves(self, repos: Sequence[str]) -> list[list[str]]:
        """In a cycle, only packages that are needed beyond development set an order. What is left shares a wave."""
        flow = self._among(repos)
        cycle_of = {repo: index for index, group in enumerate(nx.strongly_connected_components(flow)) for repo in group}
        inner = [pair for pair in flow.edges if cycle_of[pair[0]] == cycle_of[pair[1]]]
        flow.remove_edges_from(pair for pair in inner if pair not in self._firm)
        groups = nx.condensation(flow)
        return [
            sorted(repo for group in wave for repo in groups.nodes[group]["members"])
            for wave in nx.topological_generations(groups)
        ]

    def _among(self, repos: Sequence[str]) -> "nx.DiGraph[str]":
        # A copy: every algorithm is several times slower on networkx's filtered views.
        flow: nx.DiGraph[str] = nx.DiGraph()
        flow.add_nodes_from(repos)
        flow.add_edges_from([pair for pair in self.flow.out_edges(repos) if pair[1] in flow])
        return flow
