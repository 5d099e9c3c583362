"""Who serves and who calls the API that a person names."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from polyharness_graph.apis.documented import code_behind
from polyharness_graph.apis.findings import Api, Protocol
from polyharness_graph.apis.matching import Offers
from polyharness_graph.apis.offers import Offer, is_own_document, may_be_same
from polyharness_graph.apis.paths import Segments
from polyharness_graph.apis.urls import ANY_METHOD, PARAMETER, endpoint, split_endpoint
from polyharness_graph.index import Index
from polyharness_graph.model import ApiUsage, DoubtfulEdge, Edge

Collected = Mapping[str, Sequence[Api]]
_ENDPOINT = re.compile(r"(?:(?P<method>[A-Za-z]+)\s+)?(?:https?://[^/]*)?(?P<path>/[^?#\s]*)\S*")
_TOPIC = re.compile(r"(?:topic|queue):(.+)")


def find_api(index: Index, query: str) -> ApiUsage | None:
    """Doubtful calls, which make no edge because several services fit, are listed too, with their low confidence."""
    if topic := _TOPIC.fullmatch(query.strip()):
        return _find_topic(index, topic[1])
    return _find_endpoint(index, query) or _find_topic(index, query.strip())


def _find_topic(index: Index, topic: str) -> ApiUsage | None:
    """By its name, its exchange, or a queue that is bound to it. Subscribers count even if no publisher is indexed."""
    from polyharness_graph.apis.topics import End, Topics, edge_between

    topics = Topics(index.board("api"))
    ends = [end for repo, apis in index.collected("api").items() for end in topics.ends(repo, apis)]

    def is_meant(end: End) -> bool:
        return topic.casefold() in {name.strip("{}").casefold() for name in (end.topic, end.api.host) if name}

    matches = [match for match in topics.matches(ends) if is_meant(match[0]) or is_meant(match[1])]
    meant, matched = list(filter(is_meant, ends)), {subscriber for subscriber, _, _ in matches}
    calls = {match[0]: edge_between(*match) for match in matches}
    calls |= {end: edge_between(end, None, 1) for end in meant if end.api.role == "calls" and end not in matched}
    publishers = [end for end in meant if end.api.is_offer] + [publisher for _, publisher, _ in matches]
    if not (calls or publishers):
        return None
    name = next(name for end in meant for name in (end.topic, end.api.host) if topic.casefold() in name.casefold())
    return ApiUsage(name, sorted({end.service[0] for end in publishers}), list(calls.values()))


def _find_endpoint(index: Index, query: str) -> ApiUsage | None:
    protocols, readings = _readings(query.strip())
    collected = _of_protocols(index, protocols)
    for is_meant in readings:
        found = (Offer(repo, api) for repo, apis in collected.items() for api in apis if is_meant(api))
        if meant := [offer for offer in found if offer.api.is_offer]:
            return _usage(index, [*meant, *_as_documented(collected, meant)])
    return _unserved(collected, readings[0])


def _as_documented(collected: Collected, meant: list[Offer]) -> Iterator[Offer]:
    for repo in sorted({offer.repo for offer in meant}):
        names, in_code = {api.name for its, api in meant if its == repo}, code_behind(collected[repo])
        yield from (Offer(repo, api) for api in collected[repo] if api.is_offer and in_code.get(api.name) in names)


def api_names(index: Index, query: str) -> set[str]:
    """The known APIs of the sort that `query` looks like."""
    collected = _of_protocols(index, {"queue", *_readings(query.strip())[0]})
    return {api.name for apis in collected.values() for api in apis if api.is_offer and api.name}


def _of_protocols(index: Index, protocols: set[Protocol]) -> Collected:
    return {repo: [api for api in apis if api.protocol in protocols] for repo, apis in index.collected("api").items()}


def _readings(query: str) -> tuple[set[Protocol], list[Callable[[Api], bool]]]:
    """What the query can mean, the most literal first."""
    if not (asked := _ENDPOINT.fullmatch(query)):
        service = query.partition("/")[0]  # `shop.CartService/Get` is a question about its service.
        return {"grpc", "graphql"}, [lambda api: _has_name(api, (service if "." in service else query).casefold())]
    method, segments = split_endpoint(endpoint(asked["method"] or ANY_METHOD, asked["path"]))

    last_word = next((word for word in reversed(segments) if word != PARAMETER), "")

    def reading(agree: Callable[[Segments], bool], *, by_example: bool = False) -> Callable[[Api], bool]:
        def is_meant(api: Api) -> bool:
            if last_word not in api.name.lower() and not by_example:  # Spares splitting each of many thousand routes.
                return False
            served_method, route = split_endpoint(api.name)
            return (method == served_method or ANY_METHOD in (method, served_method)) and agree(route)

        return is_meant

    return {"http"}, [
        reading(lambda route: route == segments),
        reading(lambda route: bool(segments) and route[-len(segments) :] == segments),
        reading(lambda route: _accepts(route, segments), by_example=True),
    ]


def _has_name(api: Api, name: str) -> bool:
    return may_be_same(api.name.casefold(), name) if api.protocol == "grpc" else api.name.casefold() == name


def _accepts(route: Segments, path: Segments) -> bool:
    """Whether `/users/42` is a request for this route."""
    has_words = any(segment != PARAMETER for segment in route)
    return has_words and len(route) == len(path) and all(a in (b, PARAMETER) for a, b in zip(route, path, strict=True))


def _usage(index: Index, meant: list[Offer]) -> ApiUsage:
    names = {(repo, api.name) for repo, api in meant}
    calls = [
        edge
        for name in sorted({name for _, name in names})
        for edge in (*index.rows(Edge, name), *index.rows(DoubtfulEdge, name))
        if edge.kind == "api" and (edge.producer, edge.name) in names
    ]
    real = {(repo, api) for repo, api in meant if api.role == "serves" or (api.title and is_own_document(repo, api))}
    producers = {repo for repo, _ in real or meant} | {call.producer for call in calls}
    return ApiUsage(max(sorted(name for _, name in names), key=len), sorted(producers), calls)


def _unserved(collected: Collected, is_meant: Callable[[Api], bool]) -> ApiUsage | None:
    """The callers of an API whose server is not indexed. Their edges have no producer."""
    known = Offers(Offer(repo, api) for repo, apis in collected.items() for api in apis if api.protocol == "grpc")
    edges = [
        Edge(repo, "", "api", api.name, api.file, api.line, ecosystem=api.protocol, consumer_project=api.project)
        for repo, apis in collected.items()
        for api in apis
        # A stub of unknown package is taken to mean the known service of its name.
        if api.role == "calls" and is_meant(api) and not (api.protocol == "grpc" and known.reached_by(api))
    ]
    return ApiUsage(max(sorted(edge.name for edge in edges), key=len), [], edges) if edges else None
