"""Whether the graph has moved past the package version that a lesson was learnt on."""

import re
from collections.abc import Iterator

from polyharness.memory.lessons.records import Finding
from polyharness_graph import Graph
from polyharness_graph.ecosystems.registry import RULES, rules_for
from polyharness_graph.model import Consumes, Produces

_NUMBERS = re.compile(r"\d{1,18}(?:\.\d{1,18})*")


def moved_past(graph: Graph, finding: Finding) -> str | None:
    """A warning, when the lesson fits no version that is current and some are newer."""
    if not (finding.package and finding.version):
        return None
    spec, current = finding.version, list(_current_versions(graph, finding.package))
    if any(_fits(spec, ecosystem, version) for ecosystem, version in current):
        return None
    newest = max((version for _, version in current), key=_numbers, default="")
    if _numbers(newest) <= _numbers(spec):
        return None
    return f"learnt on {finding.package} {spec}, and the graph is now at {newest}"


def _current_versions(graph: Graph, package: str) -> Iterator[tuple[str, str]]:
    """What its own repo declares. For someone else's package, what its users lock or at least ask for."""
    for name in {package, *(rules.normalise(package) for rules in RULES.values())}:
        made = [(fact.ecosystem, fact.version) for fact in graph.index.rows(Produces, name) if fact.version]
        yield from made
        for use in () if made else graph.index.rows(Consumes, name):
            floor = _NUMBERS.findall((use.range or "").partition("<")[0])[:1]
            yield from ((use.ecosystem, version) for version in use.locked or floor)


def _fits(spec: str, ecosystem: str, version: str) -> bool:
    """A bare `2.1` covers all of 2.1.x, whatever the ecosystem would make of it."""
    if _NUMBERS.fullmatch(spec.removeprefix("v")):
        wanted = _numbers(spec)
        return (*_numbers(version), *[0] * len(wanted))[: len(wanted)] == wanted
    return rules_for(ecosystem).admits(spec, version) is not False


def _numbers(text: str) -> tuple[int, ...]:
    found = _NUMBERS.search(text)
    return tuple(map(int, found[0].split("."))) if found else ()
