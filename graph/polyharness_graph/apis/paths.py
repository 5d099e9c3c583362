"""Routes indexed for the calls that could reach them, and how much a shared path proves."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from polyharness_graph.apis.urls import ANY_METHOD, PARAMETER, split_endpoint

Item = TypeVar("Item")
Segments = tuple[str, ...]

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

    def add(self, name: str, item: Item) -> None:
        method, segments = split_endpoint(name)
        self._routes[next(_anchors(segments))].setdefault((method, segments), []).append(item)

    def reached_by(self, name: str) -> Iterator[tuple[Fit, list[Item]]]:
        called_method, called = split_endpoint(name)
        for anchor in _anchors(called):
            for (method, route), items in self._routes.get(anchor, {}).items():
                if (method == called_method or ANY_METHOD in (method, called_method)) and (fit := _fit(called, route)):
                    yield fit, items


def distinctive(segments: Segments) -> int:
    """How many of these words are not found in nearly every service."""
    return sum(not _COMMONPLACE.fullmatch(segment) for segment in segments)


def _anchors(segments: Segments) -> Iterator[tuple[str, int]]:
    yield from ((word, distance) for distance, word in enumerate(reversed(segments)) if word != PARAMETER)
    yield PARAMETER, len(segments)


def _fit(called: Segments, route: Segments) -> Fit | None:
    length = min(len(called), len(route))
    gateway, base = called[: len(called) - length], route[: len(route) - length]
    pairs = list(zip(called[len(gateway) :], route[len(base) :], strict=True))
    if PARAMETER in gateway + base or any(served not in (asked, PARAMETER) for asked, served in pairs):
        return None
    return Fit(tuple(served for _, served in pairs if served != PARAMETER), gateway, base)
