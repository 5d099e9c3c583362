"""The APIs of each repo, each with its full name and its project, and the edges that follow from them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from polyharness_graph.apis.completing import Completion
from polyharness_graph.apis.directory import Directory
from polyharness_graph.apis.findings import Api
from polyharness_graph.apis.gathering import Projects, gather, report_unread
from polyharness_graph.apis.matching import Matcher
from polyharness_graph.apis.offers import is_own_document
from polyharness_graph.apis.topics import Topics, edge_between
from polyharness_graph.files import Files
from polyharness_graph.model import DoubtfulEdge, Edge

ECOSYSTEM = "api"
_ECOSYSTEMS = {"http": "http", "service": "address"}
"""An address alone does not say which protocol is spoken there."""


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


def link(collected: Mapping[str, Sequence[Api]]) -> Iterator[Edge]:
    directory = Directory(collected)
    matcher = Matcher(collected, directory)
    edges = [match.edge(repo) for repo, apis in collected.items() for match in matcher.matches(repo, apis)]
    edges += [edge_between(*match) for match in Topics(collected, directory).matches()]
    yield from edges
    yield from _by_address(collected, directory, [edge for edge in edges if edge.kind == "api"])


def _by_address(collected: Mapping[str, Sequence[Api]], directory: Directory, calls: list[Edge]) -> Iterator[Edge]:
    """One edge for each pair of services that an address joins, and no known call does."""
    joined = {_pair(edge) for edge in calls if not isinstance(edge, DoubtfulEdge)}
    edges = []
    for repo, apis in collected.items():
        for api in (api for api in apis if api.role in ("calls", "forwards") and api.protocol in ("http", "service")):
            if api.host and (consumer := directory.owner(repo, api)):
                producer, confidence, host = directory.locate(consumer, api)
                if producer and confidence and producer != consumer and directory.is_running(producer):
                    name = api.via.rpartition(" ")[2] if host.startswith("{") and api.via else host
                    place = api.file_as_seen_from(consumer[0], repo), api.line
                    edge = Edge(consumer[0], producer[0], "api", name, *place, confidence, _ECOSYSTEMS[api.protocol])
                    edges.append(replace(edge, consumer_project=consumer[1], producer_project=producer[1]))
    for edge in sorted(edges, key=lambda edge: (":" in (edge.file or ""), -edge.confidence)):
        if _pair(edge) not in joined:
            joined.add(_pair(edge))
            yield edge


def _pair(edge: Edge) -> tuple[str | None, ...]:
    """Within another repo, the project with the routes need not be the one with the name."""
    project = edge.producer_project if edge.producer == edge.consumer else None
    return edge.consumer, edge.consumer_project, edge.producer, project


def _distinct(apis: Iterator[Api]) -> list[Api]:
    """An address counts once in a file, and not at all on the line of a request to it."""
    found = list(dict.fromkeys(apis))
    seen = {(api.file, api.host, api.via, "") for api in found if api[:2] == ("calls", "http")}
    distinct = []
    for api in found:
        if api[:2] != ("calls", "service") or (key := (api.file, api.host, api.via, api.owner)) not in seen:
            distinct.append(api)
        if api[:2] == ("calls", "service"):
            seen.add(key)
    return distinct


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
    documents = Matcher({repo: declared})
    uses = (api for api in apis if api.role == "calls" or api[:2] == ("serves", "grpc"))
    return {offer.api.file for use in uses for offer in documents.offers_for(use) if offer.api.project == use.project}
