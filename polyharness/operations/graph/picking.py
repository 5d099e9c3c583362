"""Choosing repos: by name as it is typed, and by their ties in the graph."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from polyharness_graph import Graph
from polyharness_graph.model import Edge


@dataclass(frozen=True)
class Tie:
    repo: str
    how: str
    evidence: list[tuple[str, str]]
    """Each place, and what it says."""
    is_direct: bool = True
    through: str | None = None


class Names:
    """Finds names from a few of their letters."""

    def __init__(self, names: Iterable[str]) -> None:
        self._folded = sorted(((name.casefold(), name) for name in names), key=lambda pair: (len(pair[0]), pair[0]))
        self.all = [name for _, name in sorted(self._folded)]

    def matching(self, text: str) -> list[str]:
        """Best first: those whose last part starts with the text, that hold it, then that hold its letters in order."""
        if not (wanted := "".join(text.casefold().split())):
            return self.all
        # Each step can match in only one way, so that no name takes long.
        in_order = re.compile("".join(f"[^{letter}]*+{letter}" for letter in map(re.escape, wanted))).match
        starts, holds, scattered = [], [], []
        for folded, name in self._folded:
            if wanted not in folded:
                if in_order(folded):
                    scattered.append(name)
            elif folded.startswith(wanted, folded.rfind("/") + 1):
                starts.append(name)
            else:
                holds.append(name)
        return starts + holds + scattered


def neighbours(graph: Graph, picked: Sequence[str], known: Collection[str]) -> dict[str, str]:
    """The repos next to those `picked`, with the reason for each. Consumers come first: a change flows down."""
    indexed = [name for name in picked if name in known]
    ties = [
        *((other, f"it depends on {name}") for name in indexed for other in graph.downstreams(name)),
        *((other, f"{name} depends on it") for name in indexed for other in graph.upstreams(name)),
    ]
    reasons: dict[str, str] = {}
    for other, reason in ties:
        if other not in picked:
            reasons.setdefault(other, reason)
    return reasons


def ties_of(graph: Graph, name: str) -> tuple[list[Tie], list[Tie]]:
    """What is upstream and what is downstream of a repo or a package, nearest first."""
    if not any(repo.name == name for repo in graph.repos):
        return _ties_of_package(graph, name)
    return _walk(graph, [name], upwards=True), _walk(graph, [name], upwards=False)


def package_names(graph: Graph) -> list[str]:
    """Every package that an indexed repo produces or asks for, less those named as a repo is."""
    names = {one.package for one in graph.produces if not one.private} | {one.package for one in graph.consumes}
    return sorted(names - {repo.name for repo in graph.repos})


def folder_to_offer(here: Path) -> Path:
    """What a person standing in `here` would most likely index: the folder that holds their repo and its siblings."""
    return next((folder.parent for folder in (here, *here.parents) if (folder / ".git").exists()), here)


def _ties_of_package(graph: Graph, package: str) -> tuple[list[Tie], list[Tie]]:
    makers = [
        Tie(one.repo, one.version or "", [(_place(one.repo, one.manifest, one.line), f"produces {package}")])
        for one in graph.produces
        if one.package == package and not one.private
    ]
    users: dict[str, Tie] = {}
    for use in (use for use in graph.consumes if use.package == package):
        tie = users.setdefault(use.repo, Tie(use.repo, use.range or "", []))
        tie.evidence.append((_place(use.repo, use.manifest, use.line), f"{package} {use.range or ''} ({use.scope})"))
    further = [replace(tie, how=f"via {tie.through}", is_direct=False) for tie in _walk(graph, [*users], upwards=False)]
    return makers, [*users.values(), *further]


def _walk(graph: Graph, starts: Sequence[str], *, upwards: bool) -> list[Tie]:
    onward: dict[str, dict[str, list[Edge]]] = {}
    for edge in graph.edges:
        here, there = (edge.consumer, edge.producer) if upwards else (edge.producer, edge.consumer)
        onward.setdefault(here, {}).setdefault(there, []).append(edge)
    reached, seen, ties = list(starts), set(starts), []
    for here in reached:
        for there, edges in sorted(onward.get(here, {}).items()):
            if there not in seen:
                seen.add(there)
                reached.append(there)
                how = ", ".join(dict.fromkeys(edge.name for edge in edges)) if here in starts else f"via {here}"
                ties.append(Tie(there, how, list(map(_evidence, edges)), here in starts, here))
    return ties


def _evidence(edge: Edge) -> tuple[str, str]:
    doubt = f", {edge.confidence:.0%} sure" if edge.confidence < 1 else ""
    place = _place(edge.consumer, edge.file, edge.line) if edge.file else "config.toml"
    return place, f"{edge.name} ({edge.ecosystem or edge.kind}, {edge.scope}{doubt})"


def _place(repo: str, path: str, line: int | None) -> str:
    return f"{repo}/{path}:{line}" if line else f"{repo}/{path}"
