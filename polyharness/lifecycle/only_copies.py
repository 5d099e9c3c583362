"""What a session with no workspace still has that no remote does. `clean` and `forget` need --force for it."""

from contextlib import suppress

from polyharness.base.errors import PolyError
from polyharness.git import GitError
from polyharness.handoff.checkpoint import latest_checkpoint, objects_of, own_snapshot
from polyharness.handoff.kept import describe, keep_of
from polyharness.handoff.remotes import known_as
from polyharness.lifecycle.close import pushed_heads
from polyharness.repos.mirrors import Mirror
from polyharness.session.local import LocalSession
from polyharness.session.state import Session, SessionRepo
from polyharness.workspace.snapshot.model import Snapshot


def only_copies(local: LocalSession) -> list[str]:
    """In words. A log that cannot be read does not hide what is kept beside it."""
    found = list(map(describe, keep_of(local).entries()))
    with suppress(PolyError):
        found += [f"{repo.name} (unpushed work in its last checkpoint)" for repo in only_in_checkpoints(local)]
    return found


def only_in_checkpoints(local: LocalSession) -> list[SessionRepo]:
    """The repos that have unpushed work and no kept checkout. Such work needs the repo's history from somewhere."""
    session, kept = local.state(), {one.record.repo for one in keep_of(local).entries()}
    found = []
    for name, digest in latest_checkpoint(local, session).snapshots.items():
        repo, snapshot = session.repos[name], own_snapshot(local, digest)
        if name not in kept and (snapshot.files or snapshot.tips):
            found += [] if _is_pushed(local, session, repo, snapshot) else [repo]
    return found


def mirror_of(local: LocalSession, repo: SessionRepo) -> Mirror:
    """Only to look at, which does not count as a use of it."""
    address = known_as(local.home, repo).address
    return Mirror(address, local.home.mirrors / f"{address.key}.git")


def _is_pushed(local: LocalSession, session: Session, repo: SessionRepo, snapshot: Snapshot) -> bool:
    mirror = mirror_of(local, repo)
    if snapshot.head is None or snapshot.index or snapshot.tips or snapshot.operation or not mirror.exists():
        return False
    git = objects_of(local, repo, mirror.path).git
    try:
        committed = {path: id for path, (_, _, id) in git.entries("ls-tree", "-r", "-z", snapshot.head)}
    except GitError:
        return False
    changed = {path for path, file in snapshot.files.items() if (file and file.blob) != committed.get(path)}
    pushed = ("--branches", "--tags", *filter(None, [pushed_heads(session).get(repo.name)]))
    unpushed = git.attempt("rev-list", "--max-count=1", "--ignore-missing", snapshot.head, "--not", *pushed, "--")
    return unpushed == "" and changed <= snapshot.submodules.keys()
