"""The graph of all that is indexed here, with the corrections in config."""

from polyharness.home import Home
from polyharness.progress import SILENT, Progress
from polyharness.repos.index_file import existing_index
from polyharness.repos.sources import load_sources, sources_file
from polyharness_graph import Graph
from polyharness_graph.edges import EdgePattern, is_repo_named
from polyharness_graph.index import Index
from polyharness_graph.model import Edge


def load_graph(home: Home, progress: Progress = SILENT) -> Graph:
    """Empty when nothing is indexed. An index that was deleted, or left half done, is completed first."""
    if not sources_file(home).exists():
        return Graph()
    if index := existing_index(home):
        index.freeze()
    if not index or not index.state("linked"):
        index = completed_index(home, progress)
        index.freeze()
    return corrected(home, index)


def corrected(home: Home, index: Index) -> Graph:
    if not home.config_file.exists():  # Reading config takes as long as most questions do.
        return Graph(index)
    from polyharness.config import load_config

    settings = load_config(home).graph
    names = [repo.name for repo in index.repos()] if settings.add else []
    added = [
        Edge(consumer, producer, "manual", edge.name, None, None)
        for edge in settings.add
        for producer in names
        if is_repo_named(producer, edge.producer)
        for consumer in names
        if is_repo_named(consumer, edge.consumer) and consumer != producer
    ]
    return Graph(index, added, [EdgePattern(edge.consumer, edge.producer, edge.name) for edge in settings.remove])


def completed_index(home: Home, progress: Progress = SILENT) -> Index:
    from polyharness.repos.indexing import indexing

    progress.step("Completing the index")
    with indexing(home, progress) as indexer:
        indexer.refresh(load_sources(home))
        indexer.save()
        for failure in indexer.changes.failed:
            progress.notice(f"{failure.repo}: {failure.reason}")
        return indexer.index
