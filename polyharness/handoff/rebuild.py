"""Making a workspace match the session. Work on this machine is replaced only when the person chooses that."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.parallel import for_each
from polyharness.git import Git
from polyharness.handoff.checkpoint import (
    checkpoints_held,
    keep_snapshot,
    new_checkpoint,
    objects_of,
    own_snapshot,
    take_while_held,
)
from polyharness.handoff.kept import bring_back_workspace, kept_checkouts, take_back_removed
from polyharness.handoff.remotes import fresh_mirror, known_as
from polyharness.handoff.share_state import editing_share_state, read_share_state
from polyharness.handoff.versions import Versions
from polyharness.repos.mirrors import Mirror
from polyharness.session.draft import draft_folder
from polyharness.session.events import Event
from polyharness.session.events.handoff import SnapshotShared, VersionChosen
from polyharness.session.events.work import BaseMoved
from polyharness.session.local import LocalSession
from polyharness.session.naming import workspace_name
from polyharness.session.occupancy import checkouts_moving
from polyharness.session.state import SessionRepo
from polyharness.workspace.checkout import clone_checkout
from polyharness.workspace.conversions import writes_crlf
from polyharness.workspace.objects import object_sizes
from polyharness.workspace.snapshot.model import Snapshot
from polyharness.workspace.snapshot.objects import SnapshotObjects
from polyharness.workspace.snapshot.restore import differences, restore, write_files
from polyharness.workspace.updating import fetch_bases

MINE, THEIRS = "mine", "theirs"


class Recreated(NamedTuple):
    differences: dict[str, str]
    new_base: str | None = None
    """Set if the work had to be laid on another commit."""


def check_out(versions: Versions, path: Path, wanted: Snapshot | SnapshotShared | None) -> Recreated:
    """At a snapshot of this machine's, at a shared version or at the base, even one that the remote has lost."""
    local, repo = versions.local, versions.repo
    snapshot = versions.manifest(wanted) if isinstance(wanted, SnapshotShared) else wanted
    start = snapshot.anchor if snapshot else repo.base_sha
    objects, clone = objects_of(local, repo, path), known_as(local.home, repo).clone
    with fresh_mirror(local.home, repo) as mirror:
        if not (mirror.find_commit(start) or _borrow(versions, mirror, start)):
            if isinstance(wanted, SnapshotShared) or local.writer not in local.log.writers():
                raise PolyError(
                    f"{mirror.address.url} does not have the commit {start[:10]}, which the work builds on.",
                    hint="On the machine that shared it, resume it, push that commit or run `poly update`, "
                    "and share again.",
                )
            mirror.refresh()  # Offline, the commit may only be missing from this machine's copy.
            branch = repo.lands_on if mirror.git.commit_of(f"refs/heads/{repo.lands_on}") else mirror.default_branch()
            tip = mirror.git.run("rev-parse", f"refs/heads/{branch}")
            clone_checkout(mirror, path, branch=repo.branch, sha=tip, like=clone)
            return Recreated(_lay_files_over(objects, snapshot, start, branch), tip)
        clone_checkout(mirror, path, branch=repo.branch, sha=start, like=clone)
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


def _lay_files_over(objects: SnapshotObjects, snapshot: Snapshot | None, gone: str, branch: str) -> dict[str, str]:
    """All that is left to do with no copy of the old history: the changed files, whole, on the newest commit."""
    lost = f"the commit {gone[:10]} that it built on is gone, so this is the newest {branch}"
    if snapshot is None or not snapshot.files:
        return {"HEAD": lost}
    present = object_sizes(objects.git, snapshot.blobs())
    changed = {path: file for path, file in snapshot.files.items() if file or path not in snapshot.flags}
    files = {path: file for path, file in changed.items() if file is None or file.blob in present}
    write_files(objects.git, objects.repo, files)
    laid = f"{lost}, with the work's files laid over it uncommitted; check that they undo nothing newer"
    return {"HEAD": laid} | dict.fromkeys(changed.keys() - files.keys(), "its content went with the old history")


@dataclass(frozen=True)
class Replacement:
    before: str
    """The digest of the checkout's snapshot before any of it was replaced."""
    version: SnapshotShared


def replace_checkout(versions: Versions, path: Path, own: str, plan: Replacement) -> dict[str, str]:
    """`own` is the digest of the checkout's latest snapshot. Returns what differs from the version afterwards."""
    local, repo, objects = versions.local, versions.repo, objects_of(versions.local, versions.repo, path)
    with fresh_mirror(local.home, repo) as mirror:
        fetch_bases(path, mirror, repo.default_branch, repo.lands_on)
    versions.unpack(plan.version, objects)
    current, theirs = own_snapshot(local, own), versions.manifest(plan.version)
    if not own_snapshot(local, keep_snapshot(local, repo, path, own)).has_same_work(current):
        raise PolyError(
            "It changed during the resume, so it was left as it is.", hint="Run `poly stop`, and resume again."
        )
    wanted = with_withheld(versions, own_snapshot(local, plan.before), theirs) or theirs
    with editing_share_state(local) as share_state:
        share_state.replacing[repo.name] = (plan.before, plan.version.version)
        share_state.untrusted = True
    set_aside = restore(objects, wanted, over=current)
    return differences(objects, wanted) | set_aside


def with_withheld(versions: Versions, current: Snapshot, theirs: Snapshot) -> Snapshot | None:
    """`theirs`, with the files that they never saw because they were withheld. None if the two cannot be joined."""
    if (basis := versions.basis(versions.local.writer)) is None:
        return theirs
    shared, unseen = versions.manifest(basis[0]), versions.withheld_files(current)
    if shared.head != current.head or any(theirs.files.get(path) != shared.files.get(path) for path in unseen):
        return None
    return theirs.model_copy(update={"files": theirs.files | unseen})


def interrupted_replacement(versions: Versions, path: Path, current: Snapshot) -> Replacement | None:
    """The one that a killed resume began, unless somebody has worked in the checkout since."""
    before, id = read_share_state(versions.local).replacing.get(versions.repo.name, (None, None))
    version = next((version for version in versions.shared if version.version == id), None)
    if before is None or version is None:
        return None
    ends = own_snapshot(versions.local, before), versions.manifest(version)
    is_mixture = _is_mixture(objects_of(versions.local, versions.repo, path), current, ends)
    return Replacement(before, version) if is_mixture else None


def _is_mixture(objects: SnapshotObjects, current: Snapshot, ends: tuple[Snapshot, Snapshot]) -> bool:
    """Whether `current` holds nothing that neither end has."""
    known = {objects.git.run("hash-object", "--stdin", stdin=b"")}  # A file that was opened, and not yet written.
    for end in ends:
        known.update(end.blobs())
        for commit in filter(None, (end.anchor, end.head)):
            known.update(row.split()[2] for row in objects.git.fields("ls-tree", "-r", "-z", commit))
    return current.head in (ends[0].head, ends[1].head) and known.issuperset(current.blobs())


@dataclass(frozen=True)
class Rebuilt:
    """What became of one repo."""

    snapshot: str | None
    """The digest of the checkout as it is now. None for a read-only repo."""
    changed: bool = False
    restored: SnapshotShared | None = None
    differences: dict[str, str] = field(default_factory=dict)
    new_base: str | None = None
    """Where the work lies now, if its own base is gone."""


def rebuild(local: LocalSession, *, take: str | None, removed: bool = False) -> dict[str, Rebuilt | PolyError]:
    """`take` settles diverged repos: `mine`, `theirs`, or the id of a shared checkpoint."""
    with checkouts_moving(local), checkpoints_held(local), draft_folder(local.home.workspaces) as draft:
        workspace = local.workspace or local.home.workspaces / workspace_name(local.state().name, local.id)
        if removed:
            take_back_removed(local)
        returned = {one.record.repo for one in bring_back_workspace(local, workspace)}
        session = local.state()
        before = take_while_held(local, session)
        versions = {repo: Versions.of(local, session, repo) for repo in session.repos.values()}

        def rebuild_one(repo: SessionRepo) -> Rebuilt:
            if failure := before.failures.get(repo.name):
                if repo.name not in returned:
                    raise failure
                return Rebuilt(None, changed=True, differences={".": failure.message})
            checkout = workspace / repo.folder
            place = checkout if (checkout / ".git").exists() else draft / repo.folder
            if place != checkout and checkout.exists():
                raise PolyError(f"{checkout} is not a git checkout.", hint="Move it away, and resume again.")
            rebuilt = _rebuild_repo(versions[repo], place, before.snapshots.get(repo.name), take)
            return replace(rebuilt, changed=True) if repo.name in returned else rebuilt

        results = for_each(session.repos.values(), rebuild_one, doing="Restoring")
        done = {repo: result for repo, result in results.items() if isinstance(result, Rebuilt)}
        if any(one.changed for one in done.values()) and set(local.log.writers()) != {local.writer}:
            with editing_share_state(local) as share_state:
                share_state.untrusted = True
        # Once this is logged, a resume that was killed can rebuild the same checkouts from the checkpoint.
        snapshots = before.snapshots | {repo.name: one.snapshot for repo, one in done.items() if one.snapshot}
        events = [event for repo, one in done.items() for event in _choices(versions[repo], one, take)]
        if events := [*([new_checkpoint(snapshots)] if snapshots != before.snapshots else []), *events]:
            local.record(*events)
        with editing_share_state(local) as share_state:
            for repo in done:
                share_state.replacing.pop(repo.name, None)
        if done or not results:
            local.set_workspace(workspace.name)
            _move_in([draft / repo.folder for repo in done], workspace)
    return {repo.name: result for repo, result in results.items()}


def _rebuild_repo(versions: Versions, path: Path, own: str | None, take: str | None) -> Rebuilt:
    local, repo, exists = versions.local, versions.repo, path.exists()
    current = own_snapshot(local, own) if own else None
    unfinished = interrupted_replacement(versions, path, current) if current and exists else None
    incoming = unfinished.version if unfinished and not take else _incoming(versions, current, take)
    if exists and (incoming is None or incoming.source == own):
        return Rebuilt(own, restored=incoming)
    if exists and local.is_in_place(repo):
        progress.notice(f"{repo.name} is your own checkout, which poly never resets. `--at` opens a version beside it.")
        return Rebuilt(own)
    found: dict[str, str] = {}
    new_base = None
    if not exists:
        found, new_base = check_out(versions, path, current or incoming)
        repo = replace(repo, base_sha=new_base or repo.base_sha)
        own = None if repo.read_only else keep_snapshot(local, repo, path, None if new_base else own)
    if incoming and current and own:
        plan = Replacement(unfinished.before if unfinished else own, incoming)
        found = replace_checkout(versions, path, own, plan)
        own = keep_snapshot(local, repo, path, own)
    return Rebuilt(own, changed=True, restored=incoming, differences=found, new_base=new_base)


def _incoming(versions: Versions, current: Snapshot | None, take: str | None) -> SnapshotShared | None:
    """The shared version to restore, if any."""
    if named := [version for version in versions.shared if take and version.checkpoint.startswith(take)]:
        return named[-1]
    if not (unseen := versions.unseen) or (take == MINE and current):
        return None
    if current is None or take == THEIRS:
        return unseen[-1]
    theirs = versions.manifest(unseen[-1])
    loses_nothing = versions.is_behind(current) and with_withheld(versions, current, theirs) is not None
    return unseen[-1] if loses_nothing or current.has_same_work(theirs) else None


def _choices(versions: Versions, rebuilt: Rebuilt, take: str | None) -> list[Event]:
    repo, restored = versions.repo.name, rebuilt.restored
    was_chosen = take and restored and (take == THEIRS or restored.checkpoint.startswith(take))
    set_aside = [version for version in versions.unseen if version != restored] if take == MINE or was_chosen else []
    events: list[Event] = [VersionChosen(repo=repo, version=version.version, result=None) for version in set_aside]
    if restored:
        events.append(VersionChosen(repo=repo, version=restored.version, result=rebuilt.snapshot))
    elif rebuilt.new_base:
        events.append(BaseMoved(repo=repo, base_sha=rebuilt.new_base))
    return events


def _move_in(drafts: list[Path], workspace: Path) -> None:
    workspace.mkdir(exist_ok=True)
    for draft in drafts:
        if draft.exists():
            (workspace / draft.name).unlink(missing_ok=True)  # A link to a checkout that joined in place, and is gone.
            draft.rename(workspace / draft.name)
