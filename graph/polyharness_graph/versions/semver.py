"""npm's ranges, and Cargo's and Go's, which are rewritten into them."""

import re
from functools import lru_cache
from typing import Any

from polyharness_graph.versions.rules import Rules

_VERSION = re.compile(r"v?(\d+)\.\d+\.\d+(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?")
_PARTIAL = r"v?(?:\d+|[xX*])(?:\.(?:\d+|[xX*])){0,2}(?:-?[0-9A-Za-z][0-9A-Za-z.-]*)?(?:\+[0-9A-Za-z.-]+)?"
_COMPARATOR = re.compile(rf"(?:[<>]=?|=|\^|~>?)?{_PARTIAL}|-|[<>]=?|=|\^|~>?")
_LONGEST = 256


class NpmRules(Rules):
    def is_version(self, text: str) -> bool:
        return len(text) <= _LONGEST and _VERSION.fullmatch(text) is not None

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


class CargoRules(NpmRules):
    def admits(self, range: str, version: str) -> bool | None:
        parts = [part.replace(" ", "") for part in range.split(",")]
        is_bare = re.compile(r"\d+(\.\d+)*([-+].*)?").fullmatch
        return super().admits(" ".join(f"^{part}" if is_bare(part) else part for part in parts), version)

    def pinned(self, range: str) -> str | None:
        return super().pinned(range) if range.startswith("=") else None


class GoRules(NpmRules):
    """A requirement admits itself or anything newer of the same module."""

    purl_type = "golang"

    def admits(self, range: str, version: str) -> bool | None:
        import nodesemver

        if not self.is_version(range):
            return super().admits(range.replace(",", " "), version)  # Only questions have ranges.
        if not self.is_version(version):
            return None
        if _major(range) != _major(version):
            return False
        try:
            return bool(nodesemver.gte(version, range, loose=False))
        except ValueError:
            return None

    def family(self, name: str) -> str:
        return re.sub(r"/v\d+$", "", name)

    def names_up_to(self, name: str, version: str) -> list[str]:
        majors = range(2, min(_major(version), 200) + 1) if self.is_version(version) else ()
        return [self.family(name), *(f"{self.family(name)}/v{major}" for major in majors)] if majors else []


def _major(version: str) -> int:
    """v0 and v1 share a module path, so they count as one."""
    return max(1, int(version.removeprefix("v").partition(".")[0]))


@lru_cache(maxsize=4096)
def _parse_range(range: str) -> Any:
    import nodesemver

    if len(range) > _LONGEST or not all(map(_COMPARATOR.fullmatch, range.replace("||", " ").split())):
        return None
    try:
        return nodesemver.make_range(range, loose=False)
    except (ValueError, TypeError):
        return None
