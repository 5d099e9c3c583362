"""The sessions' way into a store's editions. What has changed is added to an edition, and the rest stays in place."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby

from polyharness.base import progress
from polyharness.base.files import locked
from polyharness.base.home import Home
from polyharness.base.line_cache import Line, LineCache
from polyharness.base.packing import pack
from polyharness.handoff.layout import SESSIONS, TOMBSTONES, digest_of, is_session_key, session_of
from polyharness.handoff.published import ADDED, by_shard, folder_of
from polyharness.handoff.store_listing import StoreListing
from polyharness.handoff.team_listing import listing_line, update_listing
from polyharness.handoff.team_sessions import listing_cache
from polyharness.memory.embedding import NAME, Model
from polyharness.memory.recall import erase
from polyharness.memory.store_copy import StoreCopy
from polyharness.stores import ConflictError, Entry, Location
from polyharness.stores.editions import WritableEditions

_MOST_ADDITIONS = 50
_MOST_ADDED = 0.25
"""Of an edition's sessions. A newcomer fetches every addition, and with them lines that are out of date."""


def publish_sessions(
    home: Home, location: Location, editions: WritableEditions, model: Model | None, *, force: bool
) -> int:
    """Returns how many there are. A machine with no cache starts from the last edition, so only news is embedded."""
    progress.step("Listing the team's sessions")
    store_listing, copy = StoreListing.checked(home, location), StoreCopy.of(home, location)
    revisions = store_listing.revisions()
    if store_listing.store.journal and store_listing.leftovers:
        # Their marks have just been cleared, so no reader that follows the journal would come across them.
        store_listing.store.delete(*(f"{SESSIONS}{id}/" for id in store_listing.leftovers))
    update_listing(home, location, store_listing, editions)
    folders = {folder: list(ids) for folder, ids in groupby(sorted(revisions), folder_of)}
    tombstones = Counter(map(folder_of, store_listing.forgotten))
    with locked(copy.folder / "lock"):
        something_left = copy.update_sessions(store_listing, editions)
        publisher = _Publisher(editions, listing_cache(home, location.key), copy, model, tombstones)
        for done, (folder, ids) in enumerate(folders.items()):
            progress.step("Publishing the sessions", done=done, total=len(folders))
            publisher.publish(folder, {id: revisions[id] for id in ids}, force=force)
    for folder in tombstones.keys() - folders.keys():
        editions.withdraw(folder)
    # Whoever forgot a session just now has withdrawn its edition, perhaps before this one arrived.
    for key in filter(is_session_key, store_listing.store.versions(TOMBSTONES)):
        if session_of(key) in revisions:
            editions.withdraw(folder_of(session_of(key)))
    if something_left:
        erase(home)
    return len(revisions)


@dataclass
class _Written:
    """What this machine has put in one edition."""

    revisions: dict[str, str | None]
    """None for a session that could not be read in full, which is tried again with the next addition."""
    additions: int = 0
    added: int = 0

    def news(self, revisions: dict[str, str]) -> list[str] | None:
        """None if the edition must be replaced. That is the only way to take anything out of it."""
        ids = [id for id, revision in revisions.items() if self.revisions.get(id) != revision]
        has_room = self.additions < _MOST_ADDITIONS and self.added + len(ids) <= _MOST_ADDED * len(revisions)
        return ids if has_room and self.revisions.keys() <= revisions.keys() else None


@dataclass(frozen=True)
class _Publisher:
    editions: WritableEditions
    listing: LineCache
    copy: StoreCopy
    model: Model | None
    tombstones: Counter[str]

    def publish(self, folder: str, revisions: dict[str, str], *, force: bool) -> None:
        summary = {"digest": digest_of(revisions), "model": self.model and NAME}
        if not force and self.editions.has_only(folder, summary):
            return None
        entry = None if force else self.editions.only(folder)
        if entry and (written := self._written(folder, entry)) and (ids := written.news(revisions)):
            written.additions, written.added = written.additions + 1, written.added + len(ids)
            with suppress(ConflictError):  # It was withdrawn meanwhile, or another job has added to it.
                files = self._files({f"{ADDED}{written.additions}": ids}, written)
                return self._keep(folder, self.editions.add(entry, summary, files), written)
        written = _Written({})
        return self._keep(
            folder, self.editions.put(folder, summary, self._files(by_shard(revisions), written)), written
        )

    def _files(self, groups: dict[str, list[str]], written: _Written) -> Iterator[tuple[str, bytes]]:
        for name, ids in groups.items():
            rows, documents = dict(self.listing.lines(ids)), self.copy.lines_with_vectors(ids, self.model)
            written.revisions |= {id: _revision_of([rows.get(id), documents.get(id)]) for id in ids}
            yield from pack(f"listing/{name}", (listing_line(row.content) for row in rows.values()))
            yield from pack(f"search/{name}", (document.content for document in documents.values()))

    def _written(self, folder: str, entry: Entry) -> _Written | None:
        for _, line in self._record.lines([folder]):
            if line.revision == self._state(folder, entry) and entry.summary["model"] == (self.model and NAME):
                return _Written(**json.loads(line.content))
        return None

    def _keep(self, folder: str, entry: Entry, written: _Written) -> None:
        self._record.replace({folder: Line(self._state(folder, entry), json.dumps(vars(written)).encode())})

    def _state(self, folder: str, entry: Entry) -> str:
        """A new tombstone ends an edition even if its session is not in it: a killed job may have uploaded that."""
        return json.dumps([entry.key, entry.summary, self.tombstones[folder]], sort_keys=True)

    @property
    def _record(self) -> LineCache:
        return LineCache(self.copy.folder / "published-sessions.sqlite")


def _revision_of(lines: Sequence[Line | None]) -> str | None:
    revisions = {line.revision if line else None for line in lines}
    return revisions.pop() if len(revisions) == 1 else None
