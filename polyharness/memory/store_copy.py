"""This machine's copy of what can be searched in a store, so that a search needs no network. It is a cache."""

import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.files import write_atomically
from polyharness.base.home import Cached, Home
from polyharness.base.line_cache import Line, LineCache
from polyharness.handoff.published import published_lines
from polyharness.handoff.pull import stored_events
from polyharness.handoff.store_listing import StoreListing
from polyharness.memory.document import Document
from polyharness.memory.embedding import Model, usable_vectors
from polyharness.memory.imports.archive import as_line
from polyharness.memory.sessions import session_document
from polyharness.session.state import fold
from polyharness.stores import Entry, Location, Store
from polyharness.stores.editions import Editions

_SESSIONS_PER_FETCH = 500


@dataclass(frozen=True)
class StoreCopy:
    folder: Path

    @classmethod
    def of(cls, home: Home, location: Location) -> Self:
        return cls(home.cached(Cached.STORE_SEARCH) / location.key)

    @property
    def sessions(self) -> LineCache:
        """A document for each."""
        return LineCache(self.folder / "sessions.sqlite")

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
        with store_listing.news_for(self.sessions) as news:
            something_left, unread = self.remove(news.gone), dict(news.changed)
            for lines in published_lines(editions, store_listing, "search", Document, news.changed, self.sessions):
                documents = [one for one in lines.values() if one.kind == "session" and one.location is None]
                self.put(documents)
                for document in documents:
                    del unread[document.id]
            self._read_logs(store_listing, unread)
        return something_left

    def put(self, documents: Iterable[Document]) -> None:
        self.sessions.replace({one.id: Line(one.revision or "", as_line(one)) for one in documents})

    def remove(self, ids: Collection[str]) -> bool:
        """Returns whether anything may have gone. Archives of sessions go too, since nothing keeps them up to date."""
        self.sessions.replace(dict.fromkeys(ids))
        archives = list(self.folder.glob("sessions-*.jsonl"))
        for archive in archives:
            archive.unlink()
        return bool(ids or archives)

    def lines_with_vectors(self, ids: Sequence[str], model: Model | None) -> dict[str, Line]:
        """For publishing. The vectors are kept, for the next time."""
        lines = dict(self.sessions.lines(ids))
        documents = (Document.model_validate_json(line.content) for line in lines.values())
        if model and (bare := [document for document in documents if not usable_vectors(document)]):
            self.put(document.with_vectors(model.vectors(document)) for document in bare)
            lines |= self.sessions.lines(document.id for document in bare)
        return lines

    def _read_logs(self, store_listing: StoreListing, revisions: Mapping[str, str]) -> None:
        store, ids = store_listing.store, sorted(revisions)
        for start in range(0, len(ids), _SESSIONS_PER_FETCH):
            progress.step("Reading the team's sessions", done=start, total=len(ids))
            entries = [
                one for own in store_listing.entries(ids[start : start + _SESSIONS_PER_FETCH]).values() for one in own
            ]
            for entry in entries:
                if entry.fault:
                    progress.notice(f"{entry.key} in {store.url} is damaged, or from a newer poly. It is not searched.")
            documents = _documents(store, [entry for entry in entries if not entry.fault])
            self.put(one.model_copy(update={"revision": revisions[one.id]}) for one in documents)


def _documents(store: Store, entries: Sequence[Entry]) -> Iterator[Document]:
    for id, events in stored_events(store, entries):
        try:
            if isinstance(events, PolyError):
                raise events
            if (session := fold(events)).id == id:
                yield session_document(session)
        except PolyError as error:
            progress.notice(f"The session {id} in {store.url} cannot be searched. {error.message}")
