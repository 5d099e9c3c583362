"""Checkpoints: a complete snapshot of each checkout, kept on this machine."""

import hashlib
import secrets
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.files import locked
from polyharness.base.parallel import for_each
from polyharness.handoff.parts import private_parts
from polyharness.session.events.handoff import CheckpointTaken
from polyharness.session.local import LocalSession
from polyharness.session.state import Session, SessionRepo
from polyharness.workspace.snapshot.capture import capture
from polyharness.workspace.snapshot.model import Snapshot
from polyharness.workspace.snapshot.objects import SnapshotObjects


@dataclass(frozen=True)
class Checkpoint:
    id: str | None
    """None while the session has had no checkout here."""
    snapshots: dict[str, str]
    """The digest of each repo's latest snapshot."""
    failures: dict[str, PolyError]
    """The checkouts that could not be read. Their last snapshot stands."""


def take_checkpoint(local: LocalSession) -> Checkpoint:
    """Only reads the checkouts, and records nothing if nothing changed. One bad checkout does not stop the rest."""
    with checkpoints_held(local):
        return take_while_held(local, local.state())


def checkpoints_held(local: LocalSession) -> AbstractContextManager[None]:
    return locked(local.folder / "checkpoint.lock")


def take_while_held(local: LocalSession, session: Session) -> Checkpoint:
    checkouts, last = local.checkouts(session), latest_checkpoint(local, session)
    results = for_each(
        (repo for repo in session.writable_repos if repo.name in checkouts),
        lambda repo: keep_snapshot(local, repo, checkouts[repo.name], last.snapshots.get(repo.name)),
    )
    failures = {repo.name: result for repo, result in results.items() if isinstance(result, PolyError)}
    snapshots = last.snapshots | {repo.name: result for repo, result in results.items() if isinstance(result, str)}
    if snapshots == last.snapshots:
        return Checkpoint(last.id, snapshots, failures)
    local.record(event := new_checkpoint(snapshots))
    return Checkpoint(event.checkpoint, snapshots, failures)


def latest_checkpoint(local: LocalSession, session: Session) -> Checkpoint:
    writer = local.writer
    own = next((event for event in reversed(session.every(CheckpointTaken)) if event.writer == writer), None)
    if own is None:
        return Checkpoint(None, {}, {})
    return Checkpoint(own.checkpoint, {repo: one for repo, one in own.snapshots.items() if repo in session.repos}, {})


def new_checkpoint(snapshots: Mapping[str, str]) -> CheckpointTaken:
    return CheckpointTaken(checkpoint=secrets.token_hex(4), snapshots=dict(snapshots))


def keep_snapshot(local: LocalSession, repo: SessionRepo, checkout: Path, previous: str | None) -> str:
    """The digest of a snapshot that no longer needs `checkout`."""
    objects = objects_of(local, repo, checkout)
    snapshot = capture(objects, repo.base_sha, branches=not local.is_in_place(repo))
    return store_snapshot(local, objects, snapshot, previous)


def store_snapshot(local: LocalSession, objects: SnapshotObjects, snapshot: Snapshot, previous: str | None) -> str:
    manifest, parts = snapshot.encode(), private_parts(local)
    if not parts.has(hashlib.sha256(manifest).hexdigest()):
        earlier = own_snapshot(local, previous) if previous else None
        if previous and earlier == snapshot:  # An earlier release wrote the same manifest with fewer fields.
            return previous
        objects.keep(snapshot, earlier)
    return parts.add(manifest)


def own_snapshot(local: LocalSession, digest: str) -> Snapshot:
    return Snapshot.decode(private_parts(local).read(digest))


def objects_of(local: LocalSession, repo: SessionRepo, lender: Path) -> SnapshotObjects:
    """`lender` is the repo's checkout or its mirror."""
    name = hashlib.sha256(repo.name.encode(errors="replace")).hexdigest()[:16]
    return SnapshotObjects(local.folder / "vaults" / name, lender, repo.default_branch)
