"""Asking the graph."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from polyharness.base import progress
from polyharness.base.errors import PolyError, UsageError
from polyharness.base.home import Home
from polyharness.base.text import age
from polyharness.repos.address import looks_like_address
from polyharness.repos.published.copy import STALE_SECONDS
from polyharness.repos.team_graph import load_graph
from polyharness_graph import Graph
from polyharness_graph.answers import Affected
from polyharness_graph.export.selection import Selection, select
from polyharness_graph.graph import Chain
from polyharness_graph.model import Produces, Repo
from polyharness_graph.question import QuestionError


@dataclass(frozen=True)
class Why:
    repos: list[str]
    chains: list[Chain]


@dataclass(frozen=True)
class IndexedRepo:
    name: str
    url: str | None
    sha: str | None
    default_branch: str | None
    produces: list[str]
    upstreams: list[str]
    downstreams: list[str]
    score: float | None = None


def graph_around(home: Home, checkouts: Mapping[str, Path]) -> Graph:
    """The index if it has all these repos. If not, as on a machine that has only resumed a session, just them."""
    from polyharness.repos.checkout_graph import graph_of_checkouts

    graph = load_graph(home)
    return graph if checkouts.keys() <= {*graph.repo_names} else graph_of_checkouts(home, checkouts)


def indexed_graph(home: Home) -> Graph:
    graph = _graph_with_its_age(home)
    if not graph.repo_names:
        hint = "Run `poly index` with a folder of repos, a git URL or github:ORG, or `poly sync` for your team's graph."
        raise PolyError("Nothing is indexed.", hint=hint)
    return graph


def affected(home: Home, query: str, *, ecosystem: str | None = None, direct: bool = False) -> Affected:
    """A name that the graph does not know gets an empty answer, with suggestions."""
    graph = indexed_graph(home)
    answer = _ask(graph, query, ecosystem, direct)
    if answer.kind is None and looks_like_address(query) and (name := _name(home, query)) in graph.repo_names:
        return _ask(graph, name, ecosystem, direct)
    return answer


def repos_affected_by(home: Home, query: str) -> list[str]:
    """The repos that a session for this change should hold: the producer, then everyone whom it reaches."""
    answer = affected(home, query)
    if answer.kind is None:
        hint = f"Did you mean {answer.suggestions[0]}? " if answer.suggestions else ""
        raise PolyError(f"No indexed repo produces or uses {answer.package}.", hint=f"{hint}`poly index` adds repos.")
    return answer.repos()


def why(home: Home, one: str, other: str) -> Why:
    graph = indexed_graph(home)
    names = [_indexed_name(home, graph, text) for text in (one, other)]
    return Why(names, graph.why(*names))


def list_repos(
    home: Home,
    *,
    upstream_of: str | None = None,
    downstream_of: str | None = None,
    produces: str | None = None,
    consumes: str | None = None,
    direct: bool = False,
    among: Sequence[str] | None = None,
    limit: int | None = None,
) -> list[IndexedRepo]:
    """The repos that pass every filter. `direct` stops the first two at one step, and `consumes` at manifests."""
    graph = _graph_with_its_age(home)
    names = {*graph.repo_names}
    if upstream_of:
        names &= {*graph.upstreams(_indexed_name(home, graph, upstream_of), transitive=not direct)}
    if downstream_of:
        names &= {*graph.downstreams(_indexed_name(home, graph, downstream_of), transitive=not direct)}
    if produces:
        names &= {*_ask_by_name(graph, produces).producers}
    if consumes:
        answer = _ask_by_name(graph, consumes)
        users = {user.repo for user in answer.direct if user.verdict != "excludes" or user.in_use}
        names &= users if direct else users | {user.repo for user in answer.indirect}
    chosen = [name for name in (graph.repo_names if among is None else among) if name in names][:limit]
    return [_listed(graph, graph.index.repo(name)) for name in chosen]


def _listed(graph: Graph, repo: Repo) -> IndexedRepo:
    made = dict.fromkeys(product.package for product in graph.index.rows_of(repo.name, Produces) if not product.private)
    ties = graph.upstreams(repo.name), graph.downstreams(repo.name)
    return IndexedRepo(repo.name, repo.url, repo.sha, repo.default_branch, list(made), *ties)


def _graph_with_its_age(home: Home) -> Graph:
    """Only `poly sync` renews a published graph, and that is easily forgotten."""
    graph = load_graph(home)
    if (published := graph.index.state("published_at")) and (seconds := time.time() - published) > STALE_SECONDS:
        progress.notice(f"The team's graph was indexed {age(seconds)}. `poly sync` fetches the latest.")
    return graph


def _ask(graph: Graph, query: str, ecosystem: str | None = None, direct: bool = False) -> Affected:
    try:
        return graph.affected(query, ecosystem=ecosystem, direct=direct)
    except QuestionError as error:
        raise UsageError(
            str(error), hint="Ask as in `poly affected ui@2.0.0`, or see `poly affected --help`."
        ) from None


def _ask_by_name(graph: Graph, query: str) -> Affected:
    answer = _ask(graph, query)
    if answer.suggestions:
        progress.notice(f"No indexed repo knows {answer.package}. Did you mean {answer.suggestions[0]}?")
    return answer


def _name(home: Home, text: str) -> str:
    from polyharness.repos.known import find_name  # It loads config, which takes longer than most questions.

    return find_name(home, text)


def _indexed_name(home: Home, graph: Graph, text: str) -> str:
    if (name := _name(home, text)) not in graph.repo_names:
        raise PolyError(f"{name} is not indexed.", hint=f"Run `poly index {text}` first.")
    return name


@dataclass(frozen=True)
class GraphView:
    selection: Selection
    around: list[str]
    """The repos that were asked for, by their full names."""
    indexed_at: float | None
    kinds: Sequence[str]
    graph: Graph
    """The whole that the selection was made from."""


def view_graph(home: Home, repos: Sequence[str], kinds: Sequence[str]) -> GraphView:
    graph = indexed_graph(home)
    around = list(dict.fromkeys(_indexed_name(home, graph, text) for text in repos))
    return GraphView(select(graph, around, kinds), around, graph.indexed_at, kinds, graph)
