"""What the graph and delivery know about each repo, in a few words."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from polyharness.delivery.records import deliveries
from polyharness.delivery.verify.status import link_statuses, verdict_statuses
from polyharness.session.state import Session
from polyharness_graph import Graph

_NAMES_SHOWN = 3


def remarks_by_repo(session: Session, checkouts: Mapping[str, Path], graph: Graph) -> dict[str, list[str]]:
    remarks: dict[str, list[str]] = defaultdict(list)
    for name in checkouts:
        if used := [_use(graph, name, upstream) for upstream in graph.upstreams(name)]:
            remarks[name].append(f"depends on {', '.join(used)}")
    for name, links in link_statuses(checkouts).items():
        remarks[name] += [link.describe() for link in links]
    for name, verdict in verdict_statuses(session, checkouts).items():
        remarks[name].append(f"last verified: {verdict.describe()}")
    for delivery in deliveries(session):
        remarks[delivery.repo].append(f"pull request: {delivery.describe()}")
    return remarks


def _use(graph: Graph, consumer: str, producer: str) -> str:
    edges = (edge for edge in graph.edges if (edge.consumer, edge.producer) == (consumer, producer))
    evidence = dict.fromkeys(f"{edge.name} in {edge.file}" if edge.file else edge.name for edge in edges)
    return f"{producer} ({', '.join(list(evidence)[:_NAMES_SHOWN])})"
