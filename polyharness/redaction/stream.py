"""Redaction of text that arrives in pieces."""

import re
from collections.abc import Callable, Iterable

from polyharness.redaction.spans import Span, blank_out

_CONTEXT = 240
_LONGEST_WAIT = 16_000
_WORD_CHARACTERS = "".join(map(chr, range(ord("!"), ord("~") + 1)))
_OPEN_BLOCK = re.compile(r"-----BEGIN(?!.*-----END [A-Z ]*-----)", re.DOTALL)


class RedactingStream:
    """Holds back the end of the text for as long as more text could make it part of a secret."""

    def __init__(self, find: Callable[[str], list[Span]], known_values: Callable[[], Iterable[str]]) -> None:
        self._find = find
        self._known_values = known_values
        self._passed = ""  # The end of what was let through: `password = ` there makes the next word a secret.
        self._held = ""

    def feed(self, piece: str) -> str:
        """The text that is now safe to let through, which may be none."""
        self._held += piece
        return self._release(self._settled_length())

    def flush(self) -> str:
        """The rest, once no more will come."""
        return self._release(len(self._held))

    def _settled_length(self) -> int:
        held = self._held
        if len(held) > _LONGEST_WAIT:
            return len(held) - _CONTEXT
        block = _OPEN_BLOCK.search(held)
        limit = min([block.start() if block else len(held), *(_start_of_prefix(held, v) for v in self._known_values())])
        return len(held[:limit].rstrip(_WORD_CHARACTERS))

    def _release(self, length: int) -> str:
        if not length:
            return ""
        text, start = self._passed + self._held, len(self._passed)
        spans = self._find(text)
        end = start + length
        end = max(start, next((span.start for span in spans if span.start < end < span.end), end))
        self._passed, self._held = text[max(0, end - _CONTEXT) : end], text[end:]
        return blank_out(text, spans, start, end) if end > start else ""


def _start_of_prefix(text: str, value: str) -> int:
    """Where `text` ends in the beginning of `value`, or else its length."""
    start = text.find(value[0], max(0, len(text) - len(value) + 1))
    while start >= 0 and not value.startswith(text[start:]):
        start = text.find(value[0], start + 1)
    return start if start >= 0 else len(text)
