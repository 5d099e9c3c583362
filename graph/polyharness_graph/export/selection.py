"""The part of a graph that is asked for. Its fields are those of the JSON document."""

from collections.abc import Collection
from dataclasses import dataclass

from polyharness_graph.graph import Graph
from polyharness_graph.model import Consumes, Edge, Problem, Produces, Repo


@dataclass(frozen=True)
class Selection:
    repos: list[Repo]
    produces: list[Produces]
    consumes: list[Consumes]
    edges: list[Edge]
    problems: list[Problem]


def select(graph: Graph, around: Collection[str] = (), kinds: Collection[str] = ()) -> Selection:
    """These kinds of edge, and these repos with all that such edges lead to or from. Empty means all."""
    edges = [edge for edge in graph.edges if not kinds or edge.kind in kinds]
    names = _related(edges, around) if around else {repo.name for repo in graph.repos}
    return Selection(
        [repo for repo in graph.repos if repo.name in names],
        [row for row in graph.produces if row.repo in names],
        [row for row in graph.consumes if row.repo in names],
        [edge for edge in edges if edge.consumer in names and edge.producer in names],
        [row for row in graph.problems if not around or row.repo in names],
    )


def _related(edges: list[Edge], repos: Collection[str]) -> set[str]:
    import networkx

    digraph = networkx.DiGraph((edge.consumer, edge.producer) for edge in edges)
    digraph.add_nodes_from(repos)
    return set(repos).union(
        *(networkx.ancestors(digraph, repo) | networkx.descendants(digraph, repo) for repo in repos)
    )
