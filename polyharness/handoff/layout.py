"""How a session lies in a store. Each writer has a key of its own, and each publication only adds files to it."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from polyharness.base.errors import PolyError
from polyharness.base.packing import in_batches
from polyharness.session.events import Event, parse_event
from polyharness.session.events.base import NewerFormatError
from polyharness.session.local import short_id
from polyharness.session.log import Log
from polyharness.session.stream import SEGMENT_BYTES, Stream
from polyharness.stores import Entry, Store, StoredFile, StoreError
from polyharness.stores.interface import DamagedError, readable

SESSIONS = "sessions/"
TOMBSTONES = "forgotten/"
PARTS = "parts/"
STATE, TRACE = "events", "trace"

_KEY = re.compile(r"(sessions|forgotten)/([0-9a-f]{8,32})/([0-9a-f]{8,32})")
_CHUNK = re.compile(r"(events|trace)/(\d+)-(\d+)-(\d+)\.jsonl")


class ForgottenError(PolyError):
    def __init__(self, id: str, url: str) -> None:
        super().__init__(
            f"The session {short_id(id)} was forgotten: {url} no longer has it or takes it.",
            hint="Start a new session to continue the work.",
        )


def is_session_key(key: str) -> bool:
    """True of a writer's key, and of a tombstone's."""
    return _KEY.fullmatch(key) is not None


def session_of(key: str) -> str:
    return key.split("/")[1]


def shard_of(id: str) -> str:
    """The sessions of one shard lie in one published file, and have one digest in the check."""
    return id[:2]


def writer_of(key: str) -> str:
    return key.split("/")[2]


@dataclass(frozen=True)
class StoreContents:
    sessions: dict[str, list[Entry]]
    """Each session's entries, one for each writer. Forgotten sessions are not among them."""
    forgotten: set[str]
    leftovers: set[str]
    """Forgotten sessions of which something is still stored."""


def list_contents(store: Store, id_prefix: str = "") -> StoreContents:
    entries = [one for one in store.entries(SESSIONS + id_prefix, TOMBSTONES + id_prefix) if is_session_key(one.key)]
    forgotten = {session_of(entry.key) for entry in entries if entry.key.startswith(TOMBSTONES)}
    sessions: dict[str, list[Entry]] = {}
    for entry in entries:
        if entry.key.startswith(SESSIONS):
            sessions.setdefault(session_of(entry.key), []).append(entry)
    live = {id: own for id, own in sessions.items() if id not in forgotten}
    return StoreContents(live, forgotten, forgotten & sessions.keys())


@dataclass(frozen=True)
class Listed:
    """What a listing of keys and versions says about sessions. No summary is read for it."""

    sessions: dict[str, dict[str, str]]
    """The version of each entry of each session that is not forgotten."""
    forgotten: set[str]
    leftovers: set[str]
    """Forgotten sessions of which something is still stored."""

    @classmethod
    def of(cls, versions: Mapping[str, str], forgotten: Iterable[str] = ()) -> Self:
        sessions: dict[str, dict[str, str]] = {}
        buried = set(forgotten)
        for key, version in versions.items():
            if (found := _KEY.fullmatch(key)) and key.startswith(TOMBSTONES):
                buried.add(found[2])
            elif found:
                sessions.setdefault(found[2], {})[key] = version
        return cls(sessions, buried, {id for id in buried if sessions.pop(id, None)})

    @cached_property
    def revisions(self) -> dict[str, str]:
        return {id: digest_of(versions) for id, versions in self.sessions.items()}


def digest_of(versions: Mapping[str, str | None]) -> str:
    text = "".join([f"{key} {versions[key]}\n" for key in sorted(versions)])
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def entries_of(store: Store, id: str) -> list[Entry]:
    contents = list_contents(store, f"{id}/")
    if contents.forgotten:
        with suppress(StoreError):  # A publication that raced the tombstone may have left something.
            store.delete(f"{SESSIONS}{id}/")
        raise ForgottenError(id, store.url)
    return [readable(entry) for entry in contents.sessions.get(id, [])]


def stream_of(log: Log, writer: str, name: str) -> Stream:
    return log.state_stream(writer) if name == STATE else log.trace_stream(writer)


@dataclass(frozen=True)
class Chunk:
    """A run of one stream's events. Its name says where it ends, which is enough to notice a copied home folder."""

    file: StoredFile
    last: int
    last_time: int

    def events(self, content: bytes) -> list[tuple[Event, bytes]]:
        """Each with its line. It is someone else's data, so all of it is checked."""
        place = f"The session's log at {self.file.key}/{self.file.name}"
        try:
            pairs = [(parse_event(line), line) for line in content.split(b"\n")[:-1]]
        except NewerFormatError as error:
            raise PolyError(f"A newer poly wrote this session ({error}).", hint="Upgrade poly to open it.") from error
        except ValueError as error:
            raise DamagedError(place, "a line is not a valid event") from error
        numbers = [event.seq for event, _ in pairs]
        if numbers[-1:] != [self.last] or numbers != sorted(set(numbers)):
            raise DamagedError(place, "it is cut short or out of order")
        if any(event.writer != writer_of(self.file.key) for event, _ in pairs):
            raise DamagedError(place, "it holds another writer's events")
        return pairs


def chunks_in(files: Iterable[StoredFile], stream: str) -> list[Chunk]:
    """One writer's, in order."""
    named = ((_CHUNK.fullmatch(file.name), file) for file in files)
    found = sorted((int(m[2]), int(m[3]), int(m[4]), file.name, file) for m, file in named if m and m[1] == stream)
    chunks: list[Chunk] = []
    for first, last, time, _, file in found:
        if first != (chunks[-1].last if chunks else 0) + 1:
            raise DamagedError(f"The session's log at {file.key}", f"the events before {file.name} are missing")
        chunks.append(Chunk(file, last, time))
    return chunks


def as_chunks(stream: str, after: int, events: Iterable[tuple[Event, bytes]]) -> Iterator[tuple[str, bytes]]:
    """Files for the events that follow number `after`."""
    for batch in in_batches(events, lambda pair: len(pair[1]), SEGMENT_BYTES):
        last = batch[-1][0]
        yield f"{stream}/{after + 1:09}-{last.seq:09}-{last.time}.jsonl", b"".join(line + b"\n" for _, line in batch)
        after = last.seq


def holds(stream: Stream, seq: int, time: int) -> bool:
    """Whether event `seq` of `stream` is the one written at `time`."""
    last = stream.last()
    event = last if last and last.seq == seq else next(stream.events(after=seq - 1), None)
    return event is not None and (event.seq, event.time) == (seq, time)
