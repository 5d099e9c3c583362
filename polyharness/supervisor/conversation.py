"""The latest part of the conversation with one agent, kept up to date."""

import heapq
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from polyharness.session.events import Event
from polyharness.session.events.trace import AgentSaid, AgentThought, PermissionDecided, ToolCalled, TraceEvent
from polyharness.session.events.turns import QuestionAsked, StrayWrite
from polyharness.session.local import LocalSession
from polyharness.session.state import Session, Turn
from polyharness.session.tail import Tail

Speech = AgentSaid | AgentThought

_PASSAGE_CHARACTERS = 500
_LONGEST_PASSAGE = 4000
_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})(.*)")


class ConversationTail:
    """An entry is an event: a turn's start or end, a tool call in its last state, or a passage of speech.

    An entry that changes is replaced, so a reader can tell by identity what it has already drawn.
    """

    def __init__(self, local: LocalSession, session: Session, repo: str | None, *, size: int, turn: str | None = None):
        """About `size` entries of the agent of `repo`, or of the lead. With `turn`, of that turn alone."""
        self.repo, self.size, self._only = repo, size, turn
        log = local.log
        self._tail = Tail(lambda: [log.trace_stream(writer) for writer in log.writers()])
        turns = list(self._turns(session))
        recent = turns[-(size // 2) :]
        earlier = heapq.merge(*self._tail.earlier(recent), key=lambda event: event.order, reverse=True)
        trace, is_cut = _latest((event for event in earlier if getattr(event, "turn", None) in recent), size)
        if is_cut:
            recent = recent[min(recent.index(event.turn) for event in trace) :]
        self.has_earlier = is_cut or len(recent) < len(turns)
        self._dropped = set(turns) - set(recent)
        self._inside: dict[str, list[Event]] = {}
        self._session = session
        self._take(trace)
        self.entries = self._entries()

    def catch_up(self, session: Session, *, trim: bool) -> None:
        """With `trim`, the oldest entries make way, so that memory stays flat however long an agent talks."""
        fresh = [event for event in self._tail.read() if isinstance(event, TraceEvent)]
        # A turn that the session does not have yet has only just begun.
        turns = self._turns(session)
        mine = [e for e in fresh if e.turn in turns or (e.turn not in session.turns and e.author.repo == self.repo)]
        if mine or session is not self._session:
            self._session = session
            self._take(mine)
            self._trim(self.size if trim else 20 * self.size)
            self.entries = self._entries()

    def _turns(self, session: Session) -> dict[str, Turn]:
        turns = session.turns.items()
        return {id: turn for id, turn in turns if turn.started.repo == self.repo and self._only in (None, id)}

    def _take(self, events: Iterable[TraceEvent]) -> None:
        for event in events:
            entries = self._inside.setdefault(event.turn, [])
            last = entries[-1] if entries else None
            if isinstance(event, Speech):
                text = event.text
                if isinstance(last, Speech) and last.kind == event.kind:
                    text, event = last.text + text, last
                    entries.pop()
                entries += [event.model_copy(update={"text": passage}) for passage in passages(text)]
            elif isinstance(event, ToolCalled) and (place := _place_of(event, entries)) is not None:
                entries[place] = event.model_copy(update={"time": entries[place].time})
            elif not (isinstance(event, PermissionDecided) and event.allowed):
                entries.append(event)

    def _trim(self, size: int) -> None:
        turns = {id: turn for id, turn in self._turns(self._session).items() if id not in self._dropped}
        excess = sum(len(self._inside.get(id, ())) + 2 for id in turns) - size
        for id, turn in turns.items():
            inside = self._inside.get(id, [])
            if excess <= 0:
                return
            self.has_earlier = True
            if excess < len(inside) + 2 or not turn.ended:
                del inside[: min(excess, len(inside) - 1)]
                return
            excess -= len(self._inside.pop(id, ())) + 2
            self._dropped.add(id)

    def _entries(self) -> list[Event]:
        asides = [event for event in self._session.events if isinstance(event, QuestionAsked | StrayWrite)]
        asides = [event for event in asides if event.author.repo == self.repo]
        turns = (turn for id, turn in self._turns(self._session).items() if id not in self._dropped)
        return [entry for turn in turns for entry in _of_turn(turn, self._inside, asides)]


def passages(text: str) -> Iterator[str]:
    """Markdown cut into pieces that each render alone, so that only the last is drawn again as the text grows."""
    piece, fence, opening = "", "", ""
    for line in re.findall(f"[^\n]{{1,{_LONGEST_PASSAGE}}}\n?|\n", text):
        starts_paragraph = not fence and piece.endswith("\n\n") and not line[0].isspace()
        if len(piece) >= (_PASSAGE_CHARACTERS if starts_paragraph else _LONGEST_PASSAGE):
            yield piece + fence
            piece = opening if fence else ""
        piece += line
        if found := _FENCE.match(line):
            if not fence:
                fence, opening = found[1], line
            elif found[1].startswith(fence) and not found[2].strip():
                fence = ""
    yield piece


def _of_turn(turn: Turn, inside: Mapping[str, list[Event]], asides: Sequence[Event]) -> Iterator[Event]:
    started, ended = turn.started, turn.ended
    during = [event for event in asides if started.time < event.time and not (ended and ended.time < event.time)]
    trace = inside.get(started.turn, [])
    yield started
    yield from heapq.merge(trace, during, key=lambda event: event.time)
    if ended and ended.answer and not trace:  # A session can be shared without its traces.
        yield AgentSaid(turn=ended.turn, text=ended.answer, author=ended.author)
    if ended:
        yield ended


def _place_of(call: ToolCalled, entries: list[Event]) -> int | None:
    same = (isinstance(entry, ToolCalled) and entry.call == call.call for entry in entries)
    return next((place for place, is_same in enumerate(same) if is_same), None)


def _latest(newest_first: Iterable[Event], size: int) -> tuple[list[TraceEvent], bool]:
    """Enough events for `size` entries, oldest first, and whether there are more. Speech is seldom cut short."""
    events: list[TraceEvent] = []
    weight = 0.0
    for event in newest_first:
        if isinstance(event, TraceEvent):
            is_speech = isinstance(event, Speech)
            if weight >= (2 * size if is_speech else size):
                return events[::-1], True
            weight += max(len(event.describe()) / _PASSAGE_CHARACTERS, 0.02) if is_speech else 0.5
            events.append(event)
    return events[::-1], False
