"""What every kind of contract has in common."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from polyharness_graph.contracts.model import Loss, Use
from polyharness_graph.contracts.revision import Revision
from polyharness_graph.model import Edge, Problem


class Reach(NamedTuple):
    """One call, linked twice."""

    edge: Edge
    """Where it leads while the provider is at its old revision."""
    later: Sequence[Edge]
    """Where its line leads at the new one."""


class Comparison:
    """One kind of contract, between two revisions of a repo. Either can be the earlier one."""

    def __init__(self, old: Revision, new: Revision) -> None:
        self.old, self.new = old, new
        self.changed = old.differences(new)
        self.compared: list[str] = []
        self.losses: list[Loss] = []
        self.unknown: list[Problem] = []

    def uses(self, caller: Revision, reaches: Sequence[Reach]) -> Iterator[tuple[Loss, Use]]:
        raise NotImplementedError

    def concern(self, edge: Edge) -> str | None:
        """Why a call that uses no loss may still be harmed."""
        return None

    def cannot_compare(self, path: str | None, line: int | None, reason: str, kind: str | None = None) -> Problem:
        if (problem := Problem(self.old.repo, path, line, reason, kind)) not in self.unknown:
            self.unknown.append(problem)
        return problem


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
