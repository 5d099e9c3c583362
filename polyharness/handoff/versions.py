"""The shared versions of one repo, and which of them nobody has yet built on or set aside."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

from polyharness.base.errors import PolyError
from polyharness.handoff.checkpoint import latest_checkpoint, own_snapshot
from polyharness.handoff.parts import shared_parts
from polyharness.redaction import REDACTED
from polyharness.session.events.handoff import SnapshotShared, VersionChosen
from polyharness.session.local import LocalSession
from polyharness.session.state import Session, SessionRepo
from polyharness.workspace.snapshot.model import File, Snapshot
from polyharness.workspace.snapshot.objects import SnapshotObjects


@dataclass(frozen=True)
class Versions:
    local: LocalSession
    repo: SessionRepo
    shared: list[SnapshotShared]
    chosen: list[VersionChosen]

    @classmethod
    def of(cls, local: LocalSession, session: Session, repo: SessionRepo) -> Self:
        shared = [event for event in session.every(SnapshotShared) if event.repo == repo.name]
        return cls(local, repo, shared, [event for event in session.every(VersionChosen) if event.repo == repo.name])

    @cached_property
    def tips(self) -> list[SnapshotShared]:
        """Oldest first. With more than one, people's code has diverged."""
        latest = {version.writer: version for version in self.shared}
        outdated = {version.builds_on for version in self.shared}
        for choice in self.chosen:
            own = latest.get(choice.writer)
            if choice.result is None or (own and own.order > choice.order):
                outdated.add(choice.version)
            elif own and own.version != choice.version:
                outdated.add(own.version)
        candidates = sorted(latest.values(), key=lambda version: version.order)
        # Two people who choose at the same moment can each outdate the other's version.
        return [version for version in candidates if version.version not in outdated] or candidates

    @property
    def unseen(self) -> list[SnapshotShared]:
        """Other writers' tips that this machine has neither restored nor set aside."""
        writer = self.local.writer
        seen = {choice.version for choice in self.chosen if choice.writer == writer}
        return [tip for tip in self.tips if tip.writer != writer and tip.version not in seen]

    @property
    def own_latest(self) -> SnapshotShared | None:
        writer = self.local.writer
        return next((version for version in reversed(self.shared) if version.writer == writer), None)

    def basis(self, writer: str, until: tuple[int, str, int] | None = None) -> tuple[SnapshotShared, str] | None:
        """The version that `writer` last shared or restored, and the digest of its own snapshot at that moment."""
        by_id = {version.version: version for version in self.shared}
        steps = [(one.order, one, one.source) for one in self.shared if one.writer == writer]
        steps += [
            (one.order, by_id[one.version], one.result)
            for one in self.chosen
            if one.writer == writer and one.result and one.version in by_id
        ]
        last = max((step for step in steps if until is None or step[0] <= until), key=lambda s: s[0], default=None)
        return last[1:] if last else None

    def unchanged_since(self, current: Snapshot) -> SnapshotShared | None:
        """The version that this machine last shared or restored, if `current` has no work on top of it."""
        basis = self.basis(self.local.writer)
        if basis is None:
            return None
        return basis[0] if own_snapshot(self.local, basis[1]).has_same_work(current) else None

    def is_behind(self, current: Snapshot) -> bool:
        """Whether all the work in `current` is in a version that others have gone on from."""
        if self.basis(self.local.writer) is None:
            return current.is_pristine(self.repo.branch)
        version = self.unchanged_since(current)
        return version is not None and version not in self.tips

    def withheld_files(self, current: Snapshot) -> dict[str, File | None]:
        """The files of `current` that this machine has withheld, and that the version it builds on still lacks."""
        writer = self.local.writer
        names = {one.path for version in self.shared if version.writer == writer for one in version.withheld}
        if not names or (basis := self.basis(writer)) is None:
            return {}
        shared = self.manifest(basis[0]).files
        differing = {path: file for path, file in current.files.items() if shared.get(path) != file}
        if any(REDACTED in name for name in names):  # The secret was in a file's name, so the log cannot spell it.
            names |= {path for path in differing if self.local.redactor.redact(path) in names}
        return {p: file for p, file in differing.items() if {p, p.encode(errors="replace").decode()} & names}

    def manifest(self, version: SnapshotShared) -> Snapshot:
        return Snapshot.decode(shared_parts(self.local).read(version.manifest))

    def unpack(self, version: SnapshotShared, objects: SnapshotObjects) -> None:
        """Put the version's objects in `objects`."""
        by_id, chain = {one.version: one for one in self.shared}, [version]
        while (earlier := chain[-1].builds_on) is not None:
            if earlier not in by_id:
                raise PolyError("Its snapshot builds on one that is missing.", hint="Ask its author to share again.")
            chain.append(by_id.pop(earlier))
        parts = shared_parts(self.local)
        for link in reversed(chain):
            receipt = objects.folder / f"received-{link.version}"
            if link.pack and not receipt.exists():
                objects.receive(map(parts.read, link.pack))
                receipt.touch()


@dataclass(frozen=True)
class OtherVersion:
    """Someone else's version of a repo, which this workspace does not have."""

    repo: str
    author: str
    checkpoint: str
    diverged: bool
    """Whether taking it would replace work here. Otherwise `poly resume` takes it without asking."""


def other_versions(local: LocalSession, session: Session) -> list[OtherVersion]:
    """As of the last sync and the last checkpoint. It starts no git."""
    snapshots, found = latest_checkpoint(local, session).snapshots, []
    for repo in session.writable_repos:
        versions = Versions.of(local, session, repo)
        if unseen := versions.unseen:
            is_behind = repo.name not in snapshots or versions.is_behind(own_snapshot(local, snapshots[repo.name]))
            diverged = len(unseen) > 1 or not is_behind
            found += [OtherVersion(repo.name, str(one.author), one.checkpoint, diverged) for one in unseen]
    return found
