"""One row for each session on this machine, cached so that a listing opens no log."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.files import write_atomically
from polyharness.base.home import Cached, Home


@dataclass(frozen=True)
class ListedRepo:
    name: str
    path: str | None
    url: str
    branch: str
    base_sha: str
    head_sha: str | None = None


@dataclass(frozen=True)
class ListedSession:
    id: str
    name: str
    intent: str | None
    state: str
    """`open`, `closed` or `damaged`."""
    author: str | None
    updated: datetime | None
    path: str | None
    repos: list[ListedRepo]
    link: str | None = None
    landed: bool = False

    @property
    def unique_name(self) -> str:
        return f"{self.name}-{self.id[:6]}"


def state_in_words(state: str, *, landed: bool) -> str:
    """A landed session stays open, with its workspace, until someone closes it."""
    return state if not landed else "landed" if state == "open" else f"landed, {state}"


def session_ids(home: Home) -> list[str]:
    return sorted(path.name for path in home.sessions.glob("[0-9a-f]*"))


def list_local(home: Home) -> list[ListedSession]:
    """Latest activity first."""
    return sorted((_listed(home, id) for id in session_ids(home)), key=latest_first)


def rows_named(rows: list[ListedSession], reference: str) -> list[ListedSession]:
    """By name, an open session before a closed one, or else by the start of the id."""
    wanted = reference.casefold()
    named = [row for row in rows if wanted in (row.name.casefold(), row.unique_name.casefold())]
    return [row for row in named if row.path] or named or [row for row in rows if wanted and row.id.startswith(wanted)]


def rows_around(rows: list[ListedSession], folder: Path) -> list[ListedSession]:
    folder = folder.resolve()
    return [
        row
        for row in rows
        if any(path and folder.is_relative_to(path) for path in (row.path, *(repo.path for repo in row.repos)))
    ]


def latest_first(row: ListedSession) -> float:
    return -row.updated.timestamp() if row.updated else 0


def _listed(home: Home, id: str) -> ListedSession:
    cache_file = home.cached(Cached.LISTING) / f"{id}.json"
    stamp = _stamp(home, home.sessions / id)
    with suppress(OSError, ValueError, KeyError, TypeError):
        cached = json.loads(cache_file.read_bytes())
        if cached["stamp"] == stamp and "landed" in cached["row"]:
            fields = cached["row"]
            repos = [ListedRepo(**repo) for repo in fields["repos"]]
            return ListedSession(**fields | {"repos": repos, "updated": datetime.fromisoformat(fields["updated"])})
    try:
        row = _read(home, id)
    except PolyError:
        return ListedSession(id, id, None, "damaged", None, None, None, [])
    with suppress(OSError):  # A full disk must not hide the sessions that could be closed to free it.
        write_atomically(cache_file, json.dumps({"stamp": stamp, "row": asdict(row)}, default=str))
    return row


def _stamp(home: Home, folder: Path) -> str:
    """Changes whenever the row could."""
    parts = [str(folder)]
    for path in (home.workspaces, folder / "local.json", *sorted(folder.glob("writers/*/events/*.jsonl"))):
        with suppress(FileNotFoundError):
            status = path.stat()
            parts.append(f"{status.st_size}:{status.st_mtime_ns}")
    return " ".join(parts)


def _read(home: Home, id: str) -> ListedSession:
    # Imported only on a cache miss: the event types take longer to load than a whole listing.
    from polyharness.session.landed import has_landed
    from polyharness.session.local import LocalSession

    local = LocalSession(home, id, home.sessions / id)
    session, workspace = local.state(), local.workspace
    repos = [
        ListedRepo(r.name, str((workspace / r.folder).resolve()) if workspace else None, r.url, r.branch, r.base_sha)
        for r in session.repos.values()
    ]
    return ListedSession(
        id=id,
        name=session.name,
        intent=session.intent,
        state="closed" if session.closed else "open",
        author=session.author.person,
        updated=session.events[-1].at,
        path=str(workspace) if workspace else None,
        repos=repos,
        landed=has_landed(session),
    )
