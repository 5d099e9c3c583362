"""This machine's copy of what can be searched in a store, so that a search needs no network. It is a cache."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from polyharness.errors import PolyError
from polyharness.files import write_atomically
from polyharness.handoff.layout import list_contents
from polyharness.handoff.pull import stored_events
from polyharness.home import Home
from polyharness.memory.document import Document, derived_id
from polyharness.memory.imports.archive import Archive, as_line
from polyharness.memory.sessions import session_document
from polyharness.progress import Progress
from polyharness.session.state import fold
from polyharness.stores import Entry, Location, Store

_SHARD_DIGITS = 2
_SESSIONS_PER_FETCH = 500


@dataclass(frozen=True)
class StoreCopy:
    """Sessions lie in archives by the first digits of their ids, so that a change rewrites only a small file."""

    folder: Path

    @classmethod
    def of(cls, home: Home, location: Location) -> Self:
        return cls(copies_folder(home) / location.key)

    def seconds_since_asked(self) -> float:
        with suppress(FileNotFoundError):
            return abs(time.time() - (self.folder / "asked").stat().st_mtime)
        return float("inf")

    def note_asking(self) -> None:
        write_atomically(self.folder / "asked", "")

    def forgotten(self) -> set[str]:
        with suppress(FileNotFoundError):
            return set((self.folder / "forgotten").read_text(errors="replace").split())
        return set()

    def update_sessions(self, store: Store, progress: Progress) -> bool:
        """Returns whether a session has left the store."""
        contents = list_contents(store)
        write_atomically(self.folder / "forgotten", "\n".join(sorted(contents.forgotten)))
        revisions = {id: derived_id(*(entry.version for entry in own)) for id, own in contents.sessions.items()}
        known = self._revisions()
        gone = known.keys() - revisions.keys()
        self.replace(dict.fromkeys(gone))
        changed = sorted(id for id, revision in revisions.items() if known.get(id) != revision)
        for start in range(0, len(changed), _SESSIONS_PER_FETCH):
            progress.step("Reading the team's sessions", done=start, total=len(changed))
            entries = [entry for id in changed[start : start + _SESSIONS_PER_FETCH] for entry in contents.sessions[id]]
            for entry in entries:
                if entry.fault:
                    progress.notice(f"{entry.key} in {store.url} is damaged, or from a newer poly. It is not searched.")
            documents = _documents(store, [entry for entry in entries if not entry.fault], progress)
            self.replace({one.id: one.model_copy(update={"revision": revisions[one.id]}) for one in documents})
        return bool(gone)

    def replace(self, documents: Mapping[str, Document | None]) -> None:
        """None removes a session."""
        shards: defaultdict[str, list[str]] = defaultdict(list)
        for id in documents:
            shards[id[:_SHARD_DIGITS]].append(id)
        for digits, ids in shards.items():
            archive = Archive(self.folder / f"sessions-{digits}.jsonl")
            kept = [line for document, line in _intact(archive) if document.id not in documents]
            archive.write("sessions", [*kept, *(as_line(new) for id in ids if (new := documents[id]))])

    def _revisions(self) -> dict[str, str | None]:
        archives = map(Archive, self.folder.glob("sessions-*.jsonl"))
        return {document.id: document.revision for archive in archives for document, _ in _intact(archive)}


def copies_folder(home: Home) -> Path:
    return home.cache / "memory" / "stores"


def _intact(archive: Archive) -> list[tuple[Document, bytes]]:
    """A damaged archive counts as empty, so that its sessions are fetched again."""
    try:
        return list(archive.lines())
    except PolyError:
        return []


def _documents(store: Store, entries: Sequence[Entry], progress: Progress) -> Iterator[Document]:
    for id, events in stored_events(store, entries):
        try:
            if isinstance(events, PolyError):
                raise events
            if (session := fold(events)).id == id:
                yield session_document(session)
        except PolyError as error:
            progress.notice(f"The session {id} in {store.url} cannot be searched. {error.message}")
