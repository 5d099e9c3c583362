"""Freeing disk space. Nothing that is in use is deleted, and the only copy of anything only by force."""

import os
import stat
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Literal, assert_never

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.files import locked
from polyharness.base.home import Cached, Home
from polyharness.base.text import shorten
from polyharness.config import load_config
from polyharness.handoff.checkpoint import take_checkpoint
from polyharness.handoff.kept import describe, keep_of, put_away_workspace
from polyharness.lifecycle.close import pushed_heads, refuse_to_put_away
from polyharness.lifecycle.only_copies import mirror_of, only_in_checkpoints
from polyharness.repos.address import Address
from polyharness.session.draft import abandoned_drafts, discard
from polyharness.session.listing import ListedSession, list_local
from polyharness.session.local import LocalSession, short_id
from polyharness.session.lookup import local_session
from polyharness.session.occupancy import workspace_alone
from polyharness.session.state import Session
from polyharness.stores.configured import configured_stores
from polyharness.stores.location import IN_USE
from polyharness.supervisor.address import SupervisorAddress, log_file
from polyharness.supervisor.prompting import refuse_while_agents_work, stop_agents
from polyharness.workspace.keeping.inventory import take_inventory

Kind = Literal["workspace", "kept", "mirror", "store", "environments", "log", "leftover"]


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
    delete: Callable[[], object] | None = None
    """If it takes more than deleting `path`."""
    only_copy: str | None = None
    """Why only --force deletes it."""


def clean(
    home: Home, *, days: float, dry_run: bool = False, force: bool = False, only: Collection[Path] | None = None
) -> Cleaning:
    """What belongs to closed sessions, and caches that were not used for `days`. `only` is what a dry run showed."""
    found = [one for one in _candidates(home, time.time() - days * 86_400, force) if only is None or one.path in only]
    items = []
    for done, candidate in enumerate(found):
        progress.step("Measuring" if dry_run else "Deleting", done=done, total=len(found))
        items.append(_settle(candidate, dry_run=dry_run, force=force))
    removed = [item for item in items if item.reason is None]
    return Cleaning(dry_run, sum(item.bytes for item in removed), removed, [item for item in items if item.reason])


def _settle(candidate: _Candidate, *, dry_run: bool, force: bool) -> Item:
    item = partial(Item, candidate.kind, candidate.name, candidate.path, _freed_by_deleting(candidate.path))
    if candidate.only_copy and not force:
        return item(f"{candidate.only_copy} `poly clean --force` deletes it.")
    try:
        with candidate.held():
            if not dry_run:
                candidate.delete() if candidate.delete else discard(candidate.path)
    except PolyError as error:
        return item(error.message)
    except OSError as error:
        return item(f"{error.filename}: {error.strerror}.")
    return item()


def _candidates(home: Home, cutoff: float, force: bool) -> Iterator[_Candidate]:
    sessions = {row.id: row for row in list_local(home)}
    yield from _kept(home, sessions.values(), cutoff)
    yield from _workspaces(home, sessions.values(), force)
    yield from _supervisor_logs(home, sessions, cutoff)
    for part in Cached:
        yield from _in_cache(home, part, sessions, cutoff)
    for parent in (home.workspaces, home.sessions, *map(home.cached, Cached)):
        yield from (_Candidate("leftover", "of an interrupted command", draft) for draft in abandoned_drafts(parent))


def _in_cache(home: Home, part: Cached, sessions: dict[str, ListedSession], cutoff: float) -> Iterable[_Candidate]:
    paths, owned = sorted(home.cached(part).glob("[!.]*")), partial(_of_sessions, home, sessions, cutoff)
    match part:
        case Cached.MIRRORS:
            return _mirrors(home, sessions.values(), cutoff)
        case Cached.EXPERIMENTS:
            return owned("environments", {path: path.name for path in paths})
        case Cached.SCRATCH_CHECKOUTS:
            return owned("leftover", {path: path.name.partition("-")[0] for path in paths})
        case Cached.LOGS:
            return owned("log", {path: path.name.rpartition("-")[2] for path in paths})
        case Cached.DEPENDS_ON | Cached.TOOLS | Cached.UNITS:
            return _unused("environments", {path: Path(f"{path}.lock") for path in paths if path.is_dir()}, cutoff)
        case Cached.SANDBOX:
            folder = home.cached(part)
            is_old = paths and _last_used(folder, depth=4) <= cutoff
            return [_Candidate("environments", "the sandbox's package caches", folder)] if is_old else []
        case Cached.STORES:
            caches = (path for path in paths if path.suffix in (".git", ".draft", ".sqlite"))
            return _unused("store", {path: path.with_suffix(f".{IN_USE}") for path in caches}, cutoff)
        case Cached.STORE_SEARCH:
            return _unused("store", {path: path / "lock" for path in _of_former_stores(home, paths)}, cutoff)
        case Cached.INDEX | Cached.MEMORY | Cached.TEAM_SESSIONS | Cached.TEAM_GRAPHS:
            return ()  # Answers come from these with no network, and `poly index` and `poly sync` keep them trimmed.
        case Cached.LISTING | Cached.LOCKS | Cached.CONFIG_LOCK | Cached.COMMANDS | Cached.THEME | Cached.APP_ERROR:
            return ()  # Too small to be worth a line.
        case _:
            assert_never(part)


def _unused(kind: Kind, lock_files: dict[Path, Path], cutoff: float) -> Iterator[_Candidate]:
    for path, lock_file in lock_files.items():
        if max(_last_used(path, depth=1), _last_used(lock_file, depth=0)) <= cutoff:
            yield _Candidate(kind, path.name, path, partial(_alone, lock_file))


@contextmanager
def _alone(lock_file: Path) -> Iterator[None]:
    """A lock file that is new would count as a use, and the run that follows a dry run would then delete nothing."""
    is_new = not lock_file.exists()
    with locked(lock_file, seconds=0):
        if is_new:
            os.utime(lock_file, (0, 0))
        yield


def _of_former_stores(home: Home, folders: list[Path]) -> list[Path]:
    with suppress(PolyError):  # A broken config must not keep anyone from freeing the disk.
        keys = {location.key for location in configured_stores(load_config(home)).values()}
        return [folder for folder in folders if folder.name not in keys]
    return []


def _kept(home: Home, sessions: Collection[ListedSession], cutoff: float) -> Iterator[_Candidate]:
    for row in sessions:
        local = local_session(home, row.id)
        keep, held = keep_of(local), partial(workspace_alone, local, seconds=0)
        yield from (_Candidate("leftover", row.name, path, held) for path in keep.leftovers())
        for one in keep.entries():
            if row.state == "closed" or _last_used(one.folder, depth=0) <= cutoff:
                reason = f"It has the only copy of {describe(one)}."
                yield _Candidate("kept", row.name, one.folder, held, one.drop, reason)


def _workspaces(home: Home, sessions: Collection[ListedSession], force: bool) -> Iterator[_Candidate]:
    """`poly close` deletes its own. These were closed by a coworker, or by a command that was killed."""
    for row in sessions:
        if row.state == "closed" and row.path:
            local = local_session(home, row.id)
            yield _Candidate(
                "workspace", row.name, Path(row.path), partial(_spare, local, force), partial(_put_away, local, force)
            )


@contextmanager
def _spare(local: LocalSession, force: bool) -> Iterator[None]:
    with workspace_alone(local, seconds=0):
        refuse_while_agents_work(local)
        if not (session := local.state()).closed:
            raise PolyError("It has just been resumed.")
        if not force:
            refuse_to_put_away(local, session, shared=())
            _refuse_to_lose_anything(local, session)
        yield


def _refuse_to_lose_anything(local: LocalSession, session: Session) -> None:
    """So that the size that is shown is the size that is freed."""
    repos, pushed = {repo.folder: repo for repo in session.repos.values()}, pushed_heads(session)
    for path in local.require_workspace().iterdir():
        repo = repos.get(path.name)
        known = [repo.base_sha, pushed.get(repo.name, repo.base_sha)] if repo else []
        if not (repo and path.is_symlink()) and (found := take_inventory(path, known).only_copies):
            raise PolyError(
                f"{path.name} has the only copy of {shorten(', '.join(found), 300)}. "
                f"`poly close {short_id(local.id)}` keeps that and frees the rest."
            )


def _put_away(local: LocalSession, force: bool) -> None:
    stop_agents(local)
    take_checkpoint(local)
    for kept in put_away_workspace(local, session := local.state(), pushed_heads(session)):
        if force:
            kept.drop()


def _mirrors(home: Home, sessions: Collection[ListedSession], cutoff: float) -> Iterator[_Candidate]:
    in_use = {Address.parse(repo.url).key for row in sessions if row.state == "open" and row.path for repo in row.repos}
    paths = sorted((*home.mirrors.glob("*.git"), *home.mirrors.glob("*.draft")))
    old = [path for path in paths if path.stem not in in_use and _last_used(path, depth=0) <= cutoff]
    needed = _mirrors_under_closed_work(home, sessions) if old else {}
    for path in old:
        held = partial(locked, path.with_suffix(".lock"), seconds=0)
        yield _Candidate("mirror", path.stem, path, held, only_copy=needed.get(path))


def _mirrors_under_closed_work(home: Home, sessions: Collection[ListedSession]) -> dict[Path, str]:
    """If the remote's history is rewritten, such a mirror has the only copy of the commit that the work builds on."""
    found: dict[Path, str] = {}
    for row in (row for row in sessions if not row.path):
        local, reason = local_session(home, row.id), f"The unpushed work of {row.name} builds on it."
        with suppress(PolyError):
            found |= {mirror_of(local, repo).path: reason for repo in only_in_checkpoints(local)}
    return found


def _supervisor_logs(home: Home, sessions: dict[str, ListedSession], cutoff: float) -> Iterator[_Candidate]:
    every = (local_session(home, id) for id in sessions)
    ended = {log_file(one): one.id for one in every if log_file(one).exists() and not SupervisorAddress.of(one)}
    return _of_sessions(home, sessions, cutoff, "log", ended)


def _of_sessions(
    home: Home, sessions: dict[str, ListedSession], cutoff: float, kind: Kind, owners: dict[Path, str]
) -> Iterator[_Candidate]:
    """Each is used only by commands that hold the workspace of its owner, a session."""
    for path, id in owners.items():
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
