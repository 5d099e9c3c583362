"""Calls linked to providers, with the two sides at different revisions."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from polyharness_graph.apis.findings import Api
from polyharness_graph.apis.linker import STEPS, link
from polyharness_graph.board import link_all
from polyharness_graph.contracts.comparison import Reach
from polyharness_graph.contracts.revision import Revision
from polyharness_graph.model import DoubtfulEdge, Edge

Revisions = Mapping[str, Revision]
_OF_THE_CALLER = ("calls", "binds", "sets")


class Wiring:
    def __init__(self, others: Mapping[str, Sequence[Api]], is_removed: Callable[[str, str, str], bool]) -> None:
        """`others` are the repos that do not change. They call, and they compete for calls."""
        self._others = others
        self._is_removed = is_removed
        self._known: list[tuple[Mapping[str, Sequence[Api]], list[Edge]]] = []

    def edges(self, providers: Revisions, callers: Revisions, added: Iterable[tuple[str, Api]] = ()) -> list[Edge]:
        """Between repos. Each offers what it does in `providers`, and calls what it does in `callers`."""
        rows = {
            name: [api for api in providers[name].apis if api.role not in _OF_THE_CALLER]
            + [api for api in callers[name].apis if api.role in _OF_THE_CALLER]
            for name in providers
        }
        for name, api in added:
            rows[name].append(api)
        for known, edges in self._known:
            if known == rows:
                return edges
        linked = link_all(STEPS, link, {**self._others, **rows}) if any(rows.values()) else ()
        edges = [one for one in linked if not self._is_removed(one.consumer, one.producer, one.name)]
        self._known.append((rows, edges))
        return edges

    def reaches(self, old: Revisions, new: Revisions, callers: Revisions, provider: str) -> dict[str, list[Reach]]:
        """By caller."""
        before = self.edges(old, callers)
        # Another call on the same line is no answer to this one. Another publisher of the same topic is.
        others = {(*_line(edge), edge.producer, edge.name) for edge in before if edge.kind != "queue"}
        later = defaultdict(list)
        for edge in self.edges(new, callers):
            if (*_line(edge), edge.producer, edge.name) not in others and not is_address(edge):
                later[_line(edge)].append(edge)
        found = defaultdict(list)
        for edge in calls_to(old[provider], before):
            rivals = [one for one in later[_line(edge)] if one.kind != "queue" or one.name == edge.name]
            found[edge.consumer].append(Reach(edge, rivals))
        return found

    def cut_off(self, gateway: Revision, heads: Revisions) -> list[Edge]:
        """The calls that reached another repo through this earlier revision of a gateway, and no longer do."""
        was, now = (
            {api._replace(line=0) for api in one.apis if api.role == "forwards"}
            for one in (gateway, heads[gateway.repo])
        )
        if was <= now:
            return []
        kept = {(*_line(edge), edge.producer, edge.name) for edge in self.edges(heads, heads)}
        before = (edge for edge in self.edges({**heads, gateway.repo: gateway}, heads) if not is_address(edge))
        others = (edge for edge in before if gateway.repo not in (edge.producer, edge.consumer))
        return [edge for edge in others if (*_line(edge), edge.producer, edge.name) not in kept]


def is_address(edge: Edge) -> bool:
    """Such an edge knows which service is called, and not what of it."""
    return edge.kind == "api" and edge.ecosystem not in ("grpc", "graphql") and " /" not in edge.name


def calls_to(provider: Revision, edges: Iterable[Edge]) -> list[Edge]:
    """A repo that only holds a .proto reaches its callers when their server takes it up, so those are doubtful."""
    declared = {api.name for api in provider.offers if (api.role, api.protocol) == ("declares", "grpc")}
    return [
        edge if edge.producer == provider.repo else _doubted(edge)
        for edge in edges
        if edge.consumer != provider.repo and (edge.producer == provider.repo or edge.name in declared)
    ]


def _doubted(edge: Edge) -> DoubtfulEdge:
    return DoubtfulEdge(*(getattr(edge, name) for name in edge.__match_args__))


def _line(edge: Edge) -> tuple[str, str | None, int | None]:
    return edge.consumer, edge.file, edge.line
