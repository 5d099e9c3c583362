"""Has somebody already done this?"""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from polyharness.base.errors import PolyError, UsageError
from polyharness.base.home import Home
from polyharness.config import load_config
from polyharness.memory.audience import PRIVATE
from polyharness.memory.document import Document
from polyharness.memory.embedding import load_model
from polyharness.memory.index.filters import Filters
from polyharness.memory.index.ranking import Query, RankedEntry, rank
from polyharness.memory.index.reader import IndexEntry, IndexReader
from polyharness.memory.nearby import closeness, repo_at
from polyharness.memory.recall import recall
from polyharness.memory.syncing import fetch_if_due
from polyharness.memory.words import is_vague
from polyharness.session.listing import list_local


@dataclass(frozen=True)
class Hit:
    id: str
    kind: str
    title: str
    repos: list[str]
    score: float
    snippet: str
    author: str | None
    agents: list[str]
    state: str | None
    updated: datetime | None
    location: str | None
    commands: dict[str, str]
    """How to go on from here, by purpose: `resume`, `reference` or `show`."""


@dataclass(frozen=True)
class SearchResults:
    results: list[Hit]
    method: str
    """`hybrid`, or `keywords` without the model."""
    searched: int
    """How many documents the index holds."""


def search(
    home: Home,
    text: str,
    *,
    limit: int = 10,
    filters: Filters | None = None,
    near: Sequence[str] = (),
    abstain: bool = True,
    each_strong: bool = False,
    fetch: bool = True,
    download: bool = False,
) -> SearchResults:
    """Work in the repos that are `near`, or next to them in the graph, ranks higher.

    `fetch` lets it read the stores, if that is due. `download` lets it fetch the model.
    """
    if not text.strip():
        raise UsageError("The query is empty.", hint="Say what you are looking for, in your own words.")
    config = load_config(home)
    if fetch:
        fetch_if_due(home, config)
    settings = config.search
    model = load_model(home, settings, download=download)
    query = Query(text, limit, filters or Filters(), closeness(home, near), abstain, each_strong)

    def read(index: IndexReader) -> SearchResults:
        hits = [as_hit(match) for match in rank(index, query, model, settings)]
        return SearchResults(hits, "hybrid" if model else "keywords", index.size())

    return recall(home, read, model=model)


def related_sessions(
    home: Home, intent: str, repos: Sequence[str] = (), *, other_than: str | None = None, limit: int = 5
) -> list[Hit]:
    """Sessions that a new one could reference. A vague intent has none."""
    if is_vague(intent):
        return []
    found = search(home, intent, limit=limit + 1, filters=Filters(kinds=["session"]), near=repos)
    return [hit for hit in found.results if hit.id != other_than][:limit]


def repos_at_hand(home: Home, folder: Path) -> list[str]:
    """The repo that `folder` is in, or else those of the session that it is in."""
    if repo := repo_at(folder):
        return [repo]
    rows = list_local(home) if folder.is_relative_to(home.workspaces) else []
    return [repo.name for row in rows if row.path and folder.is_relative_to(row.path) for repo in row.repos]


def find_entry(home: Home, id: str) -> IndexEntry:
    """Anything that search can return, by its id or a unique prefix."""
    entries = recall(home, lambda index: index.with_id(id)) if id else []
    if not entries:
        raise PolyError(f"There is no result with the id {id}.", hint="`poly search` shows the id of each hit.")
    if len(ids := sorted({entry.document.id for entry in entries})) > 1:
        raise PolyError(f"{id} matches more than one result.", hint=f"Give one of these ids: {', '.join(ids[:5])}.")
    return entries[0]


def in_full(document: Document) -> str:
    facts = {"Repos": document.repos, "People": document.people, "Paths": document.paths}
    parts = (
        f"# {document.title}",
        "\n".join(f"{name}: {', '.join(values)}" for name, values in facts.items() if values),
        document.location,
        document.text,
        *(f"{section.label}: {section.text}" if section.label else section.text for section in document.sections),
    )
    return "\n\n".join(filter(None, parts))


def as_hit(match: RankedEntry) -> Hit:
    document = match.entry.document
    return Hit(
        id=document.id,
        kind=document.kind,
        title=document.title,
        repos=document.repos,
        score=round(match.score, 3),
        snippet=match.snippet or document.title,
        author=next(iter(document.people), None),
        agents=document.agents,
        state=document.state,
        updated=None if document.time is None else datetime.fromtimestamp(document.time, UTC),
        location=document.location,
        commands=next_commands(match.entry),
    )


def next_commands(entry: IndexEntry) -> dict[str, str]:
    id = shlex.quote(entry.document.id)
    match entry.document.kind:
        case "session":
            return {"resume": f"poly resume {id}", "reference": f"poly new --ref {id}"}
        case "lesson":
            return {"show": f"poly lesson show {id}"}
        case "conversation" if entry.audience == PRIVATE:
            return {"resume": f"poly import --continue {id}", "show": f"poly search --show {id}"}
        case _:
            return {"show": f"poly search --show {id}"}
