"""Files beside a session's log, named by their SHA-256: manifests, and pieces of packs and of attached files."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from polyharness.base.errors import PolyError
from polyharness.base.files import write_atomically
from polyharness.session.events import Event
from polyharness.session.events.handoff import FileAttached, SnapshotShared
from polyharness.session.local import LocalSession
from polyharness.stores.interface import content_id

PIECE_BYTES = 2_000_000


@dataclass(frozen=True)
class Parts:
    folder: Path

    def has(self, digest: str) -> bool:
        return (self.folder / digest).exists()

    def add(self, content: bytes) -> str:
        if not self.has(digest := content_id(content)):
            write_atomically(self.folder / digest, content)
        return digest

    def add_pieces(self, stream: BinaryIO) -> list[str]:
        return [self.add(piece) for piece in iter(lambda: stream.read(PIECE_BYTES), b"")]

    def read(self, digest: str) -> bytes:
        path = self.folder / digest
        hint = "Resume the session from its store to fetch that part again."
        if not path.exists():
            raise PolyError(f"A part of the session is not on this machine: {path}.", hint=hint)
        if content_id(content := path.read_bytes()) != digest:
            raise PolyError(f"{path} is damaged.", hint=f"Delete it. {hint}")
        return content


def shared_parts(local: LocalSession) -> Parts:
    return Parts(local.folder / "parts")


def private_parts(local: LocalSession) -> Parts:
    """The manifests of this machine's checkpoints. Nothing here is ever published."""
    return Parts(local.folder / "checkpoints")


def parts_named(events: Iterable[Event]) -> list[str]:
    digests: list[str] = []
    for event in events:
        match event:
            case SnapshotShared():
                digests += [event.manifest, *event.pack]
            case FileAttached():
                digests += event.parts
    return list(dict.fromkeys(digests))
