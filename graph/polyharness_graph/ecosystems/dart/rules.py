"""pub's versions. They are semantic ones, except that a build comes after the version that has none."""

import re
from typing import NamedTuple

from polyharness_graph.versions.keyed import COMPARISONS, Identifiers, KeyedRules, identifiers

_VERSION = r"v?([0-9]+)\.([0-9]+)\.([0-9]+)(?:-([0-9A-Za-z.-]+))?(?:\+([0-9A-Za-z.-]+))?"
_COMPARISON = re.compile(rf"\s*(?P<sign>[<>]=?|)\s*(?P<version>{_VERSION})")


class _Version(NamedTuple):
    numbers: tuple[int, ...]
    is_stable: bool
    pre: Identifiers
    build: Identifiers


class PubRules(KeyedRules):
    def key(self, version: str) -> _Version | None:
        found = re.fullmatch(_VERSION, version)
        return _parsed(found) if found else None

    def is_stable(self, version: str) -> bool:
        return bool((key := self.key(version)) and key.is_stable)

    def allows(self, range: str, version: str) -> bool | None:
        key = self.key(version)
        assert key
        if range in ("", "any"):
            return True
        if range.startswith("^") and (lowest := self.key(range[1:].strip())):
            length = 1 if lowest.numbers[0] else 2
            return key >= lowest and key.numbers[:length] == lowest.numbers[:length]
        if _COMPARISON.sub("", range):
            return None
        bounds = [(found["sign"] or "=", self.key(found["version"])) for found in _COMPARISON.finditer(range)]
        return all(_meets(key, sign, bound) for sign, bound in bounds if bound)


def _parsed(found: re.Match[str]) -> _Version:
    return _Version(tuple(map(int, found.groups()[:3])), not found[4], identifiers(found[4]), identifiers(found[5]))


def _meets(version: _Version, sign: str, bound: _Version) -> bool:
    """`<2.0.0` leaves out the pre-releases of 2.0.0 too."""
    is_plain_end = sign == "<" and bound.is_stable and not bound.build
    return version.numbers < bound.numbers if is_plain_end else COMPARISONS[sign](version, bound)
