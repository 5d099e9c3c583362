"""The graph of all that is indexed here or published by the team, with the corrections in config."""

from typing import TYPE_CHECKING

from polyharness.base import progress
from polyharness.base.home import Home
from polyharness.repos.index_file import existing_index
from polyharness.repos.published.joining import with_published
from polyharness.repos.sources import load_sources, sources_file
from polyharness_graph import Graph
from polyharness_graph.edges import EdgePattern, is_repo_named
from polyharness_graph.index import Index
from polyharness_graph.model import Edge

if TYPE_CHECKING:
    from polyharness.config.graph import GraphSettings


def load_graph(home: Home) -> Graph:
    """Empty when nothing is indexed or published."""
    index = with_published(home, own_index(home))
    return corrected(home, index) if index else Graph()


def own_index(home: Home) -> Index | None:
    """Frozen. One that was deleted, or left half done, is completed first."""
    if not sources_file(home).exists():
        return None
    if index := existing_index(home):
        index.freeze()
    if not index or not index.state("linked"):
        index = completed_index(home)
        index.freeze()
    return index


def corrected(home: Home, index: Index) -> Graph:
    if not home.config_file.exists():  # Reading config takes as long as most questions do.
        return Graph(index)
    from polyharness.config import load_config
    from polyharness.config.graph import GraphSettings
    from polyharness.config.team import load_accepted

    own, accepted = load_config(home).graph, load_accepted(home)
    team = accepted.config.graph if accepted else GraphSettings()
    names = [repo.name for repo in index.repos()] if own.add or team.add else []
    added, added_by_team = (_added(settings, names) for settings in (own, team))
    removed, removed_by_team = ([EdgePattern(**vars(edge)) for edge in settings.remove] for settings in (own, team))
    added += [e for e in added_by_team if not any(one.matches(e.consumer, e.producer, e.name) for one in removed)]
    return Graph(index, list(dict.fromkeys(added)), removed + removed_by_team)


def _added(settings: "GraphSettings", names: list[str]) -> list[Edge]:
    return [
        Edge(consumer, producer, "manual", edge.name, None, None)
        for edge in settings.add
        for producer in names
        if is_repo_named(producer, edge.producer)
        for consumer in names
        if is_repo_named(consumer, edge.consumer) and consumer != producer
    ]


def completed_index(home: Home) -> Index:
    from polyharness.repos.indexing import indexing

    progress.step("Completing the index")
    with indexing(home) as indexer:
        indexer.refresh(load_sources(home))
        indexer.save()
        for failure in indexer.changes.failed:
            progress.notice(f"{failure.repo}: {failure.reason}")
        return indexer.index
