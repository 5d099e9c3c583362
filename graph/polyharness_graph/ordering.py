"""Reach, waves and cycles among repos. networkx would take longer to load than most questions take to answer."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from typing import NamedTuple

from polyharness_graph.model import Edge

Flow = Mapping[str, list[str]]
"""From each repo to its consumers."""


class Arrow(NamedTuple):
    """All the edges from one repo to another, as far as reach and order go."""

    producer: str
    consumer: str
    file: str
    """That of the first edge."""
    is_firm: bool


def arrows(edges: Iterable[Edge]) -> list[Arrow]:
    found: dict[tuple[str, str], Arrow] = {}
    for edge in edges:
        first = found.get(pair := (edge.producer, edge.consumer)) or Arrow(*pair, edge.file or "", False)
        found[pair] = Arrow(*pair, first.file, first.is_firm or _is_firm(edge))
    return list(found.values())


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


def cycles(repos: Iterable[str], edges: Iterable[Edge | Arrow]) -> list[list[str]]:
    flow = _flow(repos, edges)
    in_order = set(chain.from_iterable(_layers(flow)))
    rest = {repo: consumers for repo, consumers in flow.items() if repo not in in_order}
    groups = {id(group): group for group in _groups(rest).values()}
    return sorted(sorted(group) for group in groups.values() if len(group) > 1)


def waves(repos: Iterable[str], edges: Iterable[Edge | Arrow]) -> list[list[str]]:
    """In a cycle, only packages that are needed beyond development set an order. What is left shares a wave."""
    layers = _layers(flow := _flow(repos, edges := list(edges)))
    if sum(map(len, layers)) == len(flow):
        return list(map(sorted, layers))
    group_of = _groups(flow)
    firm = (e for e in edges if _is_firm(e) or group_of.get(e.producer) is not group_of.get(e.consumer))
    group_of = _groups(flow := _flow(flow, firm))
    between: dict[str, list[str]] = {group[0]: [] for group in group_of.values()}
    for producer, consumers in flow.items():
        others = (group_of[consumer] for consumer in consumers if group_of[consumer] is not group_of[producer])
        between[group_of[producer][0]] += [group[0] for group in others]
    return [sorted(repo for first in layer for repo in group_of[first]) for layer in _layers(between)]


def _layers(flow: Flow) -> list[list[str]]:
    """Each repo comes right after the last of its producers. Those in a cycle, or behind one, are left out."""
    waiting = Counter(chain.from_iterable(flow.values()))
    layers = [[repo for repo in flow if repo not in waiting]]
    while layers[-1]:
        layers.append([])
        for consumer in chain.from_iterable(map(flow.__getitem__, layers[-2])):
            waiting[consumer] -= 1
            if not waiting[consumer]:
                layers[-1].append(consumer)
    return layers[:-1]


def _is_firm(edge: Edge | Arrow) -> bool:
    return edge.is_firm if isinstance(edge, Arrow) else edge.scope != "dev" and edge.kind in ("package", "manual")


def _flow(repos: Iterable[str], edges: Iterable[Edge | Arrow]) -> Flow:
    flow: dict[str, list[str]] = {repo: [] for repo in repos}
    for edge in edges:
        if edge.producer in flow and edge.consumer in flow and edge.producer != edge.consumer:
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
