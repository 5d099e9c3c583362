"""What the graph and delivery know about each repo, in a few words."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from polyharness.session.pull_requests import deliveries
from polyharness.session.state import Session
from polyharness.verify.status import link_statuses, verdict_statuses
from polyharness_graph.model import Edge

_NAMES_SHOWN = 3


def remarks_by_repo(session: Session, checkouts: Mapping[str, Path], edges: Sequence[Edge]) -> dict[str, list[str]]:
    remarks: dict[str, list[str]] = defaultdict(list)
    for name in checkouts:
        uses = [edge for edge in edges if edge.consumer == name]
        if upstreams := sorted({edge.producer for edge in uses}):
            remarks[name].append(f"depends on {', '.join(_evidence(upstream, uses) for upstream in upstreams)}")
    for name, links in link_statuses(checkouts).items():
        remarks[name] += [link.describe() for link in links]
    for name, verdict in verdict_statuses(session, checkouts).items():
        remarks[name].append(f"last verified: {verdict.describe()}")
    for delivery in deliveries(session):
        remarks[delivery.repo].append(f"pull request: {delivery.describe()}")
    return remarks


def _evidence(producer: str, uses: Sequence[Edge]) -> str:
    edges = (edge for edge in uses if edge.producer == producer)
    evidence = dict.fromkeys(f"{edge.name} in {edge.file}" if edge.file else edge.name for edge in edges)
    return f"{producer} ({', '.join(list(evidence)[:_NAMES_SHOWN])})"
