"""Where in a text the secrets are."""

import re
import string
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

REDACTED = "[redacted]"

# Colours, as a terminal gets them and as JSON or a shell spells them.
COLOUR = re.compile(r"(?:\x1b|\\(?:u001[bB]|x1[bB]|033|e))(?:\[[0-9;:]{0,40}[mK]|\(B)")
_BEFORE_CUE, _AFTER_CUE = 120, 600
_LOWER_CASE = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


class Span(NamedTuple):
    start: int
    end: int
    rule: str


def merged(spans: Iterable[Span]) -> list[Span]:
    """In order, with overlapping spans joined."""
    result: list[Span] = []
    for span in sorted(spans):
        if result and span.start <= result[-1].end:
            result[-1] = result[-1]._replace(end=max(span.end, result[-1].end))
        else:
            result.append(span)
    return result


def blank_out(text: str, spans: Iterable[Span], start: int = 0, end: int | None = None) -> str:
    """`text[start:end]`, with what the merged `spans` cover of it replaced."""
    end = len(text) if end is None else end
    pieces = []
    for span in spans:
        if span.end > start and span.start < end:
            pieces += [text[start : span.start], REDACTED]
            start = span.end
    return "".join(pieces) + text[start:end]


def lower_case(text: str) -> str:
    """With every character in its place, which `str.lower` does not promise."""
    lowered = text.lower()
    return lowered if len(lowered) == len(text) else text.translate(_LOWER_CASE)


def matches_near(pattern: re.Pattern[str], text: str, cue: re.Pattern[str], lowered: str) -> Iterator[re.Match[str]]:
    """The matches of `pattern` that start near a `cue` in the `lowered` text. A cue is far quicker to look for."""
    position = 0
    while hint := cue.search(lowered, position):
        start, end = max(position, hint.start() - _BEFORE_CUE), hint.end() + _AFTER_CUE
        near = pattern.search(text, start, end + _AFTER_CUE)
        if not near or near.start() >= end:
            position = end - _BEFORE_CUE
        elif found := pattern.match(text, near.start()):  # The window may have cut it short.
            position = max(found.end(), found.start() + 1)
            yield found
        else:
            position = near.start() + 1


def through_colours(text: str, find: Callable[[str], Iterable[Span]]) -> list[Span]:
    """What `find` sees in the text as a terminal would show it, at its places in the text as it is."""
    places, removed = [], [0]
    for colour in COLOUR.finditer(text):
        places.append(colour.start() - removed[-1])
        removed.append(removed[-1] + len(colour[0]))
    return [
        Span(start + removed[bisect_right(places, start)], end + removed[bisect_left(places, end)], rule)
        for start, end, rule in merged(find(COLOUR.sub("", text)))
    ]
