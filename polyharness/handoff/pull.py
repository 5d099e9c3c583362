"""Bringing a session from a store onto this machine. All of it is checked aside before any of it counts."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import chain, groupby
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.files import locked, remove_tree
from polyharness.base.home import Cached, Home
from polyharness.base.packing import in_batches
from polyharness.handoff.layout import PARTS, STATE, TRACE, chunks_in, holds, session_of, stream_of, writer_of
from polyharness.handoff.parts import Parts, parts_named, shared_parts
from polyharness.handoff.share_state import editing_share_state
from polyharness.session.draft import draft_folder
from polyharness.session.events import Event
from polyharness.session.events.handoff import StoreBound
from polyharness.session.local import LocalSession, short_id
from polyharness.session.log import Log
from polyharness.session.state import fold
from polyharness.session.stream import SEGMENT_BYTES, Stream
from polyharness.stores import Entry, Store, StoredFile
from polyharness.stores.interface import DamagedError


class _ForkedError(Exception):
    """The store and this machine have different events under one writer and number."""


def exchange_held(home: Home, id: str) -> AbstractContextManager[None]:
    """One process at a time pulls or pushes a session."""
    return locked(home.cached(Cached.LOCKS) / f"exchange-{id}.lock")


def pull(
    local: LocalSession, store: Store, entries: Sequence[Entry], *, traces: bool, parts: bool, bind: bool = False
) -> None:
    """Add what `entries` have and `local` lacks. The session need not be here yet. The caller holds the exchange.

    With `bind`, a session that has no store takes this one.
    """
    files = store.files(entries)
    with draft_folder(local.home.sessions) as folder:
        staged, forked = LocalSession(local.home, local.id, folder), []
        for key, group in groupby(files, lambda file: file.key):
            own, writer = list(group), writer_of(key)
            try:
                _stage(store, own, local.log, staged.log, writer, traces=traces)
            except _ForkedError:
                remove_tree(staged.log.folder / writer)
                _stage(store, own, Log(folder / "nothing"), staged.log, writer, traces=True)
                forked.append(writer)
        events = sorted(chain(local.log.events(), staged.log.events()), key=lambda event: event.order)
        if (session := fold(events)).id != local.id:
            raise DamagedError(f"The session {short_id(local.id)}", "its log is that of another session")
        if parts:
            _stage_parts(store, files, events, shared_parts(local), shared_parts(staged))
        with editing_share_state(local if local.folder.exists() else staged) as share_state:
            if share_state.store is None and bind:
                share_state.store = store.url
            elif not local.folder.exists() and (bound := session.latest(StoreBound)):
                share_state.meant_for = bound.url
        if local.folder.exists():
            _merge(staged, local, forked)
        else:
            folder.rename(local.folder)


def stored_events(store: Store, entries: Sequence[Entry]) -> Iterator[tuple[str, list[Event] | PolyError]]:
    """Each session's state events, oldest first, with nothing kept here. Give it many sessions' entries at once."""
    failures: dict[str, PolyError] = {}
    chunks = []
    for key, files in groupby(store.files(sorted(entries, key=lambda entry: entry.key)), lambda file: file.key):
        try:
            chunks += chunks_in(files, STATE)
        except PolyError as error:
            failures[session_of(key)] = error
    chunks = [chunk for chunk in chunks if session_of(chunk.file.key) not in failures]
    yield from failures.items()
    contents = zip(chunks, store.read([chunk.file for chunk in chunks]), strict=True)
    for id, group in groupby(contents, lambda pair: session_of(pair[0].file.key)):
        pairs = list(group)
        try:
            events = [event for chunk, content in pairs for event, _ in chunk.events(content)]
        except PolyError as error:
            yield id, error
        else:
            yield id, sorted(events, key=lambda event: event.order)


def _stage(store: Store, files: Sequence[StoredFile], have: Log, staged: Log, writer: str, *, traces: bool) -> None:
    for name in (STATE, TRACE) if traces else (STATE,):
        stream, chunks = stream_of(have, writer, name), chunks_in(files, name)
        last = stream.last()
        known = last.seq if last else 0
        old, new = [c for c in chunks if c.last <= known], [c for c in chunks if c.last > known]
        if old and not holds(stream, old[-1].last, old[-1].last_time):
            raise _ForkedError
        for chunk, content in zip(new, store.read([chunk.file for chunk in new]), strict=True):
            events = chunk.events(content)
            if last and any(event.seq == known and event.time != last.time for event, _ in events):
                raise _ForkedError
            stream_of(staged, writer, name).append([line for event, line in events if event.seq > known])


def _stage_parts(store: Store, files: Sequence[StoredFile], events: list[Event], have: Parts, staged: Parts) -> None:
    stored = {file.name.removeprefix(PARTS): file for file in files}
    wanted = {digest: stored[digest] for digest in parts_named(events) if digest in stored and not have.has(digest)}
    for (digest, file), content in zip(wanted.items(), store.read(list(wanted.values())), strict=True):
        if staged.add(content) != digest:
            raise DamagedError(f"The stored file {file.key}/{file.name}", "it does not match its hash")


def _merge(staged: LocalSession, local: LocalSession, forked: Sequence[str]) -> None:
    shared_parts(local).folder.mkdir(exist_ok=True)
    for part in shared_parts(staged).folder.glob("*"):
        part.replace(shared_parts(local).folder / part.name)
    for writer in staged.log.writers():
        with locked(local.log.lock_file(writer)):
            if writer in forked:
                _split(local, staged.log, writer, staged.folder)
                continue
            if writer == local.writer:
                local.start_new_writer()  # A copy of this home folder has written under that name.
            for name in (STATE, TRACE):
                _extend(stream_of(local.log, writer, name), stream_of(staged.log, writer, name))


def _extend(stream: Stream, more: Stream) -> None:
    first, last = next(more.events(), None), stream.last()
    # If this machine has just taken those numbers itself, the next exchange finds the fork.
    if first and (last is None or last.seq < first.seq):
        for segment in more.segments():
            stream.append(segment.read_bytes().split(b"\n")[:-1])


def _split(local: LocalSession, stored: Log, writer: str, scratch: Path) -> None:
    """Two copies of a home folder wrote as `writer`. The store's events keep the name, and ours move to a new one."""
    tails = {name: _unstored(local.log, stored, writer, name) for name in (STATE, TRACE)}
    firsts = {name: first for name, tail in tails.items() if (first := next(tail, None))}
    # The same tail always gives the same heir, so a split that was killed is finished, not repeated.
    heir = hashlib.sha256(f"{writer} {[first.time for first in firsts.values()]}".encode()).hexdigest()[:16]
    moved = Log(scratch / "moved")
    for name, first in firsts.items():
        renamed = (
            e.model_copy(update={"writer": heir, "seq": n}) for n, e in enumerate(chain([first], tails[name]), 1)
        )
        for batch in in_batches((event.model_dump_json().encode() for event in renamed), len, SEGMENT_BYTES):
            stream_of(moved, heir, name).append(batch)
    if firsts and heir not in local.log.writers():
        (moved.folder / heir).rename(local.log.folder / heir)
    if writer == local.writer:
        local.start_new_writer(heir)
    (local.log.folder / writer).rename(scratch / f"replaced-{writer}")
    (stored.folder / writer).rename(local.log.folder / writer)


def _unstored(ours: Log, stored: Log, writer: str, name: str) -> Iterator[Event]:
    theirs = {(event.seq, event.time) for event in stream_of(stored, writer, name).events()}
    return (event for event in stream_of(ours, writer, name).events() if (event.seq, event.time) not in theirs)
