"""Which sessions a store holds, and at which revisions. This machine keeps the list, and asks only what has changed.

A git store shows cheaply that nothing has. A large bucket has a journal. Whenever neither can be relied on, every
session is listed.
"""

import json
import os
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.files import locked
from polyharness.base.home import Cached, Home
from polyharness.base.line_cache import Line, LineCache
from polyharness.base.packing import in_batches
from polyharness.base.text import age
from polyharness.handoff.layout import SESSIONS, TOMBSTONES, Listed, session_of, shard_of
from polyharness.handoff.store_check import EVERY_SESSION, SKEW_SECONDS, CheckContent, Checking, digests_of, read_check
from polyharness.stores import Entry, Location, Store, open_store

if TYPE_CHECKING:
    from polyharness.stores.journal import Journal

FEW_SESSIONS = 2000
"""A bucket with fewer is always listed in full. That takes about as many requests as reading its journal does."""
TRUSTED_SECONDS = 36 * 3600
"""How long the journal is followed after the last full listing. A daily job keeps well within it."""

_WORTH_A_FULL_LISTING = 0.05
"""The share of the sessions that would otherwise be asked for one by one."""
_MOST_SHARDS = 64
_WORTH_SPLITTING = 30_000
"""Sessions. The listing of each part of a bucket runs up to a thousand entries past its end."""
_SESSIONS_PER_WRITE = 5000
_STATE, _CURSOR = "state", "listing"


@dataclass(frozen=True)
class _State:
    """What the kept list is in step with."""

    own_stamp: str = ""
    store_stamp: str | None = None
    forgotten: list[str] = field(default_factory=list)
    leftovers: list[str] = field(default_factory=list)
    listed_at: float = 0
    """When every session was last listed, here or by the job."""
    check: str | None = None
    is_followed: bool = False
    """Whether that check can be read, and found that writers leave marks."""
    done: dict[str, str] = field(default_factory=dict)
    """The session of each mark that has been dealt with."""


@dataclass(frozen=True)
class News:
    changed: dict[str, str]
    """The present revision of each session that a cache lacks, or has at another revision."""
    gone: set[str]


def what_may_be_missing(complete_until: float) -> str:
    return (
        f"The store was last listed in full {age(time.time() - complete_until)}. Sessions that an older poly has "
        "shared since then may be missing. `poly sync --full` finds them."
    )


@dataclass(frozen=True)
class StoreListing:
    store: Store
    count: int
    """Of the sessions that are not forgotten."""
    forgotten: set[str]
    leftovers: set[str]
    """Forgotten sessions of which something is still stored."""
    complete_until: float | None
    """Set if the journal was followed. What was written without a mark after this time may be missing."""
    _kept: LineCache

    @classmethod
    def of(cls, home: Home, location: Location, *, full: bool = False, direct: Collection[str] = ()) -> Self:
        """The sessions in `direct` are always asked for, so they are current whatever wrote them."""
        with _Keeper.held(home, location) as keeper:
            return cls._after(keeper, keeper.refresh(full, direct))

    @classmethod
    def checked(cls, home: Home, location: Location) -> Self:
        """For the scheduled job. In a bucket it lists every session, and publishes the check."""
        with _Keeper.held(home, location) as keeper:
            return cls._after(keeper, keeper.check())

    @classmethod
    def _after(cls, keeper: "_Keeper", complete_until: float | None) -> Self:
        state, kept = keeper.state, keeper.kept
        return cls(keeper.store, kept.count(), set(state.forgotten), set(state.leftovers), complete_until, kept)

    def revisions(self, ids: Iterable[str] | None = None) -> dict[str, str]:
        """Of `ids`, or of all. A revision changes whenever any writer adds to the session."""
        revisions = self._kept.revisions(ids)
        if not self._kept.note(_STATE):
            raise _lost(self.store)
        return revisions

    def size_of(self, shard: str) -> int:
        return self._kept.count(shard)

    def entries(self, ids: Iterable[str]) -> dict[str, list[Entry]]:
        """Of those of `ids` that the store holds, one for each writer."""
        held = self.revisions(ids)
        if len(lines := [line for _, line in self._kept.lines(held)]) < len(held):
            raise _lost(self.store)
        versions = {key: version for line in lines for key, version in json.loads(line.content).items()}
        found: dict[str, list[Entry]] = {}
        for entry in self.store.entries_at(versions) if versions else ():
            found.setdefault(session_of(entry.key), []).append(entry)
        return found

    @contextmanager
    def news_for(self, cache: LineCache) -> Iterator[News]:
        """For a cache with a line for each session. Whatever the block leaves undone is news again the next time."""
        with locked(cache.path.with_name(f"{cache.path.name}.lock")):
            stamp, cursor = self._kept.stamp(), cache.note(_CURSOR)
            if (ids := self._to_compare(cache, cursor)) == set():
                yield News({}, set())
                return
            # A cache that is found damaged starts again, without this note.
            cache.set_note(_CURSOR, token := os.urandom(8).hex())
            news = self._compare(cache, ids)
            yield news
            held = cache.revisions([*news.changed, *news.gone])
            undone = [id for id in (*news.changed, *news.gone) if held.get(id) != news.changed.get(id)]
            if cache.note(_CURSOR) == token:
                cache.set_note(_CURSOR, json.dumps([stamp, cache.stamp(), undone]))

    def _to_compare(self, cache: LineCache, cursor: str) -> set[str] | None:
        """None stands for every session."""
        with suppress(ValueError, TypeError):
            stamp, own_stamp, undone = json.loads(cursor)
            theirs, own = self._kept.changed_since(stamp), cache.changed_since(own_stamp)
            if theirs is not None and own is not None:
                return {*theirs, *own, *undone}
        return None

    def _compare(self, cache: LineCache, ids: set[str] | None) -> News:
        present, held = self.revisions(ids), cache.revisions(ids)
        changed = {id: revision for id, revision in present.items() if held.get(id) != revision}
        return News(changed, held.keys() - present.keys())


class _Keeper:
    """Brings the kept list in step with the store. A line is a session's revision and the versions of its entries."""

    def __init__(self, store: Store, kept: LineCache) -> None:
        self.store, self.kept, self.state = store, kept, _State()
        with suppress(ValueError, TypeError):
            # Lines that changed with no new state are those of a command that was killed, or were found damaged.
            if (state := _State(**json.loads(kept.note(_STATE)))).own_stamp == kept.stamp():
                self.state = state

    @classmethod
    @contextmanager
    def held(cls, home: Home, location: Location) -> Iterator[Self]:
        folder = home.cached(Cached.STORE_SEARCH) / location.key
        with locked(folder / "listed.lock"):
            yield cls(open_store(home, location), LineCache(folder / "listed.sqlite"))

    def refresh(self, full: bool, direct: Collection[str]) -> float | None:
        """Returns the time of the last full listing, if the journal has stood in for a new one."""
        if (journal := self.store.journal) and journal.check_version():
            return self._follow(journal, full, direct)
        stamp = self.store.stamp(SESSIONS, TOMBSTONES)
        if full or stamp is None or stamp != self.state.store_stamp:
            self._list_all(_State(store_stamp=stamp), self.store.versions)
        return None

    def check(self) -> float | None:
        if (journal := self.store.journal) is None:
            return self.refresh(full=False, direct=())
        checking = Checking(journal)
        listed = self._list_all(_State(), checking.versions)
        if checking.publish(listed) and len(listed.sessions) >= FEW_SESSIONS:
            progress.notice(
                "Someone has shared a session with an older poly in the past week, so every `poly sync` has to list "
                "all of the store's sessions. Syncs get faster a week after everyone has upgraded."
            )
        return None

    def _follow(self, journal: "Journal", full: bool, direct: Collection[str]) -> float | None:
        # The marks come first. A job clears them only once its check is there, so whatever they lack the check has.
        marks, state, content = journal.marks(), self.state, None
        if journal.check_version() != state.check:
            check = read_check(journal)
            content = check.content if check else None
            state = replace(
                state,
                check=check.version if check else None,
                is_followed=bool(content and content.unmarked_at is None),
                listed_at=max(state.listed_at, check.complete_until if check else 0),
            )
        state = replace(state, done={mark.path: mark.session for mark in marks if mark.is_done})
        is_recent = -SKEW_SECONDS < time.time() - state.listed_at < TRUSTED_SECONDS
        if not full and self.state.check and state.is_followed and is_recent and self.kept.count() >= FEW_SESSIONS:
            ids = {mark.session for mark in marks if mark.path not in self.state.done}
            if content is None:  # Marks that vanish with no new check can mean a bucket that was restored.
                ids |= {id for path, id in self.state.done.items() if path not in state.done}
            if self._list_some(state, {*ids, *direct, *state.leftovers}, content):
                return state.listed_at
        self._list_all(state, self.store.versions)
        return None

    def _list_some(self, state: _State, ids: set[str], check: CheckContent | None) -> bool:
        """False if so much has changed that it is quicker to list everything."""
        forgotten = Listed.of(self.store.versions(TOMBSTONES)).forgotten
        ids |= forgotten.symmetric_difference(state.forgotten)
        taken, shards, within = Listed.of({}), set[str](), set[str]()
        if check:
            held, taken = self.kept.revisions(), Listed.of(check.recent)
            differing = {id for id, revision in taken.revisions.items() if held.get(id) != revision}
            # A session that is known here in another state may be newer than the check says.
            ids |= differing & {*held, *forgotten, *state.done.values()}
            own = digests_of({id: one for id, one in (held | taken.revisions).items() if id not in forgotten})
            shards = {shard for shard in {*own, *check.digests} if own.get(shard) != check.digests.get(shard)}
            within = {id for id in (*held, *differing, *ids) if shard_of(id) in shards} if shards else set()
            taken = Listed({id: taken.sessions[id] for id in differing - ids - within}, set(), set())
        if len(ids := ids - within) > _WORTH_A_FULL_LISTING * self.kept.count() or len(shards) > _MOST_SHARDS:
            return False
        prefixes = [*(f"{SESSIONS}{shard}" for shard in shards), *(f"{SESSIONS}{id}/" for id in ids)]
        listed = Listed.of(self.store.versions(*prefixes), forgotten)
        listed = replace(listed, sessions=taken.sessions | listed.sessions)
        self._keep(state, listed, ids | within)
        return True

    def _list_all(self, state: _State, versions: Callable[..., Mapping[str, str]]) -> Listed:
        started = time.time()
        is_large = self.store.journal and self.kept.count() >= _WORTH_SPLITTING
        listed = Listed.of(versions(*(EVERY_SESSION if is_large else [SESSIONS]), TOMBSTONES))
        self.state = _State()
        self._keep(replace(state, listed_at=started), listed, None)
        return listed

    def _keep(self, state: _State, listed: Listed, ids: set[str] | None) -> None:
        """`listed` is the truth about `ids`, or with None about every session."""
        if not self.state.own_stamp:
            self.kept.set_note(_STATE, "{}")
        for batch in in_batches(listed.revisions, lambda _: 1, _SESSIONS_PER_WRITE):
            held = self.kept.revisions(batch)
            changed = (id for id in batch if held.get(id) != listed.revisions[id])
            self.kept.replace(
                {id: Line(listed.revisions[id], json.dumps(listed.sessions[id]).encode()) for id in changed}
            )
        if ids is not None or self.kept.count() != len(listed.sessions):
            self.kept.replace(dict.fromkeys(self.kept.revisions(ids).keys() - listed.sessions.keys()))
        if not self.kept.note(_STATE):
            raise _lost(self.store)
        found = {"forgotten": sorted(listed.forgotten), "leftovers": sorted(listed.leftovers)}
        if (state := replace(state, own_stamp=self.kept.stamp(), **found)) != self.state:  # type: ignore[arg-type]
            self.kept.set_note(_STATE, json.dumps(vars(state)))
        self.state = state


def _lost(store: Store) -> PolyError:
    return PolyError(
        f"This machine's list of the sessions in {store.url} is damaged.",
        hint="Run the command again to fetch a new one.",
    )
