"""This machine's copy of what can be searched in a store, so that a search needs no network. It is a cache."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.files import write_atomically
from polyharness.base.home import Cached, Home
from polyharness.handoff.layout import StoreListing, digest_of
from polyharness.handoff.published import by_shard, published_lines
from polyharness.handoff.pull import stored_events
from polyharness.memory.document import Document
from polyharness.memory.embedding import Model, usable_vectors
from polyharness.memory.imports.archive import Archive, as_line
from polyharness.memory.sessions import session_document
from polyharness.session.state import fold
from polyharness.stores import Entry, Location, Store
from polyharness.stores.editions import Editions

_SESSIONS_PER_FETCH = 500


@dataclass(frozen=True)
class StoreCopy:
    """Sessions lie in an archive for each shard. Its header sums up their revisions, so most are never opened."""

    folder: Path

    @classmethod
    def of(cls, home: Home, location: Location) -> Self:
        return cls(home.cached(Cached.STORE_SEARCH) / location.key)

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

    def update_sessions(self, store_listing: StoreListing, editions: Editions) -> bool:
        """Returns whether a session has left the store."""
        write_atomically(self.folder / "forgotten", "\n".join(sorted(store_listing.forgotten)))
        changed, gone = self._compare(store_listing.revisions)
        self.replace(dict.fromkeys(gone))
        for lines in published_lines(editions, store_listing, "search", Document, set(changed)):
            documents = {id: one for id, one in lines.items() if one.kind == "session" and one.location is None}
            self.replace(documents)
            changed -= documents.keys()
        self._read_logs(store_listing, sorted(changed))
        return bool(gone)

    def replace(self, documents: Mapping[str, Document | None]) -> None:
        """None removes a session."""
        for shard, ids in by_shard(documents).items():
            rows = [row for row in _intact(self._archive(shard)) if row[0].id not in documents]
            rows += [(new, as_line(new)) for id in ids if (new := documents[id])]
            rows.sort(key=lambda row: row[0].id)
            digest = digest_of({document.id: document.revision for document, _ in rows})
            self._archive(shard).write(digest, (line for _, line in rows))

    def lines_with_vectors(self, shard: str, model: Model | None) -> list[bytes]:
        """For publishing. The vectors are kept, for the next time."""
        documents = [document for document, _ in _intact(self._archive(shard))]
        if model and (bare := [document for document in documents if not usable_vectors(document)]):
            self.replace({document.id: document.with_vectors(model.vectors(document)) for document in bare})
        return [line for _, line in _intact(self._archive(shard))]

    def _compare(self, revisions: Mapping[str, str]) -> tuple[set[str], set[str]]:
        """The sessions that are new or have changed, and those that are gone."""
        changed, gone = set[str](), set[str]()
        held = {path.stem.removeprefix("sessions-"): list[str]() for path in self.folder.glob("sessions-*.jsonl")}
        for shard, ids in (held | by_shard(revisions)).items():
            wanted = {id: revisions[id] for id in ids}
            if _digest(self._archive(shard)) != digest_of(wanted):
                known = {document.id: document.revision for document, _ in _intact(self._archive(shard))}
                changed.update(id for id in ids if known.get(id) != wanted[id])
                gone.update(known.keys() - wanted.keys())
        return changed, gone

    def _read_logs(self, store_listing: StoreListing, ids: Sequence[str]) -> None:
        store = store_listing.store
        for start in range(0, len(ids), _SESSIONS_PER_FETCH):
            progress.step("Reading the team's sessions", done=start, total=len(ids))
            entries = [
                one for own in store_listing.entries(ids[start : start + _SESSIONS_PER_FETCH]).values() for one in own
            ]
            for entry in entries:
                if entry.fault:
                    progress.notice(f"{entry.key} in {store.url} is damaged, or from a newer poly. It is not searched.")
            documents = _documents(store, [entry for entry in entries if not entry.fault])
            self.replace(
                {one.id: one.model_copy(update={"revision": store_listing.revisions[one.id]}) for one in documents}
            )

    def _archive(self, shard: str) -> Archive:
        return Archive(self.folder / f"sessions-{shard}.jsonl")


def _digest(archive: Archive) -> str | None:
    with suppress(FileNotFoundError, PolyError):
        return archive.source()
    return None


def _intact(archive: Archive) -> list[tuple[Document, bytes]]:
    """A damaged archive counts as empty, so that its sessions are fetched again."""
    try:
        return list(archive.lines())
    except PolyError:
        return []


def _documents(store: Store, entries: Sequence[Entry]) -> Iterator[Document]:
    for id, events in stored_events(store, entries):
        try:
            if isinstance(events, PolyError):
                raise events
            if (session := fold(events)).id == id:
                yield session_document(session)
        except PolyError as error:
            progress.notice(f"The session {id} in {store.url} cannot be searched. {error.message}")
