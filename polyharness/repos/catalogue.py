"""The repos that the sources held when they were last looked at. A cache: `poly index` can make it again."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from polyharness.base.files import write_atomically
from polyharness.base.home import Cached, Home

_FORMAT = 1


@dataclass
class Member:
    place: str
    """A folder on this machine, or a URL."""
    source: str
    label: str
    """Its name, unless another repo has the same."""
    url: str
    """For a clone, its origin."""
    identity: str
    sha: str | None = None
    default_branch: str | None = None
    stamp: list[str] = field(default_factory=list)
    """For a folder, the state of the files that say where its default branch is."""
    failure: str | None = None
    checked_at: float | None = None
    is_upstream: bool = False
    """It is here because a source's repos depend on it."""

    @property
    def folder(self) -> Path | None:
        return Path(self.place) if self.place.startswith("/") else None


def index_folder(home: Home) -> Path:
    return home.cached(Cached.INDEX)


def load_members(home: Home) -> list[Member] | None:
    try:
        stored = json.loads((index_folder(home) / "repos.json").read_bytes())
        return [Member(**entry) for entry in stored["repos"]] if stored["format"] == _FORMAT else None
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        return None


def save_members(home: Home, members: Iterable[Member]) -> None:
    stored = {"format": _FORMAT, "repos": [vars(member) for member in members]}
    write_atomically(index_folder(home) / "repos.json", json.dumps(stored))


def by_name(members: Iterable[Member]) -> dict[str, Member]:
    """One member for each repo, under a name that no other has."""
    chosen: dict[str, Member] = {}
    for member in sorted(members, key=_preference):
        chosen.setdefault(member.identity, member)
    # Namesakes take on the folders or the host before their names, until they differ.
    choices = {identity: _possible_names(member) for identity, member in chosen.items()}
    names = {identity: next(choice) for identity, choice in choices.items()}
    while clashing := {name for name, count in Counter(names.values()).items() if count > 1}:
        names |= {identity: next(choices[identity], name) for identity, name in names.items() if name in clashing}
    return {name: chosen[identity] for identity, name in sorted(names.items(), key=lambda item: item[1])}


def _preference(member: Member) -> tuple[object, ...]:
    """A remote speaks for a repo before a clone of it, which may be behind, and a clone before its worktrees."""
    is_renamed = not member.identity.removesuffix(".git").endswith(f"/{member.label}".lower())
    return (
        member.is_upstream,
        member.sha is None,
        member.url != member.place,
        is_renamed,
        len(member.place),
        member.place,
    )


def _possible_names(member: Member) -> Iterator[str]:
    """Shortest first. The last is its place, which no other repo has."""
    yield member.label
    parts = (member.place if member.folder else member.identity).removesuffix(".git").strip("/").split("/")
    yield from ("/".join(parts[-depth:]) for depth in range(member.label.count("/") + 2, len(parts) + 1))
    yield member.place
