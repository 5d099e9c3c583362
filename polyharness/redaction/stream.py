"""Redaction of text that arrives in pieces."""

import re
from collections.abc import Callable, Iterable
from functools import cache

from polyharness.redaction.spans import COLOUR, Span, blank_out, lower_case

_CONTEXT = 2400
"""No rule reads further back than this, but for the lines of a key."""
_LONGEST_WAIT = 16_000
_REACH = 600
"""No rule reads further than this beyond the start of a secret, but for the rest of a word or of a key."""
_WORD_CHARACTERS = "".join(map(chr, range(ord("!"), ord("~") + 1))) + "\x1b"
_OPEN_BLOCK = re.compile(r"-----BEGIN(?!.*-----END [\w ]*-----)", re.DOTALL)
_SYNTAX = re.compile(r"""[=:"|(<\[{@\t;\d\x1b]|,\S|(?<!\w)['-]\S|phrase|mnemonic|(?<!\S)(?:\w{1,20}-){3}""")
_OPENERS = (":", "|", ">", ">-", "|-", "(", "=", ",", "\\")
# What the next lines can still turn into a secret: the tail of a private key, or a value before its name.
_KEY_LINE = re.compile(r"(?<![A-Za-z0-9+/=])(?![0-9a-f]{60})[A-Za-z0-9+/=]{60,}+")
_LONGEST_GAP = 240
_BEFORE_ITS_NAME = re.compile(r"alue\W|(?<!\S)(?=\S{6})\S{0,64}[\d-]\S{0,64} (?:[ai]|[ai]s|[ai]s [ a-z]{0,40})?\Z")
_OPEN_VALUE = re.compile(r"[vV]alue\\?[\"']?[ \t]*[:=].*\n.*\Z|\bcat \S+(?:\n(?:.+\n){0,8}.*)?\Z")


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
            return len(held) - _REACH
        block = _OPEN_BLOCK.search(held)
        limits = (
            block.start() if block else len(held),
            self._start_of_open_line(),
            _start_of_key_lines(held),
            *(_start_of_prefix(held, value) for value in self._known_values()),
        )
        return len(held[: min(limits)].rstrip(_WORD_CHARACTERS))

    def _start_of_open_line(self) -> int:
        """Near a word that rules look for, the rest of a line with syntax in it counts. Prose goes word by word."""
        text = self._passed + self._held
        reach = max(0, len(text) - _REACH)
        if value := _OPEN_VALUE.search(text, reach):
            return max(0, value.start() - len(self._passed))
        line_start = max(reach, text.rfind("\n") + 1)
        continues = text[:line_start].rstrip().endswith(_OPENERS)
        syntax = _SYNTAX.search(text, line_start)
        if not (continues or syntax):
            return len(self._held)
        if _BEFORE_ITS_NAME.search(text, line_start) or _cues().search(lower_case(COLOUR.sub("", text))):
            return max(0, (syntax.start() if syntax and not continues else line_start) - len(self._passed))
        return len(self._held)

    def _release(self, length: int) -> str:
        if not length:
            return ""
        text, start = self._passed + self._held, len(self._passed)
        spans = self._find(text)
        end = start + length
        end = max(start, next((span.start for span in spans if span.start < end < span.end), end))
        self._passed, self._held = text[max(0, end - _CONTEXT) : end], text[end:]
        return blank_out(text, spans, start, end) if end > start else ""


@cache
def _cues() -> re.Pattern[str]:
    from polyharness.redaction.finders import CUES

    return re.compile(CUES)


def _start_of_key_lines(text: str) -> int:
    """Where the lines of base64 that `text` ends in begin, or else its length."""
    start = len(text)
    for line in reversed(list(_KEY_LINE.finditer(text))):
        if start - line.end() > _LONGEST_GAP:
            break
        start = line.start()
    return start


def _start_of_prefix(text: str, value: str) -> int:
    """Where `text` ends in the beginning of `value`, or else its length."""
    start = text.find(value[0], max(0, len(text) - len(value) + 1))
    while start >= 0 and not value.startswith(text[start:]):
        start = text.find(value[0], start + 1)
    return start if start >= 0 else len(text)
