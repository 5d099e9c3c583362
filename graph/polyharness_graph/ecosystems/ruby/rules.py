"""RubyGems' versions. Any letter makes a pre-release, and `~> 1.2` lets the last number rise."""

import re
from itertools import takewhile

from polyharness_graph.versions.keyed import COMPARISONS, LONGEST, KeyedRules, all_of

_VERSION = r"v?[0-9]+(?:\.[0-9A-Za-z]+)*(?:-[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*)?"
_REQUIREMENT = re.compile(rf"\s*(=|!=|>=?|<=?|~>)?\s*({_VERSION})\s*")
_Key = tuple[tuple[int, int | str], ...]
_ZERO = (1, 0)


class GemRules(KeyedRules):
    def key(self, version: str) -> _Key | None:
        if not re.fullmatch(_VERSION, version):
            return None
        release = _release(version)
        rest = _segments(version)[len(release) :]
        while release and not release[-1]:
            release.pop()
        parts = [(1, part) if isinstance(part, int) else (0, part) for part in (*release, *rest)]
        return (*parts, *[_ZERO] * (LONGEST - len(parts)))  # What is missing counts as zero, and a word is less.

    def allows(self, range: str, version: str) -> bool | None:
        return all_of([self._meets(one, version) for one in range.split(",")]) if range else True

    def is_stable(self, version: str) -> bool:
        return re.fullmatch(r"v?[0-9.]+", version) is not None

    def _meets(self, requirement: str, version: str) -> bool | None:
        if not (found := _REQUIREMENT.fullmatch(requirement)):
            return None
        if found[1] != "~>":
            return COMPARISONS[found[1] or "="](self.key(version), self.key(found[2]))
        fixed = _release(found[2])[:-1] or _release(found[2])
        return self.compare(version, found[2]) >= 0 and [*_release(version), *[0] * len(fixed)][: len(fixed)] == fixed


def _segments(version: str) -> list[int | str]:
    parts = re.findall("[0-9]+|[A-Za-z]+", version.removeprefix("v").replace("-", ".pre."))
    return [int(part) if part.isdigit() else part for part in parts]


def _release(version: str) -> list[int]:
    return [int(part) for part in takewhile(lambda part: isinstance(part, int), _segments(version))]
