"""Routes indexed for the calls that could reach them, and how much a shared path proves."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Generic, TypeVar

from polyharness_graph.apis.urls import ANY_METHOD, PARAMETER, split_endpoint

Item = TypeVar("Item")
Segments = tuple[str, ...]

_CROWD = 10
_COMMONPLACE = re.compile(
    r"[_-]*(?:api|rest|v\d\w*|internal|public|health\w*|(?:ready|live)z?|(?:readi|live)ness|ping|status|metrics|version"
    r"|info|config|docs|debug|static|index(?:\.html)?|robots\.txt|favicon\.ico|graphql|log(?:in|out)|auth|oauth2?|token"
    r"|callback|webhooks?|search|test|data|\.well-known|(?:openapi|swagger)\.json|)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Fit:
    """How a call's path and a route's agree, from their ends. Only one of them can have segments left over."""

    shared: Segments
    """The words that both spell out."""
    gateway: Segments
    """What only the call has in front."""
    base: Segments
    """What only the route has in front."""


class Routes(Generic[Item]):
    def __init__(self) -> None:
        # By the route's last word and its distance from the end.
        self._routes: dict[tuple[str, int], dict[tuple[str, Segments], list[Item]]] = defaultdict(dict)
        self._tagged: dict[tuple[str, Segments, str], list[Item]] = defaultdict(list)

    def add(self, name: str, item: Item, tags: Collection[str]) -> None:
        method, segments = split_endpoint(name)
        self._routes[next(_anchors(segments))].setdefault((method, segments), []).append(item)
        for tag in tags:
            self._tagged[method, segments, tag].append(item)

    def reached_by(self, name: str, tags: Collection[str] | None = None) -> Iterator[tuple[Fit, list[Item]]]:
        """A thousand services can share `/health`. With `tags`, such a crowd is cut to a few and those so tagged."""
        called_method, called = split_endpoint(name)
        for anchor in _anchors(called):
            for (method, route), items in self._routes.get(anchor, {}).items():
                if (method == called_method or ANY_METHOD in (method, called_method)) and (fit := _fit(called, route)):
                    if tags is not None and len(items) > _CROWD:
                        tagged = (item for tag in tags for item in self._tagged.get((method, route, tag), ()))
                        items = [*items[:_CROWD], *tagged]
                    yield fit, items


@lru_cache(maxsize=4096)
def distinctive(segments: Segments) -> int:
    """How many of these words are not found in nearly every service."""
    return sum(segment != PARAMETER and not _COMMONPLACE.fullmatch(segment) for segment in segments)


def _anchors(segments: Segments) -> Iterator[tuple[str, int]]:
    yield from ((word, distance) for distance, word in enumerate(reversed(segments)) if word != PARAMETER)
    yield PARAMETER, len(segments)


def _fit(called: Segments, route: Segments) -> Fit | None:
    length = min(len(called), len(route))
    gateway, base = called[: len(called) - length], route[: len(route) - length]
    pairs = list(zip(called[len(gateway) :], route[len(base) :], strict=True))
    if any(served not in (asked, PARAMETER) for asked, served in pairs):
        return None
    if PARAMETER in gateway + base and distinctive(gateway + base):
        return None  # A prefix can hold a tenant, but `/posts/{id}/comments` is not `/comments`.
    return Fit(tuple(served for _, served in pairs if served != PARAMETER), gateway, base)
