"""Giving a store what this machine has of a session and the store lacks."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, takewhile

from polyharness.handoff.derived import EventFilter
from polyharness.handoff.layout import (
    PARTS,
    SESSIONS,
    STATE,
    TRACE,
    as_chunks,
    chunks_in,
    entries_of,
    holds,
    stream_of,
    writer_of,
)
from polyharness.handoff.parts import parts_named, shared_parts
from polyharness.handoff.pull import pull
from polyharness.handoff.summary import summarise
from polyharness.session.local import LocalSession
from polyharness.session.state import Session
from polyharness.stores import ConflictError, StoredFile, WritableStore

_TRIES = 5


def push(local: LocalSession, open_for: Callable[[Session], WritableStore], *, traces: bool) -> None:
    """The caller holds the exchange. Others' events go too, since a session that came in a file is in no store."""
    for _ in range(_TRIES - 1):
        try:
            return _push(local, open_for, traces)
        except ConflictError:
            continue
    return _push(local, open_for, traces)


def _push(local: LocalSession, open_for: Callable[[Session], WritableStore], traces: bool) -> None:
    # An agent can add a repo at any moment, so nothing goes that is later than what the store was opened for.
    until = local.log.latest_time()
    store = open_for(local.state())
    entries = {writer_of(entry.key): entry for entry in entries_of(store, local.id)}
    stored = store.files(list(entries.values()))
    files = {writer: [file for file in stored if file.key == entry.key] for writer, entry in entries.items()}
    if local.writer in entries and not _is_ours(local, files[local.writer]):
        pull(local, store, [entries[local.writer]], traces=True, parts=True)
    event_filter = EventFilter(local, local.state())
    summary = summarise(event_filter.session, event_filter.words).model_dump(mode="json")
    for writer in local.log.writers():
        new = _new_files(local, event_filter, writer, files.get(writer, []), traces, until)
        if first := next(new, None):
            store.put(f"{SESSIONS}{local.id}/{writer}", summary, chain([first], new), after=entries.get(writer))
            if writer not in entries:
                entries_of(store, local.id)  # A new key conflicts with nothing, not even a tombstone written meanwhile.


def _is_ours(local: LocalSession, files: Sequence[StoredFile]) -> bool:
    """Whether the store's tip for this machine's writer is one that this machine wrote."""
    tips = ((name, chunks[-1]) for name in (STATE, TRACE) if (chunks := chunks_in(files, name)))
    return all(holds(stream_of(local.log, local.writer, name), tip.last, tip.last_time) for name, tip in tips)


def _new_files(
    local: LocalSession, event_filter: EventFilter, writer: str, stored: Sequence[StoredFile], traces: bool, until: int
) -> Iterator[tuple[str, bytes]]:
    tips = {name: chunks[-1] for name in (STATE, TRACE) if (chunks := chunks_in(stored, name))}
    for name in (STATE, TRACE) if traces else (STATE,):
        stream, tip = stream_of(local.log, writer, name), tips.get(name)
        if tip and not holds(stream, tip.last, tip.last_time):
            continue  # The store is ahead, or differs. Pulling settles that.
        after = tip.last if tip else 0
        new = takewhile(lambda event: event.time <= until, stream.events(after=after))
        if name == TRACE:
            yield from as_chunks(name, after, event_filter.lines(new))
            continue
        events, parts, names = list(new), shared_parts(local), {file.name for file in stored}
        yield from ((PARTS + part, parts.read(part)) for part in parts_named(events) if PARTS + part not in names)
        yield from as_chunks(name, after, event_filter.lines(events))
