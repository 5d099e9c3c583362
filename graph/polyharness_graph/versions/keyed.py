"""Rules for an ecosystem whose versions each have a key that sorts them."""

import operator
import re
from collections.abc import Callable
from typing import Any

from polyharness_graph.versions.rules import Rules

LONGEST = 256
COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "=": operator.eq,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
Identifiers = tuple[tuple[int, int | str], ...]


class KeyedRules(Rules):
    def key(self, version: str) -> Any:
        """None for what is no version."""
        raise NotImplementedError

    def allows(self, range: str, version: str) -> bool | None:
        """`admits`, for a version that has a key."""
        raise NotImplementedError

    def is_version(self, text: str) -> bool:
        return len(text) <= LONGEST and self.key(text) is not None

    def admits(self, range: str, version: str) -> bool | None:
        return self.allows(range.strip(), version) if len(range) <= LONGEST and self.is_version(version) else None

    def pinned(self, range: str) -> str | None:
        version = range.lstrip("= ")
        return version if self.is_version(version) else None

    def same(self, one: str, other: str) -> bool:
        return self.compare(one, other) == 0 if self.is_version(one) and self.is_version(other) else one == other

    def compare(self, one: str, other: str) -> int:
        if not (self.is_version(one) and self.is_version(other)):
            return super().compare(one, other)
        left, right = self.key(one), self.key(other)
        return int(left > right) - int(left < right)


def identifiers(text: str | None) -> Identifiers:
    """The dotted parts of a pre-release, in semver's order: numbers by value, and before words."""
    return (
        tuple((0, int(part)) if re.fullmatch("[0-9]+", part) else (1, part) for part in text.split(".")) if text else ()
    )


def all_of(answers: list[bool | None]) -> bool | None:
    """None if any part of a range is not understood."""
    return None if None in answers else all(answers)


def any_of(answers: list[bool | None]) -> bool | None:
    return None if None in answers else any(answers)
