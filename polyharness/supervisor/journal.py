"""The way from the agents to the log: events are gathered, redacted and written in batches, off the event loop."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from polyharness.base.errors import PolyError
from polyharness.redaction.stream import RedactingStream
from polyharness.session.events import Author, Event
from polyharness.session.events.trace import AgentSaid, AgentThought, ToolCalled
from polyharness.session.local import LocalSession
from polyharness.supervisor.protocol import Notice, Update

_GATHER_SECONDS = 0.04
_RETRY_SECONDS = 2
_LARGEST_BATCH = 1_000_000
_OVERHEAD = 100

_TextKind = type[AgentSaid] | type[AgentThought]


@dataclass
class _Text:
    """Pieces that arrived one after another. They become one event."""

    turn: str
    kind: _TextKind
    author: Author
    pieces: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Break:
    turn: str


class Journal:
    """`publish` gets each event once it is on disk, so nothing that a client saw can be lost, or hold a secret."""

    def __init__(self, local: LocalSession, publish: Callable[[Sequence[Update]], None]) -> None:
        self._local, self._publish = local, publish
        self._waiting: list[Event | _Text | _Break] = []
        self._growing: dict[str | None, _Text] = {}
        self._streams: dict[tuple[str, _TextKind], tuple[RedactingStream, Author]] = {}
        self._size = 0
        self._has_work = asyncio.Event()
        self._next_batch = asyncio.Event()

    def add(self, event: Event, author: Author) -> None:
        if isinstance(event, AgentSaid | AgentThought):
            text = self._growing.get(event.turn)
            if text is None or text.kind is not type(event):
                text = self._growing[event.turn] = _Text(event.turn, type(event), author)
                self._waiting.append(text)
            text.pieces.append(event.text)
            self._size += len(event.text) + _OVERHEAD
        else:
            self._growing.pop(getattr(event, "turn", None), None)
            self._waiting.append(event.model_copy(update={"author": author}))
            self._size += _size_of(event)
        self._has_work.set()

    def end_text(self, turn: str) -> None:
        """The agent's message is whole, so what was held back as the possible start of a secret can go."""
        self._growing.pop(turn, None)
        self._waiting.append(_Break(turn))
        self._has_work.set()

    async def flush(self) -> None:
        """Returns once all that was added is on disk."""
        self._has_work.set()
        await self._next_batch.wait()

    async def make_room(self) -> None:
        """Holds an agent back while the log is behind it."""
        await (self.flush() if self._size > _LARGEST_BATCH else asyncio.sleep(0))

    async def run(self) -> None:
        while await self._has_work.wait():
            await asyncio.sleep(_GATHER_SECONDS)
            batch, written = self._waiting, self._next_batch
            self._waiting, self._growing, self._size, self._next_batch = [], {}, 0, asyncio.Event()
            self._has_work.clear()
            if events := await asyncio.to_thread(self._settle, batch):
                self._publish(await self._write(events))
            written.set()

    async def _write(self, events: list[Event]) -> list[Event]:
        warned = False
        while True:
            try:
                return await asyncio.to_thread(self._local.record, *events)
            except (OSError, PolyError) as error:
                if not warned:
                    self._publish(
                        [Notice(f"The log cannot be written, so its events are kept in memory for now: {error}")]
                    )
                    warned = True
                await asyncio.sleep(_RETRY_SECONDS)

    def _settle(self, batch: Sequence[Event | _Text | _Break]) -> list[Event]:
        events: list[Event] = []
        for entry in batch:
            match entry:
                case _Text(turn, kind, author, pieces):
                    if kind is AgentSaid:
                        events += self._rest(turn, AgentThought)
                    if (turn, kind) not in self._streams:
                        self._streams[turn, kind] = self._local.redactor.stream(), author
                    if text := self._streams[turn, kind][0].feed("".join(pieces)):
                        events.append(kind(turn=turn, text=text, author=author))
                case _Break(turn):
                    events += (*self._rest(turn, AgentThought), *self._rest(turn, AgentSaid))
                case _:
                    events.append(entry)
        return events

    def _rest(self, turn: str, kind: _TextKind) -> Iterator[Event]:
        if (turn, kind) in self._streams:
            stream, author = self._streams.pop((turn, kind))
            if text := stream.flush():
                yield kind(turn=turn, text=text, author=author)


def _size_of(event: Event) -> int:
    if not isinstance(event, ToolCalled):
        return _OVERHEAD
    texts = (event.input, event.output, *(text for edit in event.edits for text in (edit.old, edit.new)))
    return sum(map(len, filter(None, texts))) + _OVERHEAD
