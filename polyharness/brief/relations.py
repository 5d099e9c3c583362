"""How a session's repos depend on each other."""

import threading
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from polyharness.base.home import Home
from polyharness.repos.checkout_graph import graph_of_checkouts
from polyharness.session.state import Session
from polyharness_graph.model import Edge

_reading = threading.Lock()


def relations(home: Home, session: Session, checkouts: Mapping[str, Path]) -> list[Edge]:
    """Packages as they are now, and APIs as at the bases: finding those reads all source, so it is done once."""
    if len(checkouts) < 2:
        return []
    with _reading:
        apis = _api_edges(home, tuple((name, path, session.repos[name].base_sha) for name, path in checkouts.items()))
    edges = [*graph_of_checkouts(home, checkouts, apis=False).edges, *apis]
    return [edge for edge in edges if edge.consumer != edge.producer and edge.producer in checkouts]


def upstreams_of(repo: str, edges: Sequence[Edge]) -> list[str]:
    """Nearest first."""
    reached = [repo]
    for consumer in reached:
        reached += sorted({edge.producer for edge in edges if edge.consumer == consumer}.difference(reached))
    return reached[1:]


@lru_cache(maxsize=4)
def _api_edges(home: Home, bases: tuple[tuple[str, Path, str], ...]) -> list[Edge]:
    graph = graph_of_checkouts(home, {name: path for name, path, _ in bases}, {name: sha for name, _, sha in bases})
    return [edge for edge in graph.edges if edge.kind == "api"]
