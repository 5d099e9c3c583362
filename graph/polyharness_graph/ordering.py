"""Reach, waves and cycles among repos. networkx would take longer to load than most questions take to answer."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from graphlib import TopologicalSorter

from polyharness_graph.model import Edge

Flow = Mapping[str, list[str]]
"""From each repo to its consumers."""


def reach(start: str, neighbours: Callable[[str], Iterable[str]]) -> dict[str, str]:
    """All that can be reached from `start`, each with the one before it on a shortest way there."""
    before, queue = {start: start}, [start]
    for repo in queue:
        for other in neighbours(repo):
            if other not in before:
                before[other] = repo
                queue.append(other)
    del before[start]
    return before


def cycles(repos: Iterable[str], edges: Iterable[Edge]) -> list[list[str]]:
    groups = {id(group): group for group in _groups(_flow(repos, edges)).values()}
    return sorted(sorted(group) for group in groups.values() if len(group) > 1)


def waves(repos: Iterable[str], edges: Iterable[Edge]) -> list[list[str]]:
    """In a cycle, only packages that are needed beyond development set an order. What is left shares a wave."""
    group_of = _groups(flow := _flow(repos, edges := list(edges)))
    if any(len(group) > 1 for group in group_of.values()):
        firm = (e for e in edges if _is_firm(e) or group_of.get(e.producer) is not group_of.get(e.consumer))
        group_of = _groups(flow := _flow(flow, firm))
    after: dict[str, list[str]] = {group[0]: [] for group in group_of.values()}
    for producer, consumers in flow.items():
        for consumer in consumers:
            if group_of[consumer] is not group_of[producer]:
                after[group_of[consumer][0]].append(group_of[producer][0])
    (sorter := TopologicalSorter(after)).prepare()
    found = []
    while ready := sorter.get_ready():
        found.append(sorted(repo for first in ready for repo in group_of[first]))
        sorter.done(*ready)
    return found


def _is_firm(edge: Edge) -> bool:
    return edge.scope != "dev" and edge.kind in ("package", "manual")


def _flow(repos: Iterable[str], edges: Iterable[Edge]) -> Flow:
    flow: dict[str, list[str]] = {repo: [] for repo in repos}
    for edge in edges:
        if edge.producer in flow and edge.consumer in flow:
            flow[edge.producer].append(edge.consumer)
    return flow


def _groups(flow: Flow) -> dict[str, list[str]]:
    """For each repo, those that are in a cycle with it, itself included. This is Kosaraju's algorithm."""
    producers: dict[str, list[str]] = {repo: [] for repo in flow}
    for producer, consumers in flow.items():
        for consumer in consumers:
            producers[consumer].append(producer)
    group_of: dict[str, list[str]] = {}
    for first in reversed(list(_consumers_first(flow))):
        if first not in group_of:
            group = group_of[first] = [first]
            for other in (other for repo in group for other in producers[repo] if other not in group_of):
                group_of[other] = group
                group.append(other)
    return group_of


def _consumers_first(flow: Flow) -> Iterator[str]:
    """Depth first, and without recursion, since a chain can be thousands of repos long."""
    seen: set[str] = set()
    way: list[tuple[str | None, Iterator[str]]] = [(None, iter(flow))]
    while way:
        for repo in way[-1][1]:
            if repo not in seen:
                seen.add(repo)
                way.append((repo, iter(flow[repo])))
                break
        else:
            if (done := way.pop()[0]) is not None:
                yield done
