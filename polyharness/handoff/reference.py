"""Building on another session. Its summary comes at once; its diffs and traces only when they are asked for."""

import tempfile
from pathlib import Path

from polyharness.base.errors import PolyError, UsageError
from polyharness.base.home import Home
from polyharness.config import load_config
from polyharness.handoff.binding import agreed_store, store_for
from polyharness.handoff.checkpoint import latest_checkpoint, objects_of, own_snapshot
from polyharness.handoff.locate import fetch_session, refresh_or_make_do
from polyharness.handoff.references import Reference, digest, references
from polyharness.handoff.remotes import fresh_mirror
from polyharness.handoff.share_state import editing_share_state, read_share_state
from polyharness.handoff.versions import Versions
from polyharness.session.events import Author
from polyharness.session.events.handoff import SessionReferenced
from polyharness.session.local import LocalSession, short_id
from polyharness.session.lookup import local_session
from polyharness.workspace.changes import patch
from polyharness.workspace.objects import nul_separated
from polyharness.workspace.snapshot.model import Snapshot
from polyharness.workspace.snapshot.objects import SnapshotObjects


class OtherAudienceError(PolyError):
    """Bringing that session's text into this one needs the person's consent."""


def find_reference(home: Home, source: str) -> LocalSession:
    """By id, name, link or file. Only its state is fetched: no repo, snapshot or trace."""
    return fetch_session(home, source, whole=False)


def add_reference(
    local: LocalSession, target: LocalSession, *, agreed: bool = True, author: Author | None = None
) -> Reference:
    """For an agent's request, pass `agreed` only once the person has allowed a session from another store."""
    if target.id == local.id:
        raise UsageError("A session cannot reference itself.", hint="Give another session's id.")
    session, other = local.state(), target.state()
    if not agreed and not _has_same_readers(local, target):
        raise OtherAudienceError(
            f"The session {short_id(target.id)} is private or in another store, so its readers differ.",
            hint="Ask the person whether it may be referenced.",
        )
    reference = Reference(target.id, other.name, digest(other))
    if reference not in references(session):
        local.record(SessionReferenced(session=target.id, name=other.name, summary=digest(other)), author=author)
    with editing_share_state(target) as share_state:
        share_state.referenced_by[local.id] = session.name
    return reference


def open_referenced(local: LocalSession, id: str, *, traces: bool = False) -> LocalSession:
    """A session that `local` references, by id or name. With `traces`, they are fetched so that they can be read."""
    known = references(local.state())
    found = next((one for one in known if id and (one.id.startswith(id) or one.name == id)), None)
    if found is None:
        has = ", ".join(f"{short_id(one.id)} ({one.name})" for one in known) or "none"
        raise PolyError(f"This session does not reference {id}.", hint=f"Reference it first. Its references: {has}.")
    target = local_session(local.home, found.id)
    if not target.folder.exists():
        bound = read_share_state(local).store
        target = find_reference(local.home, f"{bound}#{found.id}" if bound else found.id)
    if traces:
        refresh_or_make_do(target, traces=True, parts=False)
    return target


def referenced_diff(target: LocalSession, repo_name: str) -> str:
    """What a session changed in one repo, committed or not, with paths as in a workspace. It needs none."""
    refresh_or_make_do(target, traces=False, parts=True)
    session = target.state()
    repo = session.repo(repo_name)
    if checkout := target.checkouts(session).get(repo.name):
        return patch(checkout, repo.base_sha, prefix=f"{repo.folder}/")
    versions = Versions.of(target, session, repo)
    own = latest_checkpoint(target, session).snapshots.get(repo.name)
    if not versions.unseen and not own:
        return ""
    with fresh_mirror(target.home, repo) as mirror:
        objects = objects_of(target, repo, mirror.path)
        if own and not versions.unseen:
            return _patch(objects, own_snapshot(target, own), repo.folder)
        versions.unpack(versions.unseen[-1], objects)
        return _patch(objects, versions.manifest(versions.unseen[-1]), repo.folder)


def _has_same_readers(local: LocalSession, target: LocalSession) -> bool:
    config, theirs = load_config(local.home), read_share_state(target)
    if (ours := store_for(config, local, local.state())) is None:
        return not (theirs.private or theirs.forgotten or store_for(config, target, target.state()))
    return ours == agreed_store(config, target, target.state())


def _patch(objects: SnapshotObjects, snapshot: Snapshot, folder: str) -> str:
    absent = (path for path, file in snapshot.files.items() if file is None)
    deleted = [path for path in absent if "skip-worktree" not in snapshot.flags.get(path, ())]
    rows = [f"0 {'0' * len(snapshot.anchor)}\t{path}" for path in deleted]
    rows += [f"{file.mode} {file.blob}\t{path}" for path, file in snapshot.files.items() if file]
    with tempfile.TemporaryDirectory() as scratch:
        git = objects.git.with_env(GIT_INDEX_FILE=str(Path(scratch, "index")))
        git.run("read-tree", snapshot.anchor)
        git.run("update-index", "-z", "--index-info", stdin=nul_separated(rows))
        since = snapshot.anchor if git.is_ancestor(snapshot.base, snapshot.anchor) else snapshot.base
        options = ("--patch", "--ignore-submodules", f"--src-prefix=a/{folder}/", f"--dst-prefix=b/{folder}/")
        return git.read("diff-index", "--cached", *options, since, "--").decode(errors="replace")
