"""What the graph and delivery know about each repo, in a few words."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from polyharness.delivery.records import deliveries
from polyharness.delivery.verify.setup_state import read_state
from polyharness.session.state import Session
from polyharness_graph import Graph

_NAMES_SHOWN = 3


def remarks_by_repo(session: Session, checkouts: Mapping[str, Path], graph: Graph) -> dict[str, list[str]]:
    remarks: dict[str, list[str]] = defaultdict(list)
    for name, path in checkouts.items():
        if used := [_use(graph, name, upstream) for upstream in graph.upstreams(name)]:
            remarks[name].append(f"depends on {', '.join(used)}")
        links = read_state(path).links
        if linked := sorted({link.repo for link in links if link.proven}):
            remarks[name].append(f"its tests run against this session's {', '.join(linked)}")
        if unlinked := sorted({link.repo for link in links if not link.proven}):
            remarks[name].append(f"its link to {', '.join(unlinked)} failed, so its tests see the release")
    for delivery in deliveries(session):
        remarks[delivery.repo].append(f"pull request: {delivery.describe()}")
    return remarks


def _use(graph: Graph, consumer: str, producer: str) -> str:
    edges = (edge for edge in graph.edges if (edge.consumer, edge.producer) == (consumer, producer))
    evidence = dict.fromkeys(f"{edge.name} in {edge.file}" if edge.file else edge.name for edge in edges)
    return f"{producer} ({', '.join(list(evidence)[:_NAMES_SHOWN])})"
