"""What this machine has of the team's graph and config."""

from dataclasses import dataclass

from polyharness.base.home import Home
from polyharness.config import load_config
from polyharness.config.team import load_accepted
from polyharness.memory.embedding import load_model
from polyharness.memory.index.reader import IndexReader
from polyharness.memory.repo_contents import use_repo_index
from polyharness.repos.published.copy import graph_copies
from polyharness.repos.team_graph import load_graph
from polyharness.team.graph import TeamGraph


@dataclass(frozen=True)
class Team:
    graphs: list[TeamGraph]
    config_from: str | None
    """The store whose config was accepted."""
    settings: list[str]


def view_team(home: Home) -> Team:
    """As of the last sync."""
    accepted = load_accepted(home)
    return Team(team_graphs(home), accepted.store if accepted else None, accepted.settings() if accepted else [])


def team_graphs(home: Home) -> list[TeamGraph]:
    return [TeamGraph.of(contents) for copy in graph_copies(home) if (contents := copy.contents())]


def prepare_graph(home: Home) -> None:
    """So that the first question after a sync does not have to wait."""
    if not graph_copies(home):
        return
    graph = load_graph(home)
    if use_repo_index(home, graph, None, IndexReader.lacks_vectors):
        use_repo_index(home, graph, load_model(home, load_config(home).search), lambda index: None)
