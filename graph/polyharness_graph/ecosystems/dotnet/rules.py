"""NuGet's versions. A bare one is a minimum, and NuGet installs the lowest version that a range admits."""

import re

from polyharness_graph.versions.keyed import COMPARISONS, Identifiers, KeyedRules, all_of, identifiers

_VERSION = re.compile(r"v?([0-9]+(?:\.[0-9]+){0,3})(?:-([0-9A-Za-z.-]+))?(?:\+[0-9A-Za-z.-]+)?")
_INTERVAL = re.compile(r"([\[(])\s*([^\s,]*)\s*,\s*([^\s,]*)\s*([\])])")
_SIGNS = {"[": ">=", "(": ">", "]": "<=", ")": "<"}


class NuGetRules(KeyedRules):
    def key(self, version: str) -> tuple[tuple[int, ...], bool, Identifiers] | None:
        if not (found := _VERSION.fullmatch(version)):
            return None
        return (*map(int, found[1].split(".")), 0, 0, 0)[:4], not found[2], identifiers((found[2] or "").lower())

    def is_same_package(self, one: str, other: str) -> bool:
        return one.casefold() == other.casefold()

    def is_stable(self, version: str) -> bool:
        return bool((key := self.key(version)) and key[1])

    def allows(self, range: str, version: str) -> bool | None:
        if found := _INTERVAL.fullmatch(range):
            bounds = [(_SIGNS[found[1]], _lowest(found[2])), (_SIGNS[found[4]], found[3])]
        elif found := re.fullmatch(r"\[\s*(\S+?)\s*\]", range):
            bounds = [("=", found[1])]
        elif range.startswith(("<", ">")):  # Only questions are written so.
            bounds = re.findall(r"([<>]=?|)\s*([^\s,<>=]+)", range)
        else:
            bounds = [(">=", _lowest(range))]
        keys = [(sign or "=", self.key(bound)) for sign, bound in bounds if bound]
        return all_of([key and COMPARISONS[sign](self.key(version), key) for sign, key in keys])

    def pinned(self, range: str) -> str | None:
        lowest = range.removeprefix("[").partition(",")[0].removesuffix("]").strip()
        return lowest if self.is_version(lowest) else None


def _lowest(version: str) -> str:
    """Of one that floats, such as `1.*` or `1.2.0-rc.*`."""
    numbers, dash, label = version.partition("-")
    label = label.removesuffix("*") + ("0" if re.search(r"(^|\.)\*$", label) else "")
    return numbers.replace("*", "0") + dash + label
