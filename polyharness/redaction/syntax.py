"""Where a value ends, with or without quotes, in a language that is not known."""

import re
from typing import NamedTuple

from polyharness.redaction.spans import Span

LONGEST_JUDGED = 200
"""A longer value is judged by this much of it."""

_OPENING = re.compile(r"""(?:[@a-zA-Z]|[rb]{2})?(?P<quote>\"\"\"|'''|\\{0,3}["'`])|(?P<curly>[“\u2018])""")
_BARE_END = (
    r"""\s|\\[nrt](?![a-z]{0,3}\d)|\\*["'`](?![A-Za-z0-9])|</|\]\]>"""
    r"""|[;,][A-Za-z_][\w .-]{1,30}=|&[A-Za-z_][\w.-]{1,30}="""
    r"""|[,;]\\?["']|[\u3000-\u303f\uff0c\x00]"""
)
_BARE = re.compile(rf"(?:(?!{_BARE_END}).|(?!))++")
_BETWEEN_STRINGS = re.compile(r"\s*[+.,%&|]\s|\s+[+.]|[+.]\$?\w+[+.(]|[),;]")
_CLOSERS = {")": "(", "]": "[", "}": "{", ">": "<"}


class Value(NamedTuple):
    start: int
    text: str
    is_quoted: bool

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    def span(self, text: str, rule: str) -> Span:
        """All of it, however little was judged."""
        rest = _BARE.match(text, self.end) if len(self.text) >= LONGEST_JUDGED - 3 else None
        return Span(self.start, rest.end() if rest else self.end, rule)


def value_at(text: str, start: int) -> Value | None:
    if opening := _OPENING.match(text, start):
        start = opening.end()
        closing = re.escape(opening["quote"]) if opening["quote"] else "[”\u2019]"
        if quoted := re.match(rf"((?:(?!{closing})(?:\\.|.)|(?!))*+){closing}", text[start : start + LONGEST_JUDGED]):
            # A quote that closes one string, before code that opens another: `"password=" + x + "`.
            is_code = _BETWEEN_STRINGS.match(quoted[1])
            return Value(start, quoted[1], is_quoted=True) if quoted[1] and not is_code else None
    if not (bare := _BARE.match(text, start, start + LONGEST_JUDGED)):
        return None
    return Value(start, value, is_quoted=False) if (value := _without_punctuation(bare[0])) else None


def _without_punctuation(word: str) -> str:
    """Less what ends the sentence, the statement or the brackets around it."""
    word = word.removesuffix("**") if word.count("*") == 2 else word
    while word and (word[-1] in ".,;:\\" or (word[-1] in _CLOSERS and _CLOSERS[word[-1]] not in word)):
        word = word[:-1]
    return word
