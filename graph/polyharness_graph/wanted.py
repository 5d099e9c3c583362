"""The version or range in a question, held against what a project declares and locks."""

import re
from collections.abc import Iterator
from functools import cache

from polyharness_graph.answers import Verdict
from polyharness_graph.ecosystems.registry import dialects_of, rules_for
from polyharness_graph.model import Consumes
from polyharness_graph.versions.rules import Rules
from polyharness_graph.versions.semver import SemverRules

_VERDICTS: dict[bool | None, Verdict] = {True: "admits", False: "excludes", None: "unknown"}
_NUMBER = re.compile(r"(?<![\w.])v?(\d{1,18})(?:\.(\d{1,18}))?(?:\.(\d{1,18}))?[\w.+-]*")


class WantedVersion:
    def __init__(self, text: str, ecosystem: str) -> None:
        self._ecosystem = ecosystem
        self._rules = rules_for(ecosystem)
        bare = text.lstrip("= ")
        self.version = bare if self._rules.is_version(bare) else None
        self._range = None if self.version else _as_range(text, ecosystem)
        self._admitted = cache(self._admitted_by)
        self.covers = cache(self._covers)

    @property
    def is_understood(self) -> bool:
        return bool(self.version or self._range)

    def verdict(self, row: Consumes) -> Verdict:
        if row.range is None or row.origin != "registry":
            return "unknown"
        return _VERDICTS[self._admitted(row.range, row.dialect)]

    def is_in_use(self, row: Consumes) -> bool:
        pinned = self._rules.pinned(row.range) if row.range and row.origin == "registry" else None
        return any(map(self.covers, row.locked or filter(None, [pinned])))

    def _covers(self, version: str) -> bool:
        if self.version:
            return self._rules.same(self.version, version)
        if not self._range:
            return False
        # `<2` in an advisory means 1.5.0-rc.1 too, which npm's rules would pass over.
        rules, range = self._range
        release = version.partition("-")[0] if isinstance(rules, SemverRules) else version
        return bool(rules.admits(range, version) or rules.admits(range, release))

    def _admitted_by(self, range: str, dialect: str | None) -> bool | None:
        rules = rules_for(self._ecosystem, dialect)
        if self.version or not self._range:
            return rules.admits(range, self.version) if self.version else None
        # Two ranges that share a version share one at a bound of either, or right next to it.
        probes = list(_near_bounds(f"{range} {self._range[1]}"))
        answers = [rules.admits(range, probe) for probe in probes]
        if all(answer is None for answer in answers):
            return None
        return any(answer and self.covers(probe) for answer, probe in zip(answers, probes, strict=True))


def _as_range(text: str, ecosystem: str) -> tuple[Rules, str] | None:
    """People ask in whichever syntax they know best, so a few spellings are tried."""
    bare = text.lstrip("= ")
    spellings = (text, bare, f"=={bare}", text.replace(",", " "), re.sub(r"(?<=\w)\s+(?=[<>!])", ",", text))
    for dialect in (None, *dialects_of(ecosystem)):
        rules = rules_for(ecosystem, dialect)
        for range in spellings:
            if rules.admits(range, "1.0.0") is not None:
                return rules, range
    return None


def _near_bounds(text: str) -> Iterator[str]:
    yield from ("0.0.0", "0.0.1")
    for found in _NUMBER.finditer(text):
        major, minor, patch = (int(part or 0) for part in found.groups())
        yield found[0]
        yield from (f"{major}.{minor}.{patch}", f"{major}.{minor}.{patch + 1}")
        yield from (f"{major}.{minor + 1}.0", f"{major + 1}.0.0")
