"""Who serves and who calls the API that a person names."""

import re
from collections.abc import Callable, Mapping, Sequence

from polyharness_graph.apis.findings import Api, Protocol
from polyharness_graph.apis.matching import Matcher, is_own_document, may_be_same
from polyharness_graph.apis.paths import Segments
from polyharness_graph.apis.urls import ANY_METHOD, PARAMETER, endpoint, split_endpoint
from polyharness_graph.model import ApiUsage, Edge

Collected = Mapping[str, Sequence[Api]]
_ENDPOINT = re.compile(r"(?:(?P<method>[A-Za-z]+)\s+)?(?:https?://[^/]*)?(?P<path>/[^?#\s]*)\S*")


def find_api(collected: Collected, query: str) -> ApiUsage | None:
    """Doubtful calls, which make no edge because several services fit, are listed too, with their low confidence."""
    protocols, readings = _readings(query.strip())
    collected = {repo: [api for api in apis if api.protocol in protocols] for repo, apis in collected.items()}
    for is_meant in readings:
        offered = {repo: [a for a in apis if a.role != "calls" and is_meant(a)] for repo, apis in collected.items()}
        if any(offered.values()):
            return _usage(collected, offered)
    return _unserved(collected, readings[0])


def api_names(collected: Collected) -> set[str]:
    return {api.name for apis in collected.values() for api in apis if api.role != "calls"}


def _readings(query: str) -> tuple[set[Protocol], list[Callable[[Api], bool]]]:
    """What the query can mean, the most literal first."""
    if not (asked := _ENDPOINT.fullmatch(query)):
        service = query.partition("/")[0]  # `shop.CartService/Get` is a question about its service.
        return {"grpc", "graphql"}, [lambda api: _has_name(api, (service if "." in service else query).casefold())]
    method, segments = split_endpoint(endpoint(asked["method"] or ANY_METHOD, asked["path"]))

    def reading(agree: Callable[[Segments], bool]) -> Callable[[Api], bool]:
        def is_meant(api: Api) -> bool:
            served_method, route = split_endpoint(api.name)
            return (method == served_method or ANY_METHOD in (method, served_method)) and agree(route)

        return is_meant

    return {"http"}, [
        reading(lambda route: route == segments),
        reading(lambda route: bool(segments) and route[-len(segments) :] == segments),
        reading(lambda route: _accepts(route, segments)),
    ]


def _has_name(api: Api, name: str) -> bool:
    return may_be_same(api.name.casefold(), name) if api.protocol == "grpc" else api.name.casefold() == name


def _accepts(route: Segments, path: Segments) -> bool:
    """Whether `/users/42` is a request for this route."""
    has_words = any(segment != PARAMETER for segment in route)
    return has_words and len(route) == len(path) and all(a in (b, PARAMETER) for a, b in zip(route, path, strict=True))


def _usage(collected: Collected, offered: Collected) -> ApiUsage:
    meant = {(repo, api) for repo, apis in offered.items() for api in apis}
    only_meant, everything = Matcher(offered), Matcher(collected)
    names = {(repo, api.name) for repo, api in meant}
    calls = [
        match.edge(repo)
        for repo, apis in collected.items()
        if any(api.role == "calls" and only_meant.offers_for(api) for api in apis)
        for match in everything.matches(repo, apis)
        if (match.offer.repo, match.offer.api.name) in names
    ]
    real = {(repo, api) for repo, api in meant if api.role == "serves" or (api.title and is_own_document(repo, api))}
    producers = {repo for repo, _ in real or meant} | {call.producer for call in calls}
    return ApiUsage(max(sorted(name for _, name in names), key=len), sorted(producers), calls)


def _unserved(collected: Collected, is_meant: Callable[[Api], bool]) -> ApiUsage | None:
    """The callers of an API whose server is not indexed. Their edges have no producer."""
    known = Matcher(collected)
    edges = [
        Edge(repo, "", "api", api.name, api.file, api.line, ecosystem=api.protocol, consumer_project=api.project)
        for repo, apis in collected.items()
        for api in apis
        # A stub of unknown package is taken to mean the known service of its name.
        if is_meant(api) and not (api.protocol == "grpc" and known.offers_for(api))
    ]
    return ApiUsage(max(sorted(edge.name for edge in edges), key=len), [], edges) if edges else None
