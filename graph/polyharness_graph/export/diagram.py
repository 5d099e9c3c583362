"""What every drawing shows: boxes, and one arrow for all the edges between two of them."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Self

from polyharness_graph.export.selection import Selection
from polyharness_graph.model import Edge

_LABEL_NAMES = 2


@dataclass(frozen=True)
class Arrow:
    consumer: str
    producer: str
    edges: list[Edge]

    @property
    def confidence(self) -> float:
        return max(edge.confidence for edge in self.edges)

    @property
    def label(self) -> str:
        names = sorted({edge.name for edge in self.edges})
        more = f" +{len(names) - _LABEL_NAMES}" if len(names) > _LABEL_NAMES else ""
        return ", ".join(names[:_LABEL_NAMES]) + more


@dataclass(frozen=True)
class Diagram:
    repo_of: dict[str, str]
    """Each box, and the repo that it is or lies in."""
    arrows: list[Arrow]

    @classmethod
    def of(cls, selection: Selection, *, projects: bool = False) -> Self:
        """With `projects`, a service in a folder of its own is a box of its own, `repo:folder`."""
        repo_of: dict[str, str] = {}
        between = defaultdict(list)
        for edge in selection.edges:
            consumer = _box(edge.consumer, edge.consumer_project if projects else None)
            producer = _box(edge.producer, edge.producer_project if projects else None)
            if consumer != producer:
                repo_of |= {consumer: edge.consumer, producer: edge.producer}
                between[consumer, producer].append(edge)
        drawn = set(repo_of.values())
        repo_of |= {repo.name: repo.name for repo in selection.repos if repo.name not in drawn}
        return cls(dict(sorted(repo_of.items())), [Arrow(*ends, between[ends]) for ends in sorted(between)])

    def layers(self) -> list[list[str]]:
        """Each box stands one layer after the last of its producers. The members of a cycle share a layer."""
        import networkx

        digraph = networkx.DiGraph((arrow.producer, arrow.consumer) for arrow in self.arrows)
        groups = networkx.condensation(digraph)
        generations = networkx.topological_generations(groups)
        return [sorted(box for group in layer for box in groups.nodes[group]["members"]) for layer in generations]

    def unconnected(self) -> list[str]:
        connected = {box for arrow in self.arrows for box in (arrow.consumer, arrow.producer)}
        return [box for box in self.repo_of if box not in connected]


def _box(repo: str, project: str | None) -> str:
    return repo if project in (None, "", ".") else f"{repo}:{project}"
