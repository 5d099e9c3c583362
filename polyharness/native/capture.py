"""Copying a conversation from the agent's own files into the session's log, while it goes on."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby, islice, takewhile
from operator import attrgetter

from polyharness.agents.transcripts.reader import Transcript
from polyharness.agents.transcripts.registry import find_transcripts, read_transcript
from polyharness.base.files import locked
from polyharness.session.events import Event
from polyharness.session.events.trace import ToolCalled
from polyharness.session.events.turns import TurnEnded, TurnStarted
from polyharness.session.local import LocalSession, current_person
from polyharness.session.state import Session, Turn

_BATCH = 100


@dataclass(frozen=True)
class WantedConversation:
    """Which of an agent's conversations belong to the session."""

    agent: str
    since: float
    marker: str | None = None
    """Text in a tool's answer that only this conversation has. With none, all conversations in the workspace."""
    earlier_turns: bool = False
    """Whether what was said before the marker belongs too."""


class Capture:
    def __init__(
        self, local: LocalSession, wanted: WantedConversation, before_earlier_turns: Callable[[], None]
    ) -> None:
        """`before_earlier_turns` is called before the log gets what was said with no thought of this session."""
        self._local = local
        self._wanted = wanted
        self._before_earlier_turns = before_earlier_turns
        self._stamps: dict[str, str] = {}
        self._starts: dict[str, int] = {}

    def catch_up(self, *, final: bool = False) -> bool:
        """Record what is new. Returns whether a turn has ended."""
        ended = False
        for transcript in find_transcripts(self._wanted.agent, Counter(), since=self._wanted.since):
            if final or self._stamps.get(transcript.id) != transcript.stamp:
                if (start := self._start_of(transcript)) is not None:
                    ended |= self._record(transcript, start, live=not final)
                self._stamps[transcript.id] = transcript.stamp
        return ended

    def _start_of(self, transcript: Transcript) -> int | None:
        """The time of its first turn that belongs to the session, if any does."""
        if self._wanted.marker is None:
            here = transcript.folder and transcript.folder.resolve() == self._local.require_workspace().resolve()
            return int(self._wanted.since * 1e6) if here else None
        if transcript.id not in self._starts and (turns := self._turns_up_to_marker(transcript)):
            *earlier, marked = turns
            logged = self._local.state().turns
            if self._wanted.earlier_turns and any(started.turn not in logged for started in earlier):
                self._before_earlier_turns()
            self._starts[transcript.id] = 0 if self._wanted.earlier_turns else marked.time
        return self._starts.get(transcript.id)

    def _turns_up_to_marker(self, transcript: Transcript) -> list[TurnStarted]:
        turns = []
        for event in _events(transcript, live=True):
            if isinstance(event, TurnStarted):
                turns.append(event)
            elif isinstance(event, ToolCalled) and self._wanted.marker and self._wanted.marker in (event.output or ""):
                return turns
        return []

    def _record(self, transcript: Transcript, start: int, *, live: bool) -> bool:
        # The log itself says how far the capture has come, so a second capture or a crash repeats nothing.
        ended = False
        with locked(self._local.folder / "capture.lock"):
            session = self._local.state()
            turns = groupby(_events(transcript, live=live), key=attrgetter("turn"))
            new = (event for _, turn in turns for event in self._unrecorded(session, turn, start))
            while batch := list(islice(new, _BATCH)):
                self._local.record(*batch)
                ended |= any(isinstance(event, TurnEnded) for event in batch)
        return ended

    def _unrecorded(self, session: Session, turn: Iterator[Event], start: int) -> Iterator[Event]:
        started = next(turn)
        assert isinstance(started, TurnStarted)
        logged = session.turns.get(started.turn)
        latest = next((one for one in reversed(session.turns.values()) if not one.started.supervised), None)
        if logged is None and started.time >= start and not _was_supervised(session, started):
            yield started
            yield from turn
        elif logged and (logged is latest or not logged.ended):  # An agent can go on after it seemed to end.
            yield from self._rest_of(logged, turn)

    def _rest_of(self, logged: Turn, events: Iterator[Event]) -> Iterator[Event]:
        recent = takewhile(lambda event: event.time > logged.started.time, self._local.log.trace_backwards())
        recorded = sum(getattr(event, "turn", None) == logged.started.turn for event in recent)
        has_grown = False
        for number, event in enumerate(events):
            is_new = (has_grown or not logged.ended) if isinstance(event, TurnEnded) else number >= recorded
            if is_new:
                has_grown = True
                yield event


def _events(transcript: Transcript, *, live: bool) -> Iterator[Event]:
    return read_transcript(transcript, Counter(), person=current_person(), live=live)


def _was_supervised(session: Session, started: TurnStarted) -> bool:
    """A lead that poly drives writes its own files in the workspace too, and its turns are already in the log."""
    return any(
        turn.started.at <= started.at <= (turn.ended or started).at
        for turn in session.turns.values()
        if turn.started.supervised and turn.started.repo is None and turn.started.prompt[:40] in started.prompt
    )
