"""The team's graph, or a part of it, for showing and for other tools."""

from collections.abc import Sequence
from dataclasses import dataclass

from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.base.progress import Progress
from polyharness.repos.known import find_name
from polyharness.repos.questions import indexed_graph
from polyharness_graph.export.selection import Selection, select


@dataclass(frozen=True)
class GraphView:
    selection: Selection
    around: list[str]
    """The repos that were asked for, by their full names."""
    indexed_at: float | None


def view_graph(home: Home, repos: Sequence[str], kinds: Sequence[str], progress: Progress) -> GraphView:
    graph = indexed_graph(home, progress)
    around = list(dict.fromkeys(find_name(home, text) for text in repos))
    if missing := sorted(set(around) - {repo.name for repo in graph.repos}):
        raise PolyError(f"{missing[0]} is not indexed.", hint="Add it with `poly index`.")
    return GraphView(select(graph, around, kinds), around, graph.indexed_at)
