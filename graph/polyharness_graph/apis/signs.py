"""Patterns that are tried on every source file, or on every name in one.

RE2 goes through a text some twenty times as fast as `re`, and tries many patterns in one pass. It has no look-around.
"""

import re
from collections.abc import Callable
from functools import cache, cached_property

import re2

# To RE2 only ASCII can be a letter, so all else is made to look like a part of a word.
_TO_ASCII = bytes(range(128)) + b"_" * 128
_NONE = frozenset[str]()
_OPTIONS = re2.Options()
_OPTIONS.encoding = re2.Options.Encoding.LATIN1
_OPTIONS.never_capture = True


def as_ascii(text: str) -> bytes:
    return text.encode(errors="replace").translate(_TO_ASCII)


class Patterns:
    """Modules add theirs as they are imported."""

    def __init__(self, *, whole: bool = False) -> None:
        self._patterns: list[str] = []
        self._whole = whole

    def add(self, pattern: str) -> None:
        if pattern not in self._patterns:
            self._patterns.append(pattern)
            vars(self).pop("_match", None)

    def found_in(self, text: bytes) -> frozenset[str]:
        numbers = self._match(text)
        return frozenset(map(self._patterns.__getitem__, numbers)) if numbers else _NONE

    @cached_property
    def _match(self) -> Callable[[bytes], list[int] | None]:
        together = re2.Set.FullMatchSet(_OPTIONS) if self._whole else re2.Set.SearchSet(_OPTIONS)
        for pattern in self._patterns:
            together.Add(pattern.encode())
        together.Compile()
        return together.Match  # type: ignore[no-any-return]


def is_found(pattern: str, text: bytes) -> bool:
    return _search_for(pattern)(text) is not None


@cache
def _search_for(pattern: str) -> Callable[[bytes], object]:
    return re2.compile(pattern.encode(), _OPTIONS).search  # type: ignore[no-any-return]


SIGNS = Patterns()


class Sign:
    """What a file must show before a slower search is made in it. All signs are looked for at once.

    A wildcard that can run far, such as `.*`, slows down the search for all the others.
    """

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        SIGNS.add(pattern)

    @classmethod
    def any_of(cls, *words: str) -> "Sign":
        return cls("|".join(map(re.escape, words)))
