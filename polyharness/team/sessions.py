"""Publishing what is known of a store's sessions. It is made from that store alone, never from this machine's work."""

from collections.abc import Iterator
from itertools import groupby

from polyharness.base.files import locked
from polyharness.base.home import Home
from polyharness.base.packing import pack
from polyharness.base.progress import Progress
from polyharness.handoff.census import Census, digest_of
from polyharness.handoff.layout import TOMBSTONES, is_session_key, session_of
from polyharness.handoff.published import by_shard, folder_of
from polyharness.handoff.team_listing import listing_line, update_listing
from polyharness.handoff.team_sessions import Saved
from polyharness.memory.embedding import NAME, Model
from polyharness.memory.recall import erase
from polyharness.memory.store_copy import StoreCopy
from polyharness.stores import Location, open_store
from polyharness.stores.editions import WritableEditions


def publish_sessions(
    home: Home, location: Location, editions: WritableEditions, model: Model | None, *, force: bool, progress: Progress
) -> int:
    """Returns how many there are. A machine with no cache starts from the last edition, so only news is embedded."""
    progress.step("Listing the team's sessions")
    census, copy = Census.of(open_store(home, location)), StoreCopy.of(home, location)
    rows = update_listing(home, location, census, editions, progress)
    folders = {folder: list(ids) for folder, ids in groupby(sorted(census.revisions), folder_of)}
    with locked(copy.folder / "lock"):
        something_left = copy.update_sessions(census, editions, progress)
        for done, (folder, ids) in enumerate(folders.items()):
            progress.step("Publishing the sessions", done=done, total=len(folders))
            summary = {"digest": digest_of({id: census.revisions[id] for id in ids}), "model": model and NAME}
            if force or not editions.has_only(folder, summary):
                editions.put(folder, summary, _files(ids, rows, copy, model))
    for folder in {*map(folder_of, census.forgotten)} - folders.keys():
        editions.withdraw(folder)
    # Whoever forgot a session just now has withdrawn its edition, perhaps before this one arrived.
    for key in filter(is_session_key, census.store.versions(TOMBSTONES)):
        if session_of(key) in census.revisions:
            editions.withdraw(folder_of(session_of(key)))
    if something_left:
        erase(home)
    return len(census.revisions)


def _files(ids: list[str], rows: dict[str, Saved], copy: StoreCopy, model: Model | None) -> Iterator[tuple[str, bytes]]:
    for shard, own in by_shard(ids).items():
        yield from pack(f"listing/{shard}", (listing_line(rows[id]) for id in own if id in rows))
        yield from pack(f"search/{shard}", copy.lines_with_vectors(shard, model))
