"""What a listing knows of the stores, as of the last sync. Reading it needs no network, git or pydantic."""

import heapq
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from polyharness.base.files import locked, write_atomically
from polyharness.base.home import Cached, Home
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


class Saved(NamedTuple):
    """A row as its file holds it. Most are written back as they were, and a team can have very many."""

    updated: float
    revision: str
    link: str
    line: str

    @classmethod
    def of(cls, row: TeamSession) -> "Saved":
        return cls(row.updated, row.revision, row.link, json.dumps(row, default=vars) + "\n")


def team_sessions(home: Home, *, mentioning: str = "") -> Iterator[TeamSession]:
    """Latest activity first, read as they are consumed. `mentioning` skips rows without that text, unparsed."""
    files = sorted(_folder(home).glob("*.jsonl"))
    return heapq.merge(*(_rows(file, mentioning) for file in files), key=lambda row: -row.updated)


def link_in(session_folder: Path) -> str | None:
    """The link of a session on this machine, once it is in a store."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        share_state = json.loads((session_folder / STANDING_FILE).read_bytes())
        if share_state["store"] and not share_state["forgotten"]:
            return f"{share_state['store']}#{session_folder.name}"
    return None


def load_saved(home: Home, store_key: str) -> dict[str, Saved]:
    rows = {}
    with suppress(OSError), (_folder(home) / f"{store_key}.jsonl").open(errors="replace") as lines:
        for line in lines:
            with suppress(ValueError, KeyError, TypeError):
                row = json.loads(line)
                rows[row["id"]] = Saved(row["updated"], row["revision"], row["link"], line)
    return rows


def save_team_sessions(home: Home, store_key: str, rows: Iterable[Saved]) -> None:
    with locked(_folder(home) / "lock"):
        write_atomically(_folder(home) / f"{store_key}.jsonl", "".join(row.line for row in sorted(rows, reverse=True)))


def drop_team_session(home: Home, id: str) -> None:
    with locked(_folder(home) / "lock"):
        for file in _folder(home).glob("*.jsonl"):
            lines = file.read_text().splitlines(keepends=True)
            write_atomically(file, "".join(line for line in lines if not line.startswith(f'{{"id": "{id}"')))


def keep_only_stores(home: Home, store_keys: Iterable[str]) -> None:
    for file in set(_folder(home).glob("*.jsonl")) - {_folder(home) / f"{key}.jsonl" for key in store_keys}:
        file.unlink(missing_ok=True)


def _rows(file: Path, mentioning: str) -> Iterator[TeamSession]:
    with suppress(OSError), file.open(errors="replace") as lines:
        for line in lines:
            if mentioning in line:
                with suppress(ValueError, KeyError, TypeError):
                    row = json.loads(line)
                    yield TeamSession(**row | {"repos": [ListedRepo(**repo) for repo in row["repos"]]})


def _folder(home: Home) -> Path:
    return home.cached(Cached.TEAM_SESSIONS)
