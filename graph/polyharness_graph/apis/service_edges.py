"""Edges that know the two services, but no route."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from polyharness_graph.apis.directory import Directory
from polyharness_graph.apis.findings import Api
from polyharness_graph.apis.offers import Service
from polyharness_graph.board import Board, Note
from polyharness_graph.model import DoubtfulEdge, Edge

_ECOSYSTEMS = {"http": "http", "service": "address"}
"""An address alone does not say which protocol is spoken there."""
_THROUGH_A_LIBRARY = 0.7


def client_notes(repo: str, apis: Sequence[Api], _: Board) -> Iterator[Note]:
    if any(api.role in ("calls", "forwards") and api.protocol != "queue" and api.is_in_source for api in apis):
        yield ("has a client", repo), True
    clients = {(api.title, api.project): api for api in reversed(apis) if api.role == "calls" and api.host}
    yield from ((("client", title), ((repo, project), api)) for (title, project), api in clients.items() if title)


def address_notes(repo: str, apis: Sequence[Api], board: Board) -> Iterator[Note]:
    """A deployment holds the addresses of other repos' services, so each edge is left for its consumer."""
    distinct: dict[object, Edge] = {}
    for edge in _by_address(repo, apis, board):
        distinct.setdefault((_pair(edge), _rank(edge)), edge)
    return ((("addresses", edge.consumer), edge) for edge in distinct.values())


def service_edges(repo: str, apis: Sequence[Api], board: Board, known: Sequence[Edge]) -> Iterator[Edge]:
    """One for each pair of services that no `known` call joins."""
    joined = {_pair(edge) for edge in known if edge.kind == "api" and not isinstance(edge, DoubtfulEdge)}
    for edge in sorted([*board.read("addresses", repo), *_by_shared_client(repo, apis, board)], key=_rank):
        # The address of a service that only subscribes is where its messages are sent.
        is_for_messages = edge.ecosystem != "http" and board.read("only hears", edge.producer, repo)
        if _pair(edge) not in joined and not is_for_messages:
            joined.add(_pair(edge))
            yield edge


def _by_address(repo: str, apis: Sequence[Api], board: Board) -> Iterator[Edge]:
    directory, rows = Directory(board), [api for api in apis if api.role in ("calls", "forwards")]
    read = {name for api in rows if api.protocol == "http" and api.via and api.is_in_source for name in api.via.split()}
    read_lists = {name.rpartition(".")[0] for name in read if "." in name}
    for api in rows:
        if api.protocol in _ECOSYSTEMS and api.host and (consumer := directory.services.owner(repo, api)):
            producer, confidence, host, _ = directory.locate(consumer, api)
            # Settings are copied from service to service. One is unused if its service has no client to use it, or
            # if the requests that go by its neighbours are known, and none goes by it.
            key = api.via.partition(" ")[0] if api.protocol == "service" and not api.is_in_source else ""
            is_unused = bool(key) and api.host.startswith("{") and not board.read("has a client", consumer[0])
            is_unused |= key.rpartition(".")[0] in read_lists and key not in read
            if (
                producer
                and confidence
                and producer != consumer
                and directory.services.is_running(producer)
                and not is_unused
            ):
                name = api.via.rpartition(" ")[2] if host.startswith("{") and api.via else host
                yield _edge(consumer, producer, name, repo, api, confidence)


def _by_shared_client(repo: str, apis: Sequence[Api], board: Board) -> Iterator[Edge]:
    """A service that holds a client from a library, such as a Feign interface, calls what that calls."""
    directory = Directory(board)
    for api in (api for api in apis if api[:2] == ("calls", "service") and api.title and not api.host):
        consumer, declared = (repo, api.project), dict(board.read("client", api.title))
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


def _rank(edge: Edge) -> tuple[bool, float, bool]:
    return ":" in (edge.file or ""), -edge.confidence, edge.ecosystem != "http"


def _pair(edge: Edge) -> tuple[str | None, ...]:
    """Within another repo, the project with the routes need not be the one with the name."""
    project = edge.producer_project if edge.producer == edge.consumer else None
    return edge.consumer, edge.consumer_project, edge.producer, project
