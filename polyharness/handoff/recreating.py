"""A new checkout at a snapshot, also when the remote no longer has the commit that the snapshot builds on."""

from pathlib import Path
from typing import NamedTuple

from polyharness.base.errors import PolyError
from polyharness.git import Git
from polyharness.handoff.checkpoint import objects_of
from polyharness.handoff.kept import kept_checkouts
from polyharness.handoff.remotes import fresh_mirror, known_as
from polyharness.handoff.versions import Versions
from polyharness.repos.mirrors import Mirror
from polyharness.session.events.handoff import SnapshotShared
from polyharness.workspace.checkout import clone_checkout
from polyharness.workspace.conversions import writes_crlf
from polyharness.workspace.objects import object_sizes
from polyharness.workspace.snapshot.differences import differences
from polyharness.workspace.snapshot.model import Snapshot
from polyharness.workspace.snapshot.objects import SnapshotObjects
from polyharness.workspace.snapshot.restore import restore, write_files


class Recreated(NamedTuple):
    differences: dict[str, str]
    new_base: str | None = None
    """Set if the work had to be laid on another commit."""


def check_out(versions: Versions, path: Path, wanted: Snapshot | SnapshotShared | None) -> Recreated:
    """At a snapshot of this machine's, at a shared version, or at the base."""
    local, repo = versions.local, versions.repo
    snapshot = versions.manifest(wanted) if isinstance(wanted, SnapshotShared) else wanted
    start = snapshot.anchor if snapshot else repo.base_sha
    objects = objects_of(local, repo, path)
    with fresh_mirror(local.home, repo) as mirror:
        if not (mirror.find_commit(start) or _borrow(versions, mirror, start)):
            if isinstance(wanted, SnapshotShared) or local.writer not in local.log.writers():
                raise PolyError(
                    f"{mirror.address.url} does not have the commit {start[:10]}, which the work builds on.",
                    hint="On the machine that shared it, resume it, push that commit or run `poly update`, "
                    "and share again.",
                )
            mirror.refresh()  # Offline, the commit may only be missing from this machine's copy.
            tip = mirror.git.run("rev-parse", f"refs/heads/{mirror.default_branch()}")
            clone_checkout(mirror, path, branch=repo.branch, sha=tip)
            return Recreated(_lay_files_over(objects, snapshot, start), tip)
        clone_checkout(mirror, path, branch=repo.branch, sha=start)
    if snapshot is None:
        return Recreated({})
    if isinstance(wanted, SnapshotShared):
        versions.unpack(wanted, objects)
    restore(objects, snapshot)
    found = differences(objects, snapshot)
    if isinstance(wanted, SnapshotShared) and writes_crlf(path):
        found[".git/config core.autocrlf"] = "git writes CRLF line endings here"
    return Recreated(found)


def _borrow(versions: Versions, mirror: Mirror, commit: str) -> bool:
    """From a checkout of the repo on this machine: the session's, one that it keeps, or the person's own."""
    local, repo = versions.local, versions.repo
    kept = kept_checkouts(local, repo)
    lenders = (local.checkouts(local.state()).get(repo.name), *kept, known_as(local.home, repo).clone)
    return any(mirror.find_commit(commit, str(one)) for one in lenders if one and Git(one).commit_of(commit))


def _lay_files_over(objects: SnapshotObjects, snapshot: Snapshot | None, gone: str) -> dict[str, str]:
    """All that is left to do with no copy of the old history: the changed files, whole, on the newest commit."""
    lost = f"the commit {gone[:10]} that it built on is gone, so this is the newest {objects.default_branch}"
    if snapshot is None or not snapshot.files:
        return {"HEAD": lost}
    present = object_sizes(objects.git, snapshot.blobs())
    changed = {path: file for path, file in snapshot.files.items() if file or path not in snapshot.flags}
    files = {path: file for path, file in changed.items() if file is None or file.blob in present}
    write_files(objects.git, objects.repo, files)
    laid = f"{lost}, with the work's files laid over it uncommitted; check that they undo nothing newer"
    return {"HEAD": laid} | dict.fromkeys(changed.keys() - files.keys(), "its content went with the old history")
