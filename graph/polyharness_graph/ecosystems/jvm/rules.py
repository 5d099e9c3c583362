"""Maven's order of versions and its intervals, with Gradle's `1.+` and `]1,2[`. A bare version is a pin."""

import operator
import re
from itertools import zip_longest

from polyharness_graph.versions.rules import Rules, numbers

Item = int | str | list["Item"]

_QUALIFIERS = ("alpha", "beta", "milestone", "rc", "snapshot", "", "sp")
_SYNONYMS = {"ga": "", "final": "", "release": "", "cr": "rc"}
_INITIALS = {"a": "alpha", "b": "beta", "m": "milestone"}
_INTERVAL = re.compile(r"([\[(\]])([^][(),]*)(?:(,)([^][(),]*))?([\])\[]),?")
_COMPARISON = re.compile(r"(<=|>=|<|>|==?)([^<>=,]+),?")
_OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_UNFINISHED = re.compile(
    r"(?<![a-z])(?:(?:alpha|beta|milestone|rc|cr|snapshot|ea|eap|dev|pre|preview)(?![a-z])|[abm]\d)|-\d{8}\.\d{6}-\d+$",
    re.IGNORECASE,
)
_VERSION = re.compile(r"(?!latest\.|LATEST$|RELEASE$)\w[\w.+-]{0,200}(?<!\+)")


class MavenRules(Rules):
    def normalise(self, name: str) -> str:
        return name.replace("/", ":")

    def is_short_for(self, short: str, name: str) -> bool:
        """People leave out the group, and know a plug-in by its id."""
        return name.endswith((f":{short}", f":{short}.gradle.plugin"))

    def is_version(self, text: str) -> bool:
        return _VERSION.fullmatch(text) is not None

    def is_stable(self, version: str) -> bool:
        """Any other qualifier is a flavour or a service pack, as in `33.0-jre` and `6.0.0.Final`."""
        return bool(numbers(version)) and self.is_version(version) and not _UNFINISHED.search(version)

    def are_released_together(self, one: str, other: str) -> bool:
        """Those of one group, or of groups as close as `com.acme.json.core` and `com.acme.json.formats`."""
        return one.partition(":")[0].split(".")[:3] == other.partition(":")[0].split(".")[:3]

    def admits(self, range: str, version: str) -> bool | None:
        range = "".join(range.split())
        if not self.is_version(version):
            return None
        if self.is_version(range):
            return self.same(range, version)
        if range.endswith("+"):
            return version.startswith(range[:-1])
        if range and not _INTERVAL.sub("", range):
            return any(_within(version, *interval) for interval in _INTERVAL.findall(range))
        if range and not _COMPARISON.sub("", range):  # Only questions are written this way.
            bounds = _COMPARISON.findall(range)
            return all(_OPERATORS.get(sign, operator.eq)(compare(version, bound), 0) for sign, bound in bounds)
        return None

    def pinned(self, range: str) -> str | None:
        version = range.removeprefix("[").removesuffix("]")
        return version if self.is_version(version) else None

    def same(self, one: str, other: str) -> bool:
        return compare(one, other) == 0

    def compare(self, one: str, other: str) -> int:
        return compare(one, other)


def compare(one: str, other: str) -> int:
    return _compare(_parse(one), _parse(other))


def _within(version: str, opening: str, low: str, comma: str, high: str, closing: str) -> bool:
    if not comma:
        return compare(version, low) == 0
    above = not low or compare(version, low) >= (0 if opening == "[" else 1)
    return above and (not high or compare(version, high) <= (0 if closing == "]" else -1))


def _parse(version: str) -> list[Item]:
    """A hyphen, or a change between digits and letters, starts a nested list."""
    levels: list[list[Item]] = [[]]
    tokens = re.findall(r"([.-]?)([0-9]+|[^0-9.-]+|(?=[.-]))", version.lower()[:200])
    for index, (separator, word) in enumerate(tokens):
        following = tokens[index + 1] if index + 1 < len(tokens) else (".", "")
        is_number = word.isascii() and word.isdigit()
        if index and (separator != "." or (word and not is_number and (not following[0] or index + 1 == len(tokens)))):
            levels.append([])
        if is_number or not word:
            levels[-1].append(int(word or 0))
        else:
            word = word if following[0] else _INITIALS.get(word, word)
            levels[-1].append(_SYNONYMS.get(word, word))
    nested: list[Item] = []
    for level in reversed(levels):
        while level and not level[-1]:
            level.pop()
        nested = [*level, nested] if nested else level
    return nested


def _compare(one: Item | None, other: Item | None) -> int:
    if one is None:
        return 0 if other is None else -_compare(other, None)
    if other is None:
        other = type(one)()
    if isinstance(one, list) and isinstance(other, list):
        return next(filter(None, (_compare(*pair) for pair in zip_longest(one, other))), 0)
    left, right = _rank(one), _rank(other)
    return (left > right) - (left < right)


def _rank(item: Item) -> tuple[int, int, str]:
    if isinstance(item, str):
        return (0, _QUALIFIERS.index(item), "") if item in _QUALIFIERS else (0, len(_QUALIFIERS), item)
    return (1, 0, "") if isinstance(item, list) else (2, item, "")
