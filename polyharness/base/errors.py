"""Failures that a person can act on. Anything else that reaches the terminal is a bug."""

import difflib
from collections.abc import Iterable


class PolyError(Exception):
    """What happened, and the next step."""

    def __init__(self, message: str, *, hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint


class UsageError(PolyError):
    """The request itself is wrong or incomplete, whatever the state of the world."""


def did_you_mean(word: str, known: Iterable[str], *, otherwise: str) -> str:
    """A hint that offers the nearest known name, if one is near."""
    by_folded = {name.casefold(): name for name in known}
    nearest = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    return f"Did you mean {by_folded[nearest[0]]}? {otherwise}" if nearest else otherwise
