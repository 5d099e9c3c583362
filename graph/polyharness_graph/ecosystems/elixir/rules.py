"""Elixir's requirements. A lower bound admits pre-releases only if it is one itself, as Hex has it."""

import re

from polyharness_graph.versions.keyed import COMPARISONS, Identifiers, KeyedRules, all_of, any_of, identifiers

_VERSION = re.compile(r"v?([0-9]+)\.([0-9]+)(?:\.([0-9]+))?(?:-([0-9A-Za-z.-]+))?(?:\+[0-9A-Za-z.-]+)?")
_Key = tuple[tuple[int, ...], bool, Identifiers]


class HexRules(KeyedRules):
    def key(self, version: str) -> _Key | None:
        found = _VERSION.fullmatch(version)
        return _key_of(found) if found and found[3] else None

    def is_stable(self, version: str) -> bool:
        return bool((key := self.key(version)) and key[1])

    def allows(self, range: str, version: str) -> bool | None:
        key = self.key(version)
        assert key
        choices = (re.split(r"\s+and\s+", choice) for choice in re.split(r"\s+or\s+", range))
        return any_of([all_of([_meets(key, part) for part in parts]) for parts in choices]) if range else True


def _key_of(found: re.Match[str]) -> _Key:
    return tuple(int(number or 0) for number in found.groups()[:3]), not found[4], identifiers(found[4])


def _meets(version: _Key, requirement: str) -> bool | None:
    sign = signed[0] if (signed := re.match(r"~>|[<>]=?|[=!]=", requirement)) else ""
    found = _VERSION.fullmatch(requirement.removeprefix(sign).strip())
    if not found or not (found[3] or sign == "~>"):
        return None
    bound = _key_of(found)
    if sign in ("~>", ">", ">=") and bound[1] and not version[1]:
        return False
    if sign != "~>":
        return COMPARISONS[sign or "="](version, bound)
    length = 2 if found[3] else 1
    return version >= bound and version[0][:length] == bound[0][:length]
