"""Wording that messages share, and the way other people's text is made safe to show."""

import json
import math
import re
import unicodedata
from collections.abc import Sequence

# Controls other than tab and newline, the marks that reorder text, and bytes that were not UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# Letters and marks that show nothing. Whatever else does is known by its category.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")
_JOINERS = "\u200c\u200d\ufe0f"
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")


def printable(text: str) -> str:
    """Spell out every character that a terminal would obey instead of showing."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def visible(text: str) -> str:
    """Also spell out what a model would read and a person not see. Emoji and some scripts may keep their joiners."""

    def is_hidden(character: str) -> bool:
        return unicodedata.category(character) in ("Cf", "Co", "Cn", "Zl", "Zp") or bool(_BLANK.match(character))

    def shown(before: str, character: str) -> str:
        joins = (
            character in _JOINERS
            and not before.isascii()
            and (before + character == "\ufe0f\u200d" or not is_hidden(before))
        )
        return ascii(character)[1:-1] if is_hidden(character) and not joins else character

    text = printable(text)
    return text if text.isascii() else "".join(map(shown, f" {text}", text))


def quoted(text: str) -> str:
    """For a prompt. Every line is marked, so that the text cannot end its own quotation."""
    return "\n".join(f"> {line}" for line in printable(text).splitlines())


def without_credentials(text: str) -> str:
    """With the login and password taken out of every URL in it."""
    return _URL_CREDENTIALS.sub("", text)


def decode(content: bytes, errors: str = "replace") -> str:
    """A file as editors save it: UTF-8, UTF-16 or UTF-32, with or without a byte order mark."""
    return content.decode(json.detect_encoding(content), errors)


def list_entries(text: str) -> list[str]:
    """Of a list that a person wrote: one to a line, perhaps in quotes, with `#` comments."""
    entries = (re.sub(r"(^|\s)#.*", "", line).strip().strip("\"'") for line in text.splitlines())
    return [entry for entry in entries if entry]


def plural(count: int, noun: str, nouns: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"


def listed(names: Sequence[str], most: int = 8) -> str:
    """As in `a, b and c`, or `a, b and 12 more`."""
    shown = [*names[:most], f"{len(names) - most:,} more"] if len(names) > most else list(names)
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))


def shorten(text: str, width: int) -> str:
    """One line of at most `width` characters."""
    line = " ".join(text.split())
    return line if len(line) <= width else line[: width - 1].rstrip() + "…"


def estimate_tokens(text: str) -> int:
    """On the high side for English and code, since no one tokenizer fits all models."""
    return math.ceil(len(text.encode(errors="replace")) / 3.5)


def size(count: float) -> str:
    """Of a number of bytes."""
    unit, factor = next((pair for pair in (("GB", 1e9), ("MB", 1e6)) if count >= pair[1]), ("kB", 1e3))
    return f"{count / factor:,.1f} {unit}"


def age(seconds: float) -> str:
    for unit, size in (("day", 86_400), ("hour", 3_600), ("minute", 60)):
        if seconds >= size:
            return f"{plural(int(seconds // size), unit)} ago"
    return "just now"
