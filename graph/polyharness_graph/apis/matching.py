"""Which service each call reaches, and how sure that is. docs/reference/apis.md lists the confidences."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from polyharness_graph.apis.directory import Directory
from polyharness_graph.apis.findings import Api
from polyharness_graph.apis.forwarding import Gateways
from polyharness_graph.apis.names import names_service, public_domain, service_keys, target_keys
from polyharness_graph.apis.offers import Offer, Service, may_be_same
from polyharness_graph.apis.paths import MOST_RIVALS, Fit, Routes, distinctive
from polyharness_graph.apis.urls import PARAMETER, endpoint, split_endpoint
from polyharness_graph.board import Board, Key, Note
from polyharness_graph.model import DoubtfulEdge, Edge

_LEAST_CONFIDENCE = 0.5
_MANY_CALLS = 4


class Match(NamedTuple):
    call: Api
    offer: Offer
    confidence: float

    def edge(self, repo: str) -> Edge:
        call, offered = self.call, self.offer.api
        return (Edge if self.confidence >= _LEAST_CONFIDENCE else DoubtfulEdge)(
            repo,
            self.offer.repo,
            "api",
            offered.name,
            call.file,
            call.line,
            round(self.confidence, 2),
            call.protocol,
            consumer_project=call.project,
            producer_project=offered.project,
        )


class _Candidate(NamedTuple):
    offer: Offer
    confidence: float
    is_named: bool = False
    shared_words: int = 0
    leftover_segments: int = 0
    is_hinted: bool = False
    """By a common port, or by the name of the class that makes the call."""


class Offers:
    """A few that are at hand."""

    def __init__(self, offers: Iterable[Offer]) -> None:
        self._by_name: dict[tuple[str, str], list[Offer]] = defaultdict(list)
        offers = [offer for offer in offers if offer.api.is_offer and offer.api.protocol != "queue"]
        self._routes = Routes(offer for offer in offers if offer.api.protocol == "http")
        for offer in offers:
            self._by_name[_short_name(offer.api)].append(offer)

    def reached_by(self, call: Api) -> list[Offer]:
        """Going by its name alone."""
        if call.protocol == "http":
            return [offer for _, offer in self._routes.reached_by(call.name)]
        return _of_its_name(call, self._by_name.get(_short_name(call), ()))


def offer_notes(repo: str, apis: Sequence[Api], _: Board) -> Iterator[Note]:
    # Without their places, offers that only move in their files disturb no caller.
    offers = [api._replace(file="", line=0) for api in apis if api.is_offer and api.protocol != "queue"]
    yield from ((("offer", *_short_name(api)), Offer(repo, api)) for api in offers if api.protocol != "http")
    routes = [api for api in offers if api.protocol == "http"]
    for api in routes:
        plain = (repo, *api)  # Named tuples are slow to pickle.
        yield from ((key, plain) for key in _keys_of_route(repo, api))
    yield from (
        (("serves as", key), True) for key in {key for api in routes for key in service_keys(repo, api.project)}
    )


def _keys_of_route(repo: str, api: Api) -> Iterator[Key]:
    """Its repo and its last distinctive word. If it ends like `/health`, also what its service is called."""
    yield "routes of", repo
    yield from (("routes with", word) for word in _distinctive_words(api)[-1:])
    words = tuple(word for word in split_endpoint(api.name)[1] if word != PARAMETER)
    if not distinctive(words[-1:]):
        yield from (("commonplace routes as", key) for key in service_keys(repo, api.project))
        yield from [("commonplace routes at", api.host)] if api.host else ()


class Matcher:
    """For the calls of one repo."""

    def __init__(self, board: Board) -> None:
        self._board = board
        self._directory = Directory(board)
        self._gateways = Gateways(board)

    def matches(self, repo: str, apis: Sequence[Api]) -> Iterator[Match]:
        """Where a repo's calls lead out of their projects. Services that fit equally well share the confidence."""
        calls = [api for api in apis if api.role == "calls" and api.protocol in ("http", "grpc", "graphql")]
        trusted = self._own_domains(repo, calls)
        calls = [call._replace(host="", via="") if _client(call) in trusted else call for call in calls]
        best = [(call, self._best(repo, call)) for call in calls]
        certain = {(call.project, found[0].offer.service) for call, found in best if len(found) == 1}
        at_home: Counter[tuple[str, str, str]] = Counter()
        for call, found in best:
            at_home[_client(call)] += 1 if found and found[0].offer.repo == repo else -1
        for call, found in best:
            if len(found) > MOST_RIVALS and (known := {to[0] for project, to in certain if project == call.project}):
                found = self._best(repo, call, known)  # A familiar service may have been lost in the crowd.
            if at_home[_client(call)] > 0:
                # A client that mostly talks to its own repo needs more than one word to be sent elsewhere.
                found = [candidate for candidate in found if candidate.offer.repo == repo or candidate.confidence > 0.6]
            familiar = [candidate for candidate in found if (call.project, candidate.offer.service) in certain]
            rivals = familiar or found
            for candidate in rivals:
                if len(rivals) <= MOST_RIVALS and candidate.offer.service != (repo, call.project):
                    yield Match(call, candidate.offer, candidate.confidence / len(rivals))

    def _own_domains(self, repo: str, calls: Sequence[Api]) -> set[tuple[str, str, str]]:
        """A public host is one of the indexed services after all, if that serves most of many calls to it."""
        names: dict[tuple[str, str, str], dict[str, Api]] = defaultdict(dict)
        for call in (call for call in calls if call.protocol == "http" and public_domain(call.host)):
            names[_client(call)][call.name] = call._replace(host="", via="")
        trusted = set()
        for client, distinct in names.items():
            reached = Counter(one.offer.service for call in distinct.values() for one in self._best(repo, call))
            if max(reached.values(), default=0) >= max(_MANY_CALLS, len(distinct) / 2):
                trusted.add(client)
        return trusted

    def _best(self, repo: str, call: Api, known_repos: Collection[str] = ()) -> list[_Candidate]:
        def rank(candidate: _Candidate) -> tuple[object, ...]:
            offer = candidate.offer
            nearness = (offer.repo == repo, offer.service == (repo, call.project))
            standing = offer.standing(candidate.leftover_segments)
            return candidate.is_named, nearness, candidate.shared_words, candidate.is_hinted, standing

        if call.protocol == "http":
            candidates = list(self._http_candidates(repo, call, known_repos))
        else:
            offers = _of_its_name(call, self._board.read("offer", *_short_name(call)))
            candidates = [_Candidate(offer, _name_confidence(call, offer.api)) for offer in offers]
        ranks = list(map(rank, candidates))
        top = max(ranks, default=None)
        best = {one.offer.service: one for one, its_rank in zip(candidates, ranks, strict=True) if its_rank == top}
        return [best[service] for service in sorted(best) if best[service].confidence >= _LEAST_CONFIDENCE]

    def _http_candidates(self, repo: str, call: Api, known_repos: Collection[str]) -> Iterator[_Candidate]:
        location = self._directory.locate((repo, call.project), call)
        named = location.service if location.confidence else None
        call = call._replace(host=location.host)
        is_behind_gateway = named in self._gateways
        method, _, path = call.name.partition(" ")
        if is_behind_gateway and not path.startswith(location.prefix):
            call = call._replace(name=endpoint(method, location.prefix + path))
        yield from self._rewritten(repo, call, named)
        domain = public_domain(call.host)
        is_meant_for_another = bool(named) or any(self._board.read("serves as", key) for key in target_keys(call.host))
        is_meant_for_another &= not is_behind_gateway
        if named and is_meant_for_another:
            fits: Iterable[tuple[Fit, Offer]] = self._routes_of(named[0]).reached_by(call.name)
        else:
            likely = {repo, *known_repos, *([location.service[0]] if location.service else ())}
            fits = [*self._by_word(call, likely, is_meant_for_another), *self._by_commonplace(repo, call, named)]
            fits.sort(key=lambda found: _order(found[0]))
        for fit, offer in fits:
            words, shared, leftover = distinctive(fit.shared), len(fit.shared), len(fit.gateway + fit.base)
            is_near = offer.repo == repo
            if _is_part_of(offer.service, named) if named else _is_named(call, offer):
                yield _Candidate(offer, 0.95 if shared and not leftover else 0.85, True, shared, leftover)
            elif (domain and domain != offer.repo.partition("/")[0].lower()) or (is_meant_for_another and named):
                continue
            elif (words or is_near) and any(names_service(word, *offer.service) for word in fit.gateway):
                yield _Candidate(offer, 0.85, False, shared + 1, leftover)
            elif words and not is_meant_for_another:
                is_hinted = offer.service == location.service or names_service(f"{{{call.title}}}", *offer.service)
                confidence = _path_confidence(call, fit, is_near=is_near, is_explained=is_hinted or is_behind_gateway)
                yield _Candidate(offer, confidence, False, shared, leftover, is_hinted)

    def _by_word(self, call: Api, likely_repos: set[str], only_tagged: bool) -> Iterator[tuple[Fit, Offer]]:
        """The routes of any repo that share a distinctive word with the call."""
        tags = likely_repos.union([call.host], *map(target_keys, (call.host, *call.name.split("/")[1:4])))
        for word in dict.fromkeys(_distinctive_words(call)):
            routes = self._board.derived(_routes, "routes with", word)
            fits = routes.reached_by(call.name, tags, only_tagged=only_tagged)
            yield from (found for found in fits if distinctive(found[0].shared))

    def _by_commonplace(self, repo: str, call: Api, named: Service | None) -> Iterator[tuple[Fit, Offer]]:
        """A path such as `/health` leads only to the caller's own repo, or to one that the host names."""
        keys = [("commonplace routes as", key) for key in sorted(target_keys(call.host))]
        keys += [("commonplace routes at", call.host)] if keys or public_domain(call.host) else []
        keys = [*([("routes of", named[0])] if named else keys), ("routes of", repo)]
        fits = (found for key in keys for found in self._board.derived(_routes, *key).reached_by(call.name))
        return (found for found in fits if not distinctive(found[0].shared))

    def _routes_of(self, repo: str) -> Routes:
        return self._board.derived(_routes, "routes of", repo)

    def _rewritten(self, repo: str, call: Api, named: Service | None) -> Iterator[_Candidate]:
        """The routes that the call reaches under another path than it was made with."""
        for target, name, is_sure in self._gateways.forwarded((repo, call.project), call, named):
            for fit, offer in self._routes_of(target[0]).reached_by(name):
                if _is_part_of(offer.service, target) and (is_sure or distinctive(fit.shared)):
                    yield _Candidate(offer, 0.85, is_sure, len(fit.shared) + 1, len(fit.gateway + fit.base))
        method, segments = split_endpoint(call.name)
        if named and segments[1:] and names_service(segments[0], *named):
            # The service may be deployed under its name, which its routes do not show.
            shortened = f"{method} /{'/'.join(segments[1:])}"
            for _, offer in self._routes_of(named[0]).reached_by(shortened):
                if _is_part_of(offer.service, named) and len(split_endpoint(offer.api.name)[1]) == len(segments) - 1:
                    yield _Candidate(offer, 0.85, True, 0, 1)


def _routes(board: Board, *key: str) -> Routes:
    return Routes(Offer(repo, Api(*fields)) for repo, *fields in board.read(*key))


def _distinctive_words(api: Api) -> list[str]:
    return [word for word in split_endpoint(api.name)[1] if distinctive((word,))]


def _order(fit: Fit) -> tuple[int, list[bool]]:
    """That in which `Routes` gives them. Of one service's routes that fit equally well, the last is named."""
    return len(fit.ending), [segment == PARAMETER for segment in reversed(fit.ending)]


def _of_its_name(call: Api, offers: Iterable[Offer]) -> list[Offer]:
    return [offer for offer in offers if may_be_same(offer.api.name, call.name)]


def _is_part_of(service: Service, named: Service | None) -> bool:
    """A repo that is one service may keep its routes in a module."""
    return bool(named and (service == named or (service[0] == named[0] and named[1] == ".")))


def _client(call: Api) -> tuple[str, str, str]:
    return call.project, call.protocol, call.host


def _short_name(api: Api) -> tuple[str, str]:
    return api.protocol, api.name.rpartition(".")[2] if api.protocol == "grpc" else api.name


def _is_named(call: Api, offer: Offer) -> bool:
    if call.host == offer.api.host and (target_keys(call.host) or public_domain(call.host)):
        return True
    return names_service(call.host, *offer.service)


def _path_confidence(call: Api, fit: Fit, *, is_near: bool, is_explained: bool) -> float:
    confidence = 0.6 if distinctive(fit.shared) == 1 else 0.75
    if leftover := fit.gateway + fit.base:
        confidence -= 0.15 if distinctive(leftover) else 0.05
    if target_keys(call.host) and not is_explained:
        confidence -= 0.2  # It names something, and not this service.
    return confidence + (0.15 if is_near else 0)


def _name_confidence(call: Api, offered: Api) -> float:
    if call.protocol == "graphql":
        return 0.8 if offered.role == "serves" else 0.7
    if offered.role == "declares":
        return 0.6
    if "." in call.name and "." in offered.name:
        return 0.95
    return 0.8 if "." in call.name or call.name.endswith("Service") else 0.6
