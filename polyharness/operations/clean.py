"""Freeing disk space. Only what can be fetched or built again is deleted, and nothing that is in use."""

import os
import stat
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Literal

from polyharness.errors import PolyError
from polyharness.files import locked
from polyharness.home import Home
from polyharness.operations.agents.prompting import stop_agents
from polyharness.operations.sessions.busy import refuse_while_agents_work
from polyharness.operations.sessions.close import refuse_to_lose_workspace
from polyharness.progress import SILENT, Progress
from polyharness.repos.address import Address
from polyharness.session.draft import abandoned_drafts, discard
from polyharness.session.listing import ListedSession, list_local
from polyharness.session.local import LocalSession
from polyharness.session.lookup import local_session
from polyharness.session.occupancy import workspace_alone
from polyharness.supervisor.address import Address as SupervisorAddress
from polyharness.supervisor.address import log_file

Kind = Literal["workspace", "mirror", "environments", "log", "leftover"]


@dataclass(frozen=True)
class Item:
    kind: Kind
    name: str
    path: Path
    bytes: int
    reason: str | None = None
    """Why it is kept."""


@dataclass(frozen=True)
class Cleaning:
    dry_run: bool
    bytes: int
    removed: list[Item]
    kept: list[Item]
    """What is old or closed, and stays all the same."""


@dataclass(frozen=True)
class _Candidate:
    kind: Kind
    name: str
    path: Path
    held: Callable[[], AbstractContextManager[object]] = nullcontext
    """Keeps others away while it is deleted, or raises a PolyError that says why it must stay."""
    before_deleting: Callable[[], object] = tuple


def clean(
    home: Home,
    *,
    days: float,
    dry_run: bool = False,
    only: Collection[Path] | None = None,
    progress: Progress = SILENT,
) -> Cleaning:
    """What belongs to closed sessions, and caches that were not used for `days`. `only` is what a dry run showed."""
    found = [one for one in _candidates(home, time.time() - days * 86_400) if only is None or one.path in only]
    items = []
    for done, candidate in enumerate(found):
        progress.step("Measuring" if dry_run else "Deleting", done=done, total=len(found))
        items.append(_settle(candidate, dry_run=dry_run))
    removed = [item for item in items if item.reason is None]
    return Cleaning(dry_run, sum(item.bytes for item in removed), removed, [item for item in items if item.reason])


def _settle(candidate: _Candidate, *, dry_run: bool) -> Item:
    item = partial(Item, candidate.kind, candidate.name, candidate.path, _freed_by_deleting(candidate.path))
    try:
        with candidate.held():
            if not dry_run:
                candidate.before_deleting()
                discard(candidate.path)
    except PolyError as error:
        return item(error.message)
    except OSError as error:
        return item(f"{error.filename}: {error.strerror}.")
    return item()


def _candidates(home: Home, cutoff: float) -> Iterator[_Candidate]:
    sessions = {row.id: row for row in list_local(home)}
    yield from _workspaces(home, sessions.values())
    yield from _mirrors(home, sessions.values(), cutoff)
    yield from _of_sessions(home, sessions, cutoff)
    for parent in (home.workspaces, home.sessions, *home.cache.glob("*")):
        yield from (_Candidate("leftover", "of a killed command", draft) for draft in abandoned_drafts(parent))


def _workspaces(home: Home, sessions: Collection[ListedSession]) -> Iterator[_Candidate]:
    """`poly close` deletes its own. These were closed by a coworker, or by a command that was killed."""
    for row in sessions:
        if row.state == "closed" and row.path:
            local = local_session(home, row.id)
            yield _Candidate("workspace", row.name, Path(row.path), partial(_spare, local), partial(stop_agents, local))


@contextmanager
def _spare(local: LocalSession) -> Iterator[None]:
    with workspace_alone(local, seconds=0):
        refuse_while_agents_work(local)
        if not (session := local.state()).closed:
            raise PolyError("It has just been resumed.")
        refuse_to_lose_workspace(local, session, shared=())
        yield


def _mirrors(home: Home, sessions: Collection[ListedSession], cutoff: float) -> Iterator[_Candidate]:
    in_use = {Address.parse(repo.url).key for row in sessions if row.state == "open" and row.path for repo in row.repos}
    for path in sorted((*home.mirrors.glob("*.git"), *home.mirrors.glob("*.draft"))):
        if path.stem not in in_use and _last_used(path, depth=0) <= cutoff:
            yield _Candidate("mirror", path.stem, path, partial(locked, path.with_suffix(".lock"), seconds=0))


def _of_sessions(home: Home, sessions: dict[str, ListedSession], cutoff: float) -> Iterator[_Candidate]:
    """Each is named by its session's id, and is used only by commands that hold that session's workspace."""
    owned: list[tuple[Kind, str, Path]] = [
        *(("environments", path.name, path) for path in home.cache.glob("verify/[!.]*")),
        *(("leftover", path.name.partition("-")[0], path) for path in home.cache.glob("land/[!.]*")),
        *(("log", path.name.removeprefix("land-"), path) for path in home.cache.glob("logs/land-*")),
    ]
    for local in (local_session(home, id) for id in sessions):
        if log_file(local).exists() and not SupervisorAddress.of(local):
            owned.append(("log", local.id, log_file(local)))
    for kind, id, path in sorted(owned):
        row = sessions.get(id)
        if not row or row.state == "closed" or _last_used(path, depth=3) <= cutoff:
            held = partial(workspace_alone, local_session(home, id), seconds=0)
            yield _Candidate(kind, row.name if row else id, path, held)


def _last_used(path: Path, *, depth: int) -> float:
    times = [0.0]
    with suppress(OSError):
        times.append(path.lstat().st_mtime)
        if depth and path.is_dir() and not path.is_symlink():
            times += (_last_used(child, depth=depth - 1) for child in path.iterdir())
    return max(times)


def _freed_by_deleting(path: Path) -> int:
    """A file with another hard link, as a checkout has to its mirror's objects, frees nothing."""
    inside = (Path(parent, name) for parent, folders, files in os.walk(path) for name in (*folders, *files))
    total = 0
    for entry in chain([path], inside):
        with suppress(OSError):
            status = entry.lstat()
            total += status.st_blocks * 512 if status.st_nlink == 1 or stat.S_ISDIR(status.st_mode) else 0
    return total
