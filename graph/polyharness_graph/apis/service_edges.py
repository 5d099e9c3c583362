"""Edges that know the two services, but no route."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from polyharness_graph.apis.directory import Directory
from polyharness_graph.apis.findings import Api
from polyharness_graph.apis.offers import Service
from polyharness_graph.model import DoubtfulEdge, Edge

Collected = Mapping[str, Sequence[Api]]
_ECOSYSTEMS = {"http": "http", "service": "address"}
"""An address alone does not say which protocol is spoken there."""
_THROUGH_A_LIBRARY = 0.7


def service_edges(collected: Collected, directory: Directory, known: Sequence[Edge]) -> Iterator[Edge]:
    """One for each pair of services that no `known` call joins."""
    joined = {_pair(edge) for edge in known if edge.kind == "api" and not isinstance(edge, DoubtfulEdge)}
    heard = [edge for edge in known if edge.kind == "queue"]
    # The address of a service that only subscribes is where its messages are sent.
    sent = {
        (one.producer, one.consumer)
        for one in heard
        if not directory.services.has_api((one.consumer, one.consumer_project or "."))
    }
    edges = [*_by_address(collected, directory), *_by_shared_client(collected, directory)]
    edges = [edge for edge in edges if edge.ecosystem == "http" or (edge.consumer, edge.producer) not in sent]
    for edge in sorted(edges, key=lambda edge: (":" in (edge.file or ""), -edge.confidence, edge.ecosystem != "http")):
        if _pair(edge) not in joined:
            joined.add(_pair(edge))
            yield edge


def _by_address(collected: Collected, directory: Directory) -> Iterator[Edge]:
    rows = [(repo, api) for repo, apis in collected.items() for api in apis if api.role in ("calls", "forwards")]
    with_clients = {repo for repo, api in rows if api.protocol != "queue" and api.is_in_source}
    read = {
        (repo, name) for repo, api in rows if api.protocol == "http" and api.is_in_source for name in api.via.split()
    }
    read_lists = {(repo, name.rpartition(".")[0]) for repo, name in read if "." in name}
    for repo, api in rows:
        if api.protocol in _ECOSYSTEMS and api.host and (consumer := directory.services.owner(repo, api)):
            producer, confidence, host, _ = directory.locate(consumer, api)
            # Settings are copied from service to service. One is unused if its service has no client to use it, or
            # if the requests that go by its neighbours are known, and none goes by it.
            key = api.via.partition(" ")[0] if api.protocol == "service" and not api.is_in_source else ""
            is_unused = bool(key) and api.host.startswith("{") and consumer[0] not in with_clients
            is_unused |= (repo, key.rpartition(".")[0]) in read_lists and (repo, key) not in read
            if (
                producer
                and confidence
                and producer != consumer
                and directory.services.is_running(producer)
                and not is_unused
            ):
                name = api.via.rpartition(" ")[2] if host.startswith("{") and api.via else host
                yield _edge(consumer, producer, name, repo, api, confidence)


def _by_shared_client(collected: Collected, directory: Directory) -> Iterator[Edge]:
    """A service that holds a client from a library, such as a Feign interface, calls what that calls."""
    clients: dict[str, dict[Service, Api]] = defaultdict(dict)
    holders = []
    for repo, apis in collected.items():
        for api in (api for api in apis if api.role == "calls" and api.title):
            if api.host:
                clients[api.title].setdefault((repo, api.project), api)
            elif api.protocol == "service":
                holders.append((repo, api))
    for repo, api in holders:
        consumer, declared = (repo, api.project), clients.get(api.title, {})
        if consumer not in declared:
            located = (
                directory.locate(*pair) for pair in declared.items() if not directory.services.is_running(pair[0])
            )
            producers = {one.service for one in located if one.service and one.confidence} - {consumer}
            if len(producers) == 1:
                yield _edge(consumer, producers.pop(), api.title, repo, api, _THROUGH_A_LIBRARY)


def _edge(consumer: Service, producer: Service, name: str, repo: str, api: Api, confidence: float) -> Edge:
    place = api.file_as_seen_from(consumer[0], repo), api.line
    edge = Edge(consumer[0], producer[0], "api", name, *place, confidence, _ECOSYSTEMS[api.protocol])
    return replace(edge, consumer_project=consumer[1], producer_project=producer[1])


def _pair(edge: Edge) -> tuple[str | None, ...]:
    """Within another repo, the project with the routes need not be the one with the name."""
    project = edge.producer_project if edge.producer == edge.consumer else None
    return edge.consumer, edge.consumer_project, edge.producer, project
