"""Where in a text the secrets are."""

from collections.abc import Iterable
from typing import NamedTuple

REDACTED = "[redacted]"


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
