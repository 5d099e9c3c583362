"""The graph of all that is indexed here or published by the team, with the corrections in config."""

from itertools import product
from typing import NamedTuple

from polyharness.base import progress
from polyharness.base.home import Home
from polyharness.repos.catalogue import index_folder
from polyharness.repos.index_file import existing_index
from polyharness.repos.published.joining import with_published
from polyharness.repos.remembered import remembered
from polyharness.repos.sources import load_sources, sources_file
from polyharness_graph import Graph
from polyharness_graph.edges import EdgePattern, repos_named
from polyharness_graph.index import Index
from polyharness_graph.model import Edge


class _Corrections(NamedTuple):
    add: list[EdgePattern]
    remove: list[EdgePattern]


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
    if not home.config_file.exists():
        return Graph(index)
    # Reading config takes as long as most questions do.
    configs = [file.read_bytes() for file in (home.config_file, home.team_config_file) if file.exists()]
    own, team = remembered(index_folder(home) / "corrections", configs, lambda: _corrections(home))
    names = index.repo_names() if own.add or team.add else []
    added, added_by_team = (_added(one.add, names) for one in (own, team))
    added += [e for e in added_by_team if not any(one.matches(e.consumer, e.producer, e.name) for one in own.remove)]
    return Graph(index, list(dict.fromkeys(added)), own.remove + team.remove)


def _corrections(home: Home) -> list[_Corrections]:
    """The person's own, and the team's."""
    from polyharness.config import load_config
    from polyharness.config.graph import GraphSettings
    from polyharness.config.team import load_accepted

    own, accepted = load_config(home).graph, load_accepted(home)
    return [
        _Corrections(*([EdgePattern(**vars(edge)) for edge in edges] for edges in (one.add, one.remove)))
        for one in (own, accepted.config.graph if accepted else GraphSettings())
    ]


def _added(patterns: list[EdgePattern], names: list[str]) -> list[Edge]:
    return [
        Edge(consumer, producer, "manual", edge.name, None, None)
        for edge in patterns
        for producer, consumer in product(repos_named(names, edge.producer), repos_named(names, edge.consumer))
        if consumer != producer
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
