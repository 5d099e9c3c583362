"""Moving a checkout that exists to someone else's version, in a way that a later resume can finish."""

from dataclasses import dataclass
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.progress import Progress
from polyharness.handoff.checkpoint import keep_snapshot, own_snapshot, vault_of
from polyharness.handoff.remotes import fresh_mirror
from polyharness.handoff.standing import editing_standing, read_standing
from polyharness.handoff.versions import Versions
from polyharness.session.events.handoff import SnapshotShared
from polyharness.workspace.snapshot.differences import differences
from polyharness.workspace.snapshot.model import Snapshot
from polyharness.workspace.snapshot.restore import restore
from polyharness.workspace.snapshot.vault import Vault
from polyharness.workspace.updating import fetch_from_mirror


@dataclass(frozen=True)
class Replacement:
    before: str
    """The digest of the checkout's snapshot before any of it was replaced."""
    version: SnapshotShared


def replace_checkout(versions: Versions, path: Path, own: str, plan: Replacement, progress: Progress) -> dict[str, str]:
    """`own` is the digest of the checkout's latest snapshot. Returns what differs from the version afterwards."""
    local, repo, vault = versions.local, versions.repo, vault_of(versions.local, versions.repo, path)
    with fresh_mirror(local.home, repo, progress) as mirror:
        fetch_from_mirror(path, mirror, repo.default_branch)
    versions.unpack(plan.version, vault)
    current, theirs = own_snapshot(local, own), versions.manifest(plan.version)
    if not own_snapshot(local, keep_snapshot(local, repo, path, own)).has_same_work(current):
        raise PolyError(
            "It changed while resuming, so it was left as it is.", hint="Run `poly stop`, and resume again."
        )
    wanted = with_withheld(versions, own_snapshot(local, plan.before), theirs) or theirs
    with editing_standing(local) as standing:
        standing.replacing[repo.name] = (plan.before, plan.version.version)
        standing.untrusted = True
    set_aside = restore(vault, wanted, over=current)
    return differences(vault, wanted) | set_aside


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
    before, id = read_standing(versions.local).replacing.get(versions.repo.name, (None, None))
    version = next((version for version in versions.shared if version.version == id), None)
    if before is None or version is None:
        return None
    ends = own_snapshot(versions.local, before), versions.manifest(version)
    is_mixture = _is_mixture(vault_of(versions.local, versions.repo, path), current, ends)
    return Replacement(before, version) if is_mixture else None


def _is_mixture(vault: Vault, current: Snapshot, ends: tuple[Snapshot, Snapshot]) -> bool:
    """Whether `current` holds nothing that neither end has."""
    known = {vault.git.run("hash-object", "--stdin", stdin=b"")}  # A file that was opened, and not yet written.
    for end in ends:
        known.update(end.blobs())
        for commit in filter(None, (end.anchor, end.head)):
            known.update(row.split()[2] for row in vault.git.fields("ls-tree", "-r", "-z", commit))
    return current.head in (ends[0].head, ends[1].head) and known.issuperset(current.blobs())
