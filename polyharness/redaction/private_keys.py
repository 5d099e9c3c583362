"""Private keys, whole or in part."""

import re
from collections.abc import Iterator

from polyharness.redaction.spans import Span

LONGEST_KEY = 10_000
_RULE = "private key"
_WHOLE = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:\s|\\[nr])*+(?:(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{1,80}|[-+>]?[A-Za-z0-9+/=]{16,}+))++"
    r"(?:[-+>\sA-Za-z0-9/=\\]{0,40}?-----END [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----)?"
)
_MARKER = re.compile(r"-----(?:BEGIN|(?P<end>END)) (?:[A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?|OpenVPN Static key V1)-----")
# It reads the same backwards. A gap holds no marker, and a line of hex digits is a hash.
_LINES = re.compile(r"(?s)(?:(?:(?!-----).){0,160}?(?![0-9a-f]{60})[A-Za-z0-9+/=]{60,}+)++")
_OTHER_FORMATS = (
    re.compile(r"Private-Lines: \d{1,3}\s{1,2}((?:[A-Za-z0-9+/=]{4,}+(?:\r?\n(?!Private-MAC))?)++)"),
    re.compile(r"-----BEGIN OpenVPN Static key V1-----\s{1,2}((?:\s{0,2}[0-9a-f]{32})++)"),
    # A PEM file in base64, as Kubernetes holds it: `-----BEGIN`, and then `PRIVATE` at any of three alignments.
    re.compile(r"(LS0tLS1CRUdJTi[A-Za-z0-9+/]{0,24}?(?:UFJJVkFU|BSSVZBVE|QUklWQVRF)[A-Za-z0-9+/=]++)"),
)


def private_key_spans(text: str) -> Iterator[Span]:
    yield from (Span(*found.span(), _RULE) for found in _WHOLE.finditer(text))
    yield from (Span(*found.span(1), _RULE) for pattern in _OTHER_FORMATS for found in pattern.finditer(text))
    yield from _heads_and_tails(text)


def _heads_and_tails(text: str) -> Iterator[Span]:
    """As a tool prints them: each line may follow a number or a file's name."""
    for marker in _MARKER.finditer(text):
        if marker["end"]:
            before = text[max(0, marker.start() - LONGEST_KEY) : marker.start()]
            if lines := _LINES.match(before[::-1]):
                yield Span(marker.start() - lines.end(), marker.end(), _RULE)
        elif lines := _LINES.match(text, marker.end(), marker.end() + LONGEST_KEY):
            yield Span(marker.start(), lines.end(), _RULE)
