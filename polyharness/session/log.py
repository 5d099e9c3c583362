"""A session's log: for each writer, a stream of state events and a stream of trace events."""

import heapq
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from operator import attrgetter
from pathlib import Path

from polyharness.base.files import locked
from polyharness.session.events import Author, Event, parse_event
from polyharness.session.events.trace import TraceEvent
from polyharness.session.stream import Stream

_SKEW_MICROSECONDS = 1_000_000
_order = attrgetter("order")


@dataclass(frozen=True)
class Log:
    folder: Path

    def writers(self) -> list[str]:
        return sorted(path.name for path in self.folder.glob("[0-9a-f]*") if path.is_dir())

    def state_stream(self, writer: str) -> Stream:
        return Stream(self.folder / writer / "events")

    def trace_stream(self, writer: str) -> Stream:
        return Stream(self.folder / writer / "trace")

    def events(self) -> Iterator[Event]:
        """All writers' state events, oldest first."""
        return heapq.merge(*(self.state_stream(writer).events() for writer in self.writers()), key=_order)

    def trace(self) -> Iterator[Event]:
        """All writers' trace events, oldest first. It can be far larger than memory."""
        return heapq.merge(*(self.trace_stream(writer).events() for writer in self.writers()), key=_order)

    def trace_backwards(self) -> Iterator[Event]:
        streams = (self.trace_stream(writer).events_backwards() for writer in self.writers())
        return heapq.merge(*streams, key=_order, reverse=True)

    def lock_file(self, writer: str) -> Path:
        return self.folder / f".{writer}.lock"

    def append(
        self, writer: str, events: Sequence[Event], *, author: Author, redact: Callable[[str], str]
    ) -> list[Event]:
        """Redact, number and write `events`, and return them as a reader will see them.

        An event that already names its author keeps it.
        """
        # Redaction is slow, so it happens before the lock is taken.
        clean = [parse_event(event.model_dump_json(context=redact).encode()) for event in events]
        stamped: list[Event] = []
        with _queue_for(self.lock_file(writer)), locked(self.lock_file(writer)):
            now = time.time_ns() // 1000
            first = max(now, self.latest_time() + 1)
            clock = now if first - now > _SKEW_MICROSECONDS else None
            batches: dict[Stream, list[bytes]] = {}
            numbers: dict[Stream, int] = {}
            for event in clean:
                stream = self.trace_stream(writer) if isinstance(event, TraceEvent) else self.state_stream(writer)
                if stream not in numbers:
                    numbers[stream] = last.seq if (last := stream.last()) else 0
                numbers[stream] += 1
                envelope = {"writer": writer, "seq": numbers[stream], "time": first + len(stamped), "clock": clock}
                signature = {} if event.author.person else {"author": author}
                stamped.append(event.model_copy(update=envelope | signature))
                batches.setdefault(stream, []).append(stamped[-1].model_dump_json().encode())
            for stream, lines in batches.items():
                stream.append(lines)
        return stamped

    def latest_time(self) -> int:
        streams = (stream(writer) for writer in self.writers() for stream in (self.state_stream, self.trace_stream))
        return max((last.time for stream in streams if (last := stream.last())), default=0)


@cache
def _queue_for(lock_file: Path) -> threading.Lock:
    """This process's threads wait here first, since waiting for a file lock means polling it."""
    return threading.Lock()
