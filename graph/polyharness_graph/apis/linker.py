"""The APIs of each repo, each with its full name and its project, and the edges that follow from them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from polyharness_graph.apis.completing import Completion
from polyharness_graph.apis.directory import Directory
from polyharness_graph.apis.findings import Api
from polyharness_graph.apis.gathering import Projects, gather, report_unread
from polyharness_graph.apis.matching import Matcher
from polyharness_graph.apis.offers import is_own_document
from polyharness_graph.apis.service_edges import service_edges
from polyharness_graph.apis.topics import Topics, edge_between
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


def link(collected: Mapping[str, Sequence[Api]]) -> Iterator[Edge]:
    directory = Directory(collected)
    matcher = Matcher(collected, directory)
    edges = [match.edge(repo) for repo, apis in collected.items() for match in matcher.matches(repo, apis)]
    edges += [edge_between(*match) for match in Topics(collected, directory).matches()]
    yield from edges
    yield from service_edges(collected, directory, edges)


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
    documents = Matcher({repo: declared})
    uses = (api for api in apis if api.role == "calls" or api[:2] == ("serves", "grpc"))
    return {offer.api.file for use in uses for offer in documents.offers_for(use) if offer.api.project == use.project}
