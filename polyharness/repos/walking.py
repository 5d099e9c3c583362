"""Walking the graph: what is upstream and downstream of a repo or a package, and choosing repos by name or by tie."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from polyharness.base.home import Home
from polyharness.repos.address import looks_like_address
from polyharness.repos.here import folders_starting, is_repo
from polyharness.repos.team_graph import load_graph
from polyharness_graph import Graph
from polyharness_graph.model import Consumes, Edge

_Neighbours = dict[str, dict[str, list[Edge]]]


@dataclass(frozen=True)
class Tie:
    repo: str
    how: str
    evidence: list[tuple[str, str]]
    """Each place, and what it says."""
    through: "Tie | None" = None
    """For a repo that is not a direct neighbour, the one before it."""

    @property
    def chain(self) -> list[tuple[str, str]]:
        """The evidence for every step from this repo back to where the walk began."""
        facts: list[tuple[str, str]] = []
        tie: Tie | None = self
        while tie:
            facts, tie = facts + tie.evidence, tie.through
        return facts


class Ties:
    """It reads the edges once, so that each step of a walk costs only what it finds."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.repos = frozenset(repo.name for repo in graph.repos)
        self.upstreams: _Neighbours = {}
        self.downstreams: _Neighbours = {}
        for edge in (edge for edge in graph.edges if edge.consumer != edge.producer):
            self.upstreams.setdefault(edge.consumer, {}).setdefault(edge.producer, []).append(edge)
            self.downstreams.setdefault(edge.producer, {}).setdefault(edge.consumer, []).append(edge)

    def packages(self) -> set[str]:
        """Every package that an indexed repo produces or asks for, less those named as a repo is."""
        return ({one.package for one in self._graph.produces if not one.private} | set(self._uses)) - self.repos

    def of(self, name: str) -> tuple[list[Tie], list[Tie]]:
        """What is upstream and what is downstream, nearest first."""
        if name in self.repos:
            return self._around(name, self.upstreams), self._around(name, self.downstreams)
        makers = [
            Tie(one.repo, one.version or "", [(_place(one.repo, one.manifest, one.line), f"produces {name}")])
            for one in self._graph.produces
            if one.package == name and not one.private
        ]
        users: dict[str, Tie] = {}
        for use in self._uses.get(name, ()):
            tie = users.setdefault(use.repo, Tie(use.repo, use.range or "", []))
            tie.evidence.append((_place(use.repo, use.manifest, use.line), f"{name} {use.range or ''} ({use.scope})"))
        return makers, self._onward(list(users.values()), self.downstreams)

    @cached_property
    def _uses(self) -> dict[str, list[Consumes]]:
        uses: dict[str, list[Consumes]] = {}
        for use in self._graph.consumes:
            uses.setdefault(use.package, []).append(use)
        return uses

    @cached_property
    def _ranges(self) -> dict[tuple[str, str | None, str], str | None]:
        return {(use.repo, use.manifest, use.package): use.range for use in self._graph.consumes}

    def _around(self, repo: str, neighbours: _Neighbours) -> list[Tie]:
        nearest = [
            Tie(other, ", ".join(dict.fromkeys(map(self._wanted, edges))), list(map(self._evidence, edges)))
            for other, edges in sorted(neighbours.get(repo, {}).items())
        ]
        return self._onward(nearest, neighbours, past=[repo])

    def _onward(self, ties: list[Tie], neighbours: _Neighbours, past: Sequence[str] = ()) -> list[Tie]:
        seen = {*past, *(tie.repo for tie in ties)}
        for tie in ties:
            for other, edges in sorted(neighbours.get(tie.repo, {}).items()):
                if other not in seen:
                    seen.add(other)
                    ties.append(Tie(other, f"via {tie.repo}", list(map(self._evidence, edges)), tie))
        return ties

    def _wanted(self, edge: Edge) -> str:
        return f"{edge.name} {self._ranges.get((edge.consumer, edge.file, edge.name)) or ''}".rstrip()

    def _evidence(self, edge: Edge) -> tuple[str, str]:
        doubt = f", {edge.confidence:.0%} sure" if edge.confidence < 1 else ""
        place = _place(edge.consumer, edge.file, edge.line) if edge.file else "config.toml"
        return place, f"{self._wanted(edge)} ({edge.ecosystem or edge.kind}, {edge.scope}{doubt})"


def _place(repo: str, path: str, line: int | None) -> str:
    return f"{repo}/{path}:{line}" if line else f"{repo}/{path}"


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


class RepoChoices:
    """The repos that a session could take. Once it is loaded, every answer is quick enough for a key press."""

    def __init__(self, graph: Graph | None = None) -> None:
        self._ties = Ties(graph or Graph())
        self.names = Names(self._ties.repos)

    @classmethod
    def load(cls, home: Home) -> Self:
        return cls(load_graph(home))

    def matching(self, text: str) -> list[str]:
        """A URL stands for itself, and so does a path, unless it is only the start of some folders' paths."""
        if not looks_like_address(text):
            return self.names.matching(text)
        folders = folders_starting(text)
        itself = [text.rstrip("/") or text] if is_repo(text) or not folders else []
        return list(dict.fromkeys([*itself, *folders]))

    def neighbours(self, picked: Sequence[str]) -> dict[str, str]:
        """The repos next to those `picked`, with the reason for each. Consumers come first: a change flows down."""
        reasons: dict[str, str] = {}
        for side, reason in ((self._ties.downstreams, "it depends on {}"), (self._ties.upstreams, "{} depends on it")):
            for name in picked:
                for other in sorted(side.get(name, {}).keys() - picked):
                    reasons.setdefault(other, reason.format(name))
        return reasons
