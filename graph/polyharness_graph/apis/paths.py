"""Routes indexed for the calls that could reach them, and how much a shared path proves."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import islice
from typing import NamedTuple

from polyharness_graph.apis.names import service_keys
from polyharness_graph.apis.offers import Offer
from polyharness_graph.apis.urls import ANY_METHOD, PARAMETER, split_endpoint

Segments = tuple[str, ...]

MOST_RIVALS = 5
"""A call that fits more services than this, all equally well, says nothing about any of them."""
_COMMONPLACE = re.compile(
    r"[_-]*(?:api|rest|v\d\w*|internal|public|health\w*|(?:ready|live)z?|(?:readi|live)ness|ping|status|metrics|version"
    r"|info|config|docs|debug|static|index(?:\.html)?|robots\.txt|favicon\.ico|graphql|log(?:in|out)|auth|oauth2?|token"
    r"|callback|webhooks?|search|test|data|\.well-known|(?:openapi|swagger)\.json|)",
    re.IGNORECASE,
)


class Fit(NamedTuple):
    """How a call's path and a route's agree, from their ends. Only one of them can have segments left over."""

    shared: Segments
    """The words that both spell out."""
    gateway: Segments
    """What only the call has in front."""
    base: Segments
    """What only the route has in front."""
    ending: Segments
    """The rest of the route."""


class _Route(NamedTuple):
    base: Segments
    offer: Offer


class _Crowd(list[_Route]):
    """The routes that end alike. A thousand services can share `/health`, so no call is held against them all."""

    def shortlist(self, tags: Collection[str], *, with_foremost: bool) -> list[_Route]:
        if len(self) <= MOST_RIVALS:
            return self
        tagged = [route for tag in sorted(tags) for route in self._tagged.get(tag, ())]
        return self._foremost + tagged if with_foremost else tagged

    @cached_property
    def _foremost(self) -> list[_Route]:
        """Enough to find the winner, or to see that there are too many."""
        standings = [route.offer.standing(len(route.base)) for route in self]
        highest = max(standings)
        by_service = {route.offer.service: route for route, its in zip(self, standings, strict=True) if its == highest}
        return list(islice(by_service.values(), MOST_RIVALS + 1))

    @cached_property
    def _tagged(self) -> dict[str, list[_Route]]:
        tagged = defaultdict(list)
        for route in self:
            for tag in {route.offer.repo, route.offer.api.host, *service_keys(*route.offer.service)} - {""}:
                tagged[tag].append(route)
        return tagged


class Routes:
    def __init__(self, offers: Iterable[Offer]) -> None:
        # Each route stands under every ending of its path, by its method and by whether that is its whole path.
        self._by_ending: dict[Segments, dict[tuple[str, bool], _Crowd]] = defaultdict(lambda: defaultdict(_Crowd))
        for offer in offers:
            self._add(offer)

    def _add(self, offer: Offer) -> None:
        method, segments = split_endpoint(offer.api.name)
        for start in range(len(segments) or 1):
            base, crowds = segments[:start], self._by_ending[segments[start:]]
            if _may_be_prefix(base):
                crowds[method, not base].append(_Route(base, offer))

    def reached_by(
        self, name: str, tags: Collection[str] | None = None, *, only_tagged: bool = False
    ) -> Iterator[tuple[Fit, Offer]]:
        """With `tags`, a crowd is cut to its foremost and to the repos, hosts and service keys among the tags."""
        called_method, called = split_endpoint(name)
        for ending in self._endings(called):
            gateway, shared = called[: len(called) - len(ending)], tuple(word for word in ending if word != PARAMETER)
            for (method, is_whole), crowd in self._by_ending.get(ending, {}).items():
                has_method = method == called_method or ANY_METHOD in (method, called_method)
                # Parameters alone fit only a path of the same length.
                has_path = (is_whole and not gateway) or (shared and (is_whole or not gateway))
                if has_method and has_path and _may_be_prefix(gateway):
                    by_path = not only_tagged and distinctive(shared) > 0
                    for base, offer in crowd if tags is None else crowd.shortlist(tags, with_foremost=by_path):
                        yield Fit(shared, gateway, base, ending), offer

    def _endings(self, called: Segments) -> Iterator[Segments]:
        """Those of routes that accept the same number of segments at the end of the call."""
        endings: list[Segments] = [()]
        yield from endings
        for word in reversed(called):
            longer = ((segment, *ending) for ending in endings for segment in dict.fromkeys((word, PARAMETER)))
            endings = [ending for ending in longer if ending in self._by_ending]
            yield from endings


@lru_cache(maxsize=4096)
def distinctive(segments: Segments) -> int:
    """How many of these words are not found in nearly every service."""
    return sum(segment != PARAMETER and not _COMMONPLACE.fullmatch(segment) for segment in segments)


def _may_be_prefix(segments: Segments) -> bool:
    """A prefix can hold a tenant, but `/posts/{id}/comments` is not `/comments`."""
    return not (PARAMETER in segments and distinctive(segments))
