"""Who serves and who calls the API that a person names."""

import re
from collections.abc import Callable, Mapping, Sequence

from polyharness_graph.apis.findings import Api
from polyharness_graph.apis.matching import Matcher, is_own_document, may_be_same
from polyharness_graph.apis.urls import ANY_METHOD, PARAMETER, endpoint, split_endpoint
from polyharness_graph.model import ApiUsage

Collected = Mapping[str, Sequence[Api]]
_ENDPOINT = re.compile(r"(?:(?P<method>[A-Za-z]+)\s+)?(?:https?://[^/]*)?(?P<path>/[^?#\s]*)\S*")


def find_api(collected: Collected, query: str) -> ApiUsage | None:
    """Doubtful calls, which make no edge because several services fit, are listed too, with their low confidence."""
    for is_meant in _readings(query.strip()):
        offered = {
            repo: [api for api in apis if api.role != "calls" and is_meant(api)] for repo, apis in collected.items()
        }
        if any(offered.values()):
            return _usage(collected, offered)
    return None


def api_names(collected: Collected) -> set[str]:
    return {api.name for apis in collected.values() for api in apis if api.role != "calls"}


def _readings(query: str) -> list[Callable[[Api], bool]]:
    """What the query can mean, the most literal first."""
    if not (asked := _ENDPOINT.fullmatch(query)):
        name = query.partition("/")[0].casefold() if "." in query.partition("/")[0] else query.casefold()
        return [lambda api: api.protocol != "http" and _has_name(api, name)]
    method, segments = split_endpoint(endpoint(asked["method"] or ANY_METHOD, asked["path"]))

    def reading(agree: Callable[[tuple[str, ...]], bool]) -> Callable[[Api], bool]:
        def is_meant(api: Api) -> bool:
            served_method, route = split_endpoint(api.name)
            return (
                api.protocol == "http"
                and (ANY_METHOD in (method, served_method) or method == served_method)
                and agree(route)
            )

        return is_meant

    return [
        reading(lambda route: route == segments),
        reading(lambda route: bool(segments) and route[-len(segments) :] == segments),
        reading(lambda route: _accepts(route, segments)),
    ]


def _has_name(api: Api, name: str) -> bool:
    return may_be_same(api.name.casefold(), name) if api.protocol == "grpc" else api.name.casefold() == name


def _accepts(route: tuple[str, ...], path: tuple[str, ...]) -> bool:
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
