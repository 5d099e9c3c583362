"""From a reader's entries to turn and trace events."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from polyharness.agents.transcripts.calls import tool_fields
from polyharness.agents.transcripts.reader import (
    Called,
    Entry,
    Finished,
    Prompt,
    Said,
    Skipped,
    Spent,
    Thought,
    Transcript,
    Working,
)
from polyharness.session.events import Author, Event
from polyharness.session.events.trace import AgentSaid, AgentThought, ToolCalled
from polyharness.session.events.turns import TurnEnded, TurnStarted, Usage

_LATEST_TIME = 2**56


@dataclass
class _Turn:
    id: str
    waiting: TurnStarted | None
    """Held back until the agent responds: a command such as /clear is no turn."""
    time: int
    """Of its latest record."""
    answer: str = ""
    usage: Usage | None = None
    finished: Finished | None = None


class Conversation:
    def __init__(self, transcript: Transcript, person: str, skipped: Counter[str]) -> None:
        self._transcript = transcript
        self._person = Author(person=person)
        self._agent = Author(person=person, agent=transcript.agent)
        self._skipped = skipped
        self._time = 0
        self._prompts = 0
        self._turn: _Turn | None = None

    def take(self, timestamp: object, entries: Iterable[Entry]) -> Iterator[Event]:
        self._time = _microseconds(timestamp) or self._time
        for entry in entries:
            if isinstance(entry, Skipped):
                self._skipped[entry.reason] += 1
            elif isinstance(entry, Prompt):
                yield from self._begin(entry.text)
            elif self._turn is None:
                self._skipped["record before the first prompt"] += 1
            else:
                yield from self._continue(self._turn, entry)

    def end(self, *, live: bool = False) -> Iterator[Event]:
        if (turn := self._turn) is None or (live and not turn.finished):
            return
        if turn.waiting:
            if turn.waiting.prompt.startswith("/"):
                return
            yield turn.waiting
        finished = turn.finished or Finished("cancelled")
        yield TurnEnded(
            repo=None,
            agent=self._transcript.agent,
            status=finished.status,
            answer=turn.answer,
            cause=finished.cause and str(finished.cause),
            usage=turn.usage,
            **self._envelope(turn.id) | {"time": turn.time},
        )

    def _begin(self, prompt: str) -> Iterator[Event]:
        agent = self._transcript.agent
        id = hashlib.sha256(ascii((agent, self._transcript.id, self._prompts)).encode()).hexdigest()[:16]
        envelope = self._envelope(id) | {"author": self._person}
        started = TurnStarted(repo=None, agent=agent, prompt=prompt, **envelope)
        yield from self.end()
        self._prompts += 1
        self._turn = _Turn(id, started, started.time)

    def _continue(self, turn: _Turn, entry: Entry) -> Iterator[Event]:
        if turn.waiting:
            yield turn.waiting
            turn.waiting = None
        envelope = self._envelope(turn.id)
        turn.time = envelope["time"]
        match entry:
            case Said(text) if text.strip():
                yield AgentSaid(text=f"\n\n{text}" if turn.answer else text, **envelope)
                turn.answer = text
            case Thought(text) if text.strip():
                yield AgentThought(text=text, **envelope)
            case Called():
                yield ToolCalled(**tool_fields(entry, self._transcript.folder), **envelope)
                turn.finished = None
            case Working():
                turn.finished = None
            case Finished():
                turn.finished = entry
            case Spent():
                turn.usage = _added(turn.usage or Usage(), entry)

    def _envelope(self, turn: str) -> dict[str, Any]:
        return {"turn": turn, "author": self._agent, "time": self._time or int(self._transcript.modified * 1e6)}


def _added(usage: Usage, spent: Spent) -> Usage:
    return Usage(
        input_tokens=(usage.input_tokens or 0) + spent.input_tokens,
        output_tokens=(usage.output_tokens or 0) + spent.output_tokens,
        usd=usage.usd if spent.usd is None else (usage.usd or 0) + spent.usd,
    )


def _microseconds(timestamp: object) -> int | None:
    with suppress(ValueError, OverflowError):
        if isinstance(timestamp, str):
            timestamp = round(datetime.fromisoformat(timestamp).timestamp() * 1000)
        if isinstance(timestamp, int) and 0 < timestamp * 1000 < _LATEST_TIME:
            return timestamp * 1000
    return None
