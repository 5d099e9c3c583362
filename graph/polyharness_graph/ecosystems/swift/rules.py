"""Swift's ranges, `1.2.0..<2.0.0` and `1.2.0...1.4.0`. A package is known by the last part of its address."""

import re

from polyharness_graph.versions.rules import numbers
from polyharness_graph.versions.semver import SemverRules


class SwiftRules(SemverRules):
    def normalise(self, name: str) -> str:
        return re.split("[/:]", name.rstrip("/"))[-1].lower().removesuffix(".git")

    def admits(self, range: str, version: str) -> bool | None:
        if not (found := re.fullmatch(r"(\S+?)\s*\.\.([.<])\s*(\S+)", range)):
            return super().admits(range, version)
        lowest, end, is_closed = found[1], found[3], found[2] == "."
        if not all(map(self.is_version, (lowest, end, version))):
            return None
        # A pre-release needs a bound that is one, and those of a finished end are never meant.
        is_of_the_end = numbers(version) == numbers(end) and not is_closed
        if not self.is_stable(version) and self.is_stable(end) and (self.is_stable(lowest) or is_of_the_end):
            return False
        return self.compare(version, lowest) >= 0 and self.compare(version, end) < is_closed
