"""Whether a lesson is about the versions of its package that are in use."""

import operator
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from polyharness.memory.lessons.records import Finding
from polyharness.repos.checkout_packages import CheckoutPackages
from polyharness.repos.team_graph import load_graph
from polyharness_graph import Graph
from polyharness_graph.ecosystems.registry import RULES, rules_for
from polyharness_graph.model import Consumes, Produces

_NUMBERS = re.compile(r"\d{1,18}(?:\.\d{1,18})*")
_COMPARISON = re.compile(rf"([<>]=?|[=!]=)\s*v?({_NUMBERS.pattern})[\s,]*")
_OPERATORS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


@dataclass
class VersionsAtHand:
    """Each graph is read only once a lesson names a version."""

    packages: CheckoutPackages
    repo: str | None
    """Whose use of a package counts. None for all."""
    tasks: Sequence[str] = ()
    """A version that one of these names is about to be used."""

    def rule_out(self, finding: Finding) -> bool:
        """True if the checkouts have its package, and only in other versions."""
        if not (finding.package and (spec := finding.version)):
            return False
        named = re.compile(rf"(?<![\w-]){re.escape(finding.package)}(?:@| (?:to )?)v?({_NUMBERS.pattern})", re.I)
        answers = [fits(spec, None, version) for task in self.tasks for version in named.findall(task)]
        answers += [answer for name in _spellings(finding.package) for answer in self._fit(name, spec)]
        return bool(answers) and not any(answers)

    def warning(self, finding: Finding) -> str | None:
        return moved_past(self._indexed, finding) if finding.version else None

    def _fit(self, package: str, spec: str) -> Iterator[bool]:
        index, first = self.packages.graph.index, _floor(spec)
        for made in index.rows(Produces, package):  # Work on a package is work on its next version.
            if made.version:
                yield fits(spec, made.ecosystem, made.version) or _numbers(first) > _numbers(made.version)
        for use in (use for use in index.rows(Consumes, package) if self.repo in (None, use.repo)):
            if use.locked:
                yield any(fits(spec, use.ecosystem, version) for version in use.locked)
            else:  # Any version in its range may be installed.
                is_allowed = not use.range or rules_for(use.ecosystem).admits(use.range, first) is not False
                yield is_allowed or fits(spec, use.ecosystem, _floor(use.range or ""))
        for lockfile in (one for one in index.lockfiles(package) if self.repo in (None, one.repo)):
            versions = (version for some in lockfile.versions.values() for version in some)
            yield any(fits(spec, lockfile.ecosystem, version) for version in versions)

    @cached_property
    def _indexed(self) -> Graph:
        return load_graph(self.packages.home)


def fits(spec: str, ecosystem: str | None, version: str) -> bool:
    """`2.1` covers all of 2.1.x, and `>=2,<3` means the same in every ecosystem. What cannot be told fits."""
    if _NUMBERS.fullmatch(bare := spec.removeprefix("v").removesuffix(".x").removesuffix(".*")):
        return _compare(version, "==", bare)
    if not _COMPARISON.sub("", spec):
        return all(_compare(version, sign, bound) for sign, bound in _COMPARISON.findall(spec))
    return ecosystem is None or rules_for(ecosystem).admits(spec, version) is not False


def series_of(version: str) -> str:
    """The versions that do not break it: `2` for 2.1.0, and `0.4` for 0.4.3."""
    numbers = _numbers(version)
    return ".".join(map(str, numbers[: 1 if numbers[0] else 2])) if numbers else version


def moved_past(graph: Graph, finding: Finding) -> str | None:
    """A warning, when the package version that it was learnt on fits none in the graph, and some are newer."""
    if not (finding.package and finding.version):
        return None
    spec, current = finding.version, list(_current_versions(graph, finding.package))
    if any(fits(spec, ecosystem, version) for ecosystem, version in current):
        return None
    newest = max((version for _, version in current), key=_numbers, default="")
    if _numbers(newest) <= _numbers(spec):
        return None
    return f"learnt on {finding.package} {spec}, and the graph is now at {newest}"


def _current_versions(graph: Graph, package: str) -> Iterator[tuple[str, str]]:
    """What its own repo declares. For someone else's package, what its users lock or at least ask for."""
    for name in _spellings(package):
        made = [(fact.ecosystem, fact.version) for fact in graph.index.rows(Produces, name) if fact.version]
        yield from made
        for use in () if made else graph.index.rows(Consumes, name):
            floor = _NUMBERS.findall((use.range or "").partition("<")[0])[:1]
            yield from ((use.ecosystem, version) for version in use.locked or floor)


def _spellings(package: str) -> Collection[str]:
    return {package, *(rules.normalise(package) for rules in RULES.values())}


def _floor(range: str) -> str:
    return ".".join(map(str, _padded(_numbers(range.partition("<")[0]), 3)))


def _compare(version: str, sign: str, bound: str) -> bool:
    """To as many places as `bound` has."""
    wanted = _numbers(bound)
    return bool(_OPERATORS[sign](_padded(_numbers(version), len(wanted))[: len(wanted)], wanted))


def _padded(numbers: tuple[int, ...], length: int) -> tuple[int, ...]:
    return (*numbers, *[0] * (length - len(numbers)))


def _numbers(text: str) -> tuple[int, ...]:
    found = _NUMBERS.search(text)
    return tuple(map(int, found[0].split("."))) if found else ()
