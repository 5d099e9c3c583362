"""PEP 440, and Poetry's own syntax for ranges. Pre-releases count: the question names one on purpose."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING

from polyharness_graph.versions.rules import Rules

if TYPE_CHECKING:
    from packaging.version import Version


def normalise(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


class PythonRules(Rules):
    def normalise(self, name: str) -> str:
        return normalise(name.partition("[")[0])

    def is_version(self, text: str) -> bool:
        return _canonical(text) is not None

    def is_stable(self, version: str) -> bool:
        return (parsed := _canonical(version)) is not None and not parsed.is_prerelease

    def admits(self, range: str, version: str) -> bool | None:
        from packaging.specifiers import SpecifierSet

        try:
            return SpecifierSet(range).contains(version, prereleases=True) if self.is_version(version) else None
        except ValueError:
            return None

    def pinned(self, range: str) -> str | None:
        version = range.lstrip("= ")
        return version if self.is_version(version) else None

    def same(self, one: str, other: str) -> bool:
        return (_canonical(one) or one) == (_canonical(other) or other)

    def compare(self, one: str, other: str) -> int:
        left, right = _canonical(one), _canonical(other)
        return (left > right) - (left < right) if left and right else super().compare(one, other)


class PoetryRules(PythonRules):
    def admits(self, range: str, version: str) -> bool | None:
        from poetry.core.constraints.version import Version, parse_constraint

        try:
            return parse_constraint(range or "*").allows(Version.parse(version))
        except ValueError:
            return None


@lru_cache(maxsize=4096)
def _canonical(text: str) -> "Version | None":
    from packaging.version import Version

    try:
        return Version(text)
    except ValueError:
        return None
