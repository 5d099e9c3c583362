"""Which verdicts stay true when another repo joins the session."""

from pathlib import Path

from polyharness.config import load_config
from polyharness.repos.checkout_graph import graph_of_checkouts
from polyharness.session.events.work import RepoAdded
from polyharness.session.local import LocalSession
from polyharness.session.state import Session
from polyharness.session.verdicts import latest_verdicts
from polyharness.verify.beside import folders_beside


def unrelated_to(local: LocalSession, session: Session, joining: RepoAdded, checkout: Path) -> list[str]:
    """The tested repos that have no dependency on it or from it, no service that it could run, and no path into it."""
    checkouts, config = local.checkouts(session), load_config(local.home)
    if not (verdicts := {name: one for name, one in latest_verdicts(session).items() if name in checkouts}):
        return []
    graph = graph_of_checkouts(local.home, checkouts | {joining.repo: checkout})
    related = {*graph.upstreams(joining.repo, transitive=True), *graph.downstreams(joining.repo, transitive=True)}
    related |= {problem.repo for problem in graph.problems}
    return [
        name
        for name, verdict in verdicts.items()
        if related.isdisjoint((name, joining.repo))
        and not config.for_repo(session.repos[name]).needs
        and joining.folder not in folders_beside(checkouts[name], [verdict.trees.get(name, "HEAD")])
    ]
