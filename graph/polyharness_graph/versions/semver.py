"""Semantic versions, and ranges as node-semver reads them. Other syntaxes are rewritten into those."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

from polyharness_graph.versions.rules import Rules

_VERSION = re.compile(r"v?(\d+)\.\d+\.\d+(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?")
_PARTIAL = r"v?(?:\d+|[xX*])(?:\.(?:\d+|[xX*])){0,2}(?:-?[0-9A-Za-z][0-9A-Za-z.-]*)?(?:\+[0-9A-Za-z.-]+)?"
_COMPARATOR = re.compile(rf"(?:[<>]=?|=|\^|~>?)?{_PARTIAL}|-|[<>]=?|=|\^|~>?")
_LONGEST = 256


class SemverRules(Rules):
    def is_version(self, text: str) -> bool:
        return len(text) <= _LONGEST and _VERSION.fullmatch(text) is not None

    def is_stable(self, version: str) -> bool:
        return super().is_stable(version.partition("+")[0])

    def admits(self, range: str, version: str) -> bool | None:
        parsed = _parse_range(range)
        if parsed is None or not self.is_version(version):
            return None
        try:
            return bool(parsed.test(version))
        except ValueError:
            return None

    def pinned(self, range: str) -> str | None:
        version = range.lstrip("= ")
        return version if self.is_version(version) else None

    def same(self, one: str, other: str) -> bool:
        return super().same(one.partition("+")[0], other.partition("+")[0])

    def compare(self, one: str, other: str) -> int:
        import nodesemver

        if self.is_version(one) and self.is_version(other):
            with suppress(ValueError):
                return int(nodesemver.compare(one, other, loose=False))
        return super().compare(one, other)


@lru_cache(maxsize=4096)
def _parse_range(range: str) -> Any:
    import nodesemver

    if len(range) > _LONGEST or not all(map(_COMPARATOR.fullmatch, range.replace("||", " ").split())):
        return None
    try:
        return nodesemver.make_range(range, loose=False)
    except (ValueError, TypeError):
        return None
