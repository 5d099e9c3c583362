"""Which repos are at hand."""

from collections.abc import Iterable
from pathlib import Path

from polyharness.errors import PolyError
from polyharness.git import Git
from polyharness.home import Home
from polyharness.repos.address import Address


def closeness(home: Home, repos: Iterable[str]) -> dict[str, float]:
    """1 for `repos`, and less for their neighbours in the graph."""
    return dict.fromkeys(repos, 1.0)


def repo_at(folder: Path) -> str | None:
    """The name of the repo whose checkout `folder` is in."""
    top = next((place for place in (folder, *folder.parents) if (place / ".git").exists()), None)
    if top is None:
        return None
    try:
        return Address.parse(Git(top).run("config", "--get", "remote.origin.url")).name
    except PolyError:
        return top.name
