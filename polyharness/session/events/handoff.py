"""Checkpoints, stores and references between sessions."""

from typing import Annotated, Literal

from pydantic import Field

from polyharness.base.text import plural
from polyharness.session.events.base import Event, FolderName, Id, Record, Text

Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
"""The SHA-256 of a file that is kept beside the log."""
FileName = Annotated[str, Field(pattern=r"^[^/\\.\x00-\x1f][^/\\\x00-\x1f]{0,199}$")]


class CheckpointTaken(Event):
    """Its snapshots are complete, secrets and all, so they stay on the writer's machine."""

    kind: Literal["checkpoint_taken"] = "checkpoint_taken"
    checkpoint: Id
    snapshots: dict[str, Digest]

    def describe(self) -> str:
        return f"took checkpoint {self.checkpoint}"


class Withheld(Record):
    path: Text
    reason: Text


class SnapshotShared(Event):
    """A version of one repo that others can restore: a checkpoint's snapshot, less what was withheld."""

    kind: Literal["snapshot_shared"] = "snapshot_shared"
    repo: str
    version: Id
    checkpoint: Id
    source: Digest
    manifest: Digest
    """Equal to `source` when nothing was withheld."""
    pack: list[Digest] = Field(default_factory=list)
    """The pieces of one thin pack."""
    builds_on: Id | None = None
    """The version whose objects the pack leaves out."""
    withheld: list[Withheld] = Field(default_factory=list)

    def describe(self) -> str:
        less = f", without {plural(len(self.withheld), 'withheld file')}" if self.withheld else ""
        return f"shared {self.repo} at checkpoint {self.checkpoint}{less}"


class LeftOut(Record):
    repo: str
    path: Text
    reason: Text


class WorkLeftOut(Event):
    """What the writer's workspace holds that no snapshot carries. It replaces that writer's earlier list."""

    kind: Literal["work_left_out"] = "work_left_out"
    paths: list[LeftOut]

    def describe(self) -> str:
        return f"left {plural(len(self.paths), 'path')} out of what is shared"


class VersionChosen(Event):
    """The writer restored a shared version, or saw it and kept another."""

    kind: Literal["version_chosen"] = "version_chosen"
    repo: str
    version: Id
    result: Digest | None
    """The writer's own snapshot just after restoring. None if the version was set aside."""

    def describe(self) -> str:
        return f"{'restored a shared' if self.result else 'set aside another'} version of {self.repo}"


class StoreBound(Event):
    """Says who the session was meant for. It never makes a machine publish to a store that it does not know."""

    kind: Literal["store_bound"] = "store_bound"
    url: str

    def describe(self) -> str:
        return f"bound the session to {self.url}"


class SessionReferenced(Event):
    kind: Literal["session_referenced"] = "session_referenced"
    session: Id
    name: FolderName
    summary: Text
    """What that session was about when it was referenced."""

    def describe(self) -> str:
        return f"referenced the session {self.name} ({self.session})"


class FileAttached(Event):
    """It replaces an earlier file of the same name."""

    kind: Literal["file_attached"] = "file_attached"
    name: FileName
    size: int
    parts: list[Digest]

    def describe(self) -> str:
        return f"attached {self.name}"
