"""The APIs of each repo, each with its full name and its project, and the edges that follow from them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from polyharness_graph.apis.completing import Completion
from polyharness_graph.apis.directory import setting_notes
from polyharness_graph.apis.findings import Api
from polyharness_graph.apis.forwarding import rule_notes
from polyharness_graph.apis.gathering import Projects, gather, report_unread
from polyharness_graph.apis.matching import Matcher, Offers, offer_notes
from polyharness_graph.apis.offers import Offer, is_own_document
from polyharness_graph.apis.service_edges import address_notes, client_notes, service_edges
from polyharness_graph.apis.services import STEPS as NAMING
from polyharness_graph.apis.services import Services
from polyharness_graph.apis.topics import Topics, edge_between, end_notes
from polyharness_graph.board import Board, Note, Steps
from polyharness_graph.files import Files
from polyharness_graph.model import Edge

ECOSYSTEM = "api"


def collect(files: Files) -> list[Api]:
    folders = Projects(files)
    report_unread(files, folders)
    findings = gather(files)
    projects = {path: folders.of(path) for path in findings}
    apis = _qualify_services(_distinct(Completion(findings, projects).apis()))
    servers = {projects[path] for path, found in findings.items() if found.starts_graphql_server}
    apis = [
        api._replace(role="serves") if api[:2] == ("declares", "graphql") and api.project in servers else api
        for api in apis
        if not findings[api.file].is_generated
    ]
    copies = _copied_documents(files.repo, apis)
    return [api for api in apis if api.file not in copies]


def _message_notes(repo: str, apis: Sequence[Api], board: Board) -> Iterator[Note]:
    """A deployment can subscribe another repo's service, so each edge is left for its consumer."""
    topics, services = Topics(board), Services(board)
    for subscriber, publisher, confidence in topics.matches(topics.ends(repo, apis)):
        edge = edge_between(subscriber, publisher, confidence)
        yield ("messages", edge.consumer), edge
        if edge.kind == "queue" and not services.has_api(subscriber.service):
            yield ("only hears", edge.consumer, edge.producer), True


STEPS: Steps = (*NAMING, setting_notes, rule_notes, end_notes, offer_notes, client_notes, _message_notes, address_notes)


def link(repo: str, apis: Sequence[Api], board: Board) -> Iterator[Edge]:
    edges = [*(match.edge(repo) for match in Matcher(board).matches(repo, apis)), *board.read("messages", repo)]
    yield from edges
    yield from service_edges(repo, apis, board, edges)


def _distinct(apis: Iterator[Api]) -> list[Api]:
    """What is said of a service as a whole counts once, since a deployment repeats it for each environment."""
    distinct: dict[Api, Api] = {}
    for api in apis:
        placeless = api._replace(file=api.file if api.is_in_source else "", line=0)
        distinct.setdefault(placeless if api.protocol == "service" else api, api)
    return list(distinct.values())


def _qualify_services(apis: list[Api]) -> list[Api]:
    """Code names a gRPC service without its package. The project's documents supply that, or else the repo's."""
    declared: dict[tuple[str | None, str], set[str]] = defaultdict(set)
    for api in apis:
        if api[:2] == ("declares", "grpc"):
            for project in (api.project, None):
                declared[project, api.name.rpartition(".")[2]].add(api.name)

    def qualified(api: Api) -> Api:
        names = declared.get((api.project, api.name)) or declared.get((None, api.name)) or ()
        return api._replace(name=min(names)) if len(names) == 1 else api

    return [qualified(api) if api.protocol == "grpc" and api.role != "declares" else api for api in apis]


def _copied_documents(repo: str, apis: list[Api]) -> set[str]:
    """A document stands in for a server whose code is not understood, unless its project shows otherwise.

    A project that calls what a document declares holds a client's copy. One that implements some services of a
    .proto does not offer the others.
    """
    declared = [api for api in apis if api.role == "declares" and api.protocol != "queue"]
    declared = [api for api in declared if not (api.title and is_own_document(repo, api))]
    if not declared:
        return set()
    documents = Offers(Offer(repo, api) for api in declared)
    uses = (api for api in apis if api.role == "calls" or api[:2] == ("serves", "grpc"))
    return {offer.api.file for use in uses for offer in documents.reached_by(use) if offer.api.project == use.project}
