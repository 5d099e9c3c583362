"""What a listing knows of the stores, as of the last sync. Reading it needs no network, git or pydantic."""

import heapq
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.home import Cached, Home
from polyharness.base.line_cache import Line, LineCache
from polyharness.session.listing import ListedRepo

STANDING_FILE = "handoff.json"


@dataclass(frozen=True)
class TeamSession:
    id: str
    name: str
    intent: str | None
    summary: str | None
    state: str
    author: str
    updated: float
    link: str
    repos: list[ListedRepo]
    references: list[str]
    ci: list[str]
    """The last state that anyone saw, for each repo with a pull request."""
    revision: str = ""
    landed: bool = False


def team_sessions(home: Home, *, mentioning: str = "") -> Iterator[TeamSession]:
    """Latest activity first, read as they are consumed. `mentioning` skips rows without that text, unparsed."""
    return heapq.merge(*(_rows(cache, mentioning) for cache in _caches(home)), key=lambda row: -row.updated)


def link_in(session_folder: Path) -> str | None:
    """The link of a session on this machine, once it is in a store."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        share_state = json.loads((session_folder / STANDING_FILE).read_bytes())
        if share_state["store"] and not share_state["forgotten"]:
            return f"{share_state['store']}#{session_folder.name}"
    return None


def listing_cache(home: Home, store_key: str) -> LineCache:
    return LineCache(_folder(home) / f"{store_key}.sqlite")


def as_cached(row: TeamSession) -> Line:
    return Line(row.revision, json.dumps(row, default=vars).encode(), row.updated)


def drop_team_session(home: Home, id: str) -> None:
    caches = _caches(home)
    for cache in caches:
        cache.replace({id: None})
    keep_only_stores(home, (cache.path.stem for cache in caches))


def keep_only_stores(home: Home, store_keys: Iterable[str]) -> None:
    """Whatever else is in the folder goes, since nothing would take a forgotten session out of it."""
    kept = tuple(listing_cache(home, key).path.name for key in store_keys)
    for file in _folder(home).glob("*.*"):
        if not file.name.startswith(kept):
            file.unlink(missing_ok=True)


def _caches(home: Home) -> list[LineCache]:
    return [LineCache(file) for file in sorted(_folder(home).glob("*.sqlite"))]


def _rows(cache: LineCache, mentioning: str) -> Iterator[TeamSession]:
    with suppress(PolyError):
        for line in cache.ranked(mentioning.encode()):
            with suppress(ValueError, KeyError, TypeError):
                row = json.loads(line)
                yield TeamSession(**row | {"repos": [ListedRepo(**repo) for repo in row["repos"]]})


def _folder(home: Home) -> Path:
    return home.cached(Cached.TEAM_SESSIONS)
