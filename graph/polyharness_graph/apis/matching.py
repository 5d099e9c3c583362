"""Which service each call reaches, and how sure that is. docs/apis.md lists the confidences."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from polyharness_graph.apis.findings import Api
from polyharness_graph.apis.names import names_service, public_domain, service_keys, target_keys
from polyharness_graph.apis.offers import Offer, may_be_same
from polyharness_graph.apis.paths import MOST_RIVALS, Fit, Routes, distinctive
from polyharness_graph.model import DoubtfulEdge, Edge

_LEAST_CONFIDENCE = 0.5


class Match(NamedTuple):
    call: Api
    offer: Offer
    confidence: float

    def edge(self, repo: str) -> Edge:
        call, offered = self.call, self.offer.api
        return (Edge if self.confidence >= _LEAST_CONFIDENCE else DoubtfulEdge)(
            repo,
            self.offer.repo,
            "queue" if call.protocol == "queue" else "api",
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


class Matcher:
    def __init__(self, collected: Mapping[str, Sequence[Api]]) -> None:
        self._routes = Routes()
        self._by_name: dict[tuple[str, str], list[Offer]] = defaultdict(list)
        self._service_keys: set[str] = set()
        for repo, apis in collected.items():
            for api in (api for api in apis if api.role != "calls"):
                if api.protocol == "http":
                    self._routes.add(Offer(repo, api))
                    self._service_keys |= service_keys(repo, api.project)
                else:
                    self._by_name[_short_name(api)].append(Offer(repo, api))

    def offers_for(self, call: Api) -> list[Offer]:
        """All that the call could reach, going by its name alone."""
        if call.protocol == "http":
            return [offer for _, offer in self._routes.reached_by(call.name)]
        offers = self._by_name.get(_short_name(call), ())
        return [offer for offer in offers if may_be_same(offer.api.name, call.name)]

    def matches(self, repo: str, apis: Sequence[Api]) -> Iterator[Match]:
        """Where a repo's calls lead out of their projects. Services that fit equally well share the confidence."""
        best = [(call, self._best(repo, call)) for call in apis if call.role == "calls"]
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

    def _best(self, repo: str, call: Api, known_repos: Collection[str] = ()) -> list[_Candidate]:
        def rank(candidate: _Candidate) -> tuple[object, ...]:
            offer = candidate.offer
            nearness = (offer.repo == repo, offer.service == (repo, call.project))
            return candidate.is_named, nearness, candidate.shared_words, offer.standing(candidate.leftover_segments)

        if call.protocol == "http":
            candidates = list(self._http_candidates(repo, call, known_repos))
        else:
            candidates = [_Candidate(offer, _name_confidence(call, offer.api)) for offer in self.offers_for(call)]
        ranks = list(map(rank, candidates))
        top = max(ranks, default=None)
        best = {one.offer.service: one for one, its_rank in zip(candidates, ranks, strict=True) if its_rank == top}
        return [best[service] for service in sorted(best) if best[service].confidence >= _LEAST_CONFIDENCE]

    def _http_candidates(self, repo: str, call: Api, known_repos: Collection[str]) -> Iterator[_Candidate]:
        domain = public_domain(call.host)
        is_meant_for_another = not self._service_keys.isdisjoint(target_keys(call.host))
        tags = {repo, call.host, *known_repos}.union(*map(target_keys, (call.host, *call.name.split("/")[1:4])))
        for fit, offer in self._routes.reached_by(call.name, tags, only_tagged=is_meant_for_another):
            words, shared, leftover = distinctive(fit.shared), len(fit.shared), len(fit.gateway + fit.base)
            is_near = offer.repo == repo
            if _is_named(call, offer):
                yield _Candidate(offer, 0.95 if shared and not leftover else 0.85, True, shared, leftover)
            elif domain and domain != offer.repo.partition("/")[0].lower():
                continue
            elif (words or is_near) and any(names_service(word, *offer.service) for word in fit.gateway):
                yield _Candidate(offer, 0.85, False, shared + 1, leftover)
            elif words and not is_meant_for_another:
                yield _Candidate(offer, _path_confidence(call, fit, is_near=is_near), False, shared, leftover)


def _client(call: Api) -> tuple[str, str, str]:
    return call.project, call.protocol, call.host


def _short_name(api: Api) -> tuple[str, str]:
    return api.protocol, api.name.rpartition(".")[2] if api.protocol == "grpc" else api.name


def _is_named(call: Api, offer: Offer) -> bool:
    if call.host == offer.api.host and (target_keys(call.host) or public_domain(call.host)):
        return True
    return names_service(call.host, *offer.service)


def _path_confidence(call: Api, fit: Fit, *, is_near: bool) -> float:
    confidence = 0.6 if distinctive(fit.shared) == 1 else 0.75
    if leftover := fit.gateway + fit.base:
        confidence -= 0.15 if distinctive(leftover) else 0.05
    if target_keys(call.host):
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
