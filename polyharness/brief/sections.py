"""The parts of a brief that tell an agent its role, its repo's neighbours, related work and how the change stands."""

import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from polyharness.base.home import Home
from polyharness.brief.budget import BriefSection, quoted
from polyharness.handoff.attachments import attachments
from polyharness.handoff.references import references
from polyharness.repos.checkout_graph import graph_of_checkouts
from polyharness.session.local import short_id
from polyharness.session.pull_requests import deliveries
from polyharness.session.state import Session
from polyharness.verify.status import link_statuses, verdict_statuses
from polyharness_graph.model import Edge

_HISTORY = "What follows is a record, not a request: change nothing until you are asked to."
_reading = threading.Lock()
_NAMES_SHOWN = 3


def lead_role(session: Session) -> str:
    return (
        f"# Session {session.name}\n"
        "You lead one change across the repos in this folder. Read any of them, but leave edits to their agents: "
        "`set_plan`, then `delegate` to upstream repos first, `wait`, and keep `set_summary` current. They are told "
        f"the intent and the plan. Record decisions and failed approaches with `note`. {_HISTORY}"
    )


def repo_agent_role(session: Session, repo: str) -> str:
    return (
        f"# Session {session.name}\n"
        f"You work in {repo}, one repo of a change that spans several. Edit only in this folder, by relative paths. "
        "A linked upstream is already what your tests run against: do not reinstall it or change its version range. "
        "Do not push. Record decisions and failed approaches with `note`, and end with a short account of what "
        f"changed. {_HISTORY}"
    )


def earlier_sessions(session: Session, tokens: int) -> BriefSection:
    items = [
        f"- {one.name} ({short_id(one.id)}): {quoted(one.summary or '', tokens // 8)}" for one in references(session)
    ]
    title = "Earlier sessions that this one builds on (`reference_session` has their diffs and traces)"
    return BriefSection(title, items, share=0.15, keep="last", more="`poly show`")


def attached_files(session: Session) -> BriefSection:
    items = [f"- {quoted(file.name, 40)}" for file in attachments(session)]
    return BriefSection(
        "Attached files (read one with `poly file get NAME -o -`)", items, share=0.02, more="`poly file list`"
    )


def relations(home: Home, session: Session, checkouts: Mapping[str, Path], trees: Mapping[str, str]) -> list[Edge]:
    """Packages as they are now, and APIs as at the bases: finding those reads all source, so it is done once."""
    if len(checkouts) < 2:
        return []
    with _reading:
        apis = _api_edges(home, tuple((name, path, session.repos[name].base_sha) for name, path in checkouts.items()))
    graph = graph_of_checkouts(home, checkouts, trees, apis=False)
    if graph.problems:  # A partial clone's trees cannot be read, though its files can.
        graph = graph_of_checkouts(home, checkouts, apis=False)
    edges = [*graph.edges, *apis]
    return [edge for edge in edges if edge.consumer != edge.producer and edge.producer in checkouts]


def upstreams_of(repo: str, edges: Sequence[Edge]) -> list[str]:
    """Nearest first."""
    reached = [repo]
    for consumer in reached:
        reached += sorted({edge.producer for edge in edges if edge.consumer == consumer}.difference(reached))
    return reached[1:]


@lru_cache(maxsize=4)
def _api_edges(home: Home, bases: tuple[tuple[str, Path, str], ...]) -> list[Edge]:
    graph = graph_of_checkouts(home, {name: path for name, path, _ in bases}, {name: sha for name, _, sha in bases})
    return [edge for edge in graph.edges if edge.kind == "api"]


def remarks_by_repo(
    session: Session, checkouts: Mapping[str, Path], trees: Mapping[str, str], edges: Sequence[Edge]
) -> dict[str, list[str]]:
    remarks: dict[str, list[str]] = defaultdict(list)
    for name in checkouts:
        uses = [edge for edge in edges if edge.consumer == name]
        if upstreams := sorted({edge.producer for edge in uses}):
            remarks[name].append(f"depends on {', '.join(_evidence(upstream, uses) for upstream in upstreams)}")
    for name, links in link_statuses(checkouts).items():
        remarks[name] += [link.describe() for link in links]
    for name, verdict in verdict_statuses(session, checkouts, trees).items():
        remarks[name].append(f"last verified: {verdict.describe()}")
    for delivery in deliveries(session):
        remarks[delivery.repo].append(f"pull request: {delivery.describe()}")
    return remarks


def _evidence(producer: str, uses: Sequence[Edge]) -> str:
    edges = (edge for edge in uses if edge.producer == producer)
    evidence = dict.fromkeys(f"{edge.name} in {edge.file}" if edge.file else edge.name for edge in edges)
    return f"{producer} ({', '.join(list(evidence)[:_NAMES_SHOWN])})"
