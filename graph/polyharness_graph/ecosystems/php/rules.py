"""Composer's versions and constraints. A bound such as `>=1.2` or `<2` lies just below that version's pre-releases."""

import re
from typing import NamedTuple

from polyharness_graph.versions.keyed import COMPARISONS, KeyedRules, all_of, any_of

_STABILITIES = {"dev": 0, "a": 1, "alpha": 1, "b": 2, "beta": 2, "rc": 3, "stable": 4, "p": 5, "pl": 5, "patch": 5}
_STABLE = _STABILITIES["stable"]
_VERSION = re.compile(
    r"v?(?P<numbers>[0-9]+(?:\.[0-9]+){0,3})(?P<any>(?:\.[x*])+(?=[.-]?dev))?"
    r"(?:[._-]?(?P<stability>stable|beta|b|rc|alpha|a|patch|pl|p)(?P<count>(?:[.-]?[0-9]+|(?!))*+))?(?P<dev>[.-]?dev)?(?:\+\S+)?",
    re.IGNORECASE,
)
_WILDCARD = re.compile(r"v?((?:[0-9]+\.){0,3})[xX*](?:\.[xX*])*")
_PART = re.compile(r"[^\s,]+ +- +[^\s,]+|(?:[<>=!]+ *)?[^\s,]+")
_OF_A_BRANCH = 9_999_999


class _Version(NamedTuple):
    numbers: tuple[int, ...]
    stability: int
    serial: tuple[int, ...]
    """The 2 of `beta2`."""


class ComposerRules(KeyedRules):
    def normalise(self, name: str) -> str:
        return name.lower()

    def key(self, version: str) -> _Version | None:
        if not (found := _VERSION.fullmatch(version)):
            return None
        numbers = (*map(int, found["numbers"].split(".")), *[_OF_A_BRANCH if found["any"] else 0] * 3)[:4]
        stability = _STABILITIES[(found["stability"] or ("dev" if found["dev"] else "stable")).lower()]
        count = tuple(map(int, re.findall("[0-9]+", found["count"] or "")))
        return _Version(numbers, stability, (*count, -1 if found["dev"] and found["stability"] else 0))

    def is_stable(self, version: str) -> bool:
        return bool((key := self.key(version)) and key.stability >= _STABLE)

    def allows(self, range: str, version: str) -> bool | None:
        plain = re.sub(r" +as +\S+|#\S+|@(?i:stable|rc|beta|alpha|dev)\b", "", range) or "*"
        key, choices = self.key(version), (_PART.findall(choice) for choice in re.split(r"\|\|?", plain))
        assert key
        return any_of([all_of([self._meets(part, key) for part in parts]) if parts else None for parts in choices])

    def _meets(self, part: str, version: _Version) -> bool | None:
        if part.startswith("dev-"):
            return False
        if found := _WILDCARD.fullmatch(part):
            fixed = tuple(map(int, found[1].split(".")[:-1]))
            return version.numbers[: len(fixed)] == fixed
        if len(ends := re.split(" +- +", part)) == 2:
            return all_of([self._meets(f">={ends[0]}", version), self._is_up_to(ends[1], version)])
        sign, text = (found[1], found[2]) if (found := re.fullmatch(r"([\^~]|<>|[<>=!]=?|) *(.*)", part)) else ("", "")
        if not (bound := self.key(text)):
            return None
        is_plain = re.fullmatch(r"v?[0-9.]+(\+\S+)?", text)
        lowest = _Version(bound.numbers, 0, (0,)) if is_plain else bound
        if sign not in ("^", "~"):
            return COMPARISONS.get(sign.replace("<>", "!=") or "=", COMPARISONS["!="])(
                version, lowest if sign in ("<", ">=") else bound
            )
        given = _given(text)
        leading = next((at + 1 for at, number in enumerate(bound.numbers[:given]) if number), given)
        length = min(leading, 3) if sign == "^" else max(given - 1, 1)
        return version >= lowest and version.numbers[:length] == bound.numbers[:length]

    def _is_up_to(self, text: str, version: _Version) -> bool | None:
        """`2.1` as the end of a hyphenated range takes in all of 2.1."""
        if not (bound := self.key(text)):
            return None
        is_partial = _given(text) < 3 and bound.stability == _STABLE
        return version.numbers[: _given(text)] <= bound.numbers[: _given(text)] if is_partial else version <= bound


def _given(version: str) -> int:
    """How many of its numbers are written."""
    return len(re.split(r"[^0-9.]", version.lstrip("vV"))[0].strip(".").split("."))
