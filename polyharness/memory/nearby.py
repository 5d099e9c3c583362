"""Which repos are at hand."""

from collections.abc import Collection
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.git import origin_url
from polyharness.repos.address import Address

_NEIGHBOUR = 0.5


def closeness(home: Home, repos: Collection[str]) -> dict[str, float]:
    """1 for `repos`, and less for their neighbours in the graph."""
    if not repos:
        return {}
    from polyharness.repos.team_graph import load_graph

    graph = load_graph(home)
    here = {repo.name for repo in graph.repos if any(is_same_repo(repo.name, name) for name in repos)}
    pairs = ({edge.consumer, edge.producer} for edge in (graph.edges if here else ()))
    return {name: _NEIGHBOUR for pair in pairs if pair & here for name in pair} | dict.fromkeys(repos, 1.0)


def is_same_repo(one: str, other: str) -> bool:
    """One person's `acme/ui` is another's `ui`, who indexed it from a clone."""
    one, other = f"/{one.casefold()}", f"/{other.casefold()}"
    return one.endswith(other) or other.endswith(one)


def repo_at(folder: Path) -> str | None:
    """The name of the repo whose checkout `folder` is in."""
    top = next((place for place in (folder, *folder.parents) if (place / ".git").exists()), None)
    if top is None:
        return None
    try:
        return Address.parse(origin_url(top) or "").name
    except PolyError:
        return top.name
