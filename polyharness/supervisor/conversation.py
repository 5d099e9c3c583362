"""The latest part of the conversation with one agent, kept up to date."""

import heapq
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile

from polyharness.base.errors import PolyError
from polyharness.base.text import listed, plural
from polyharness.session.events import Event
from polyharness.session.events.rewind import Rewound
from polyharness.session.events.trace import (
    AgentSaid,
    AgentThought,
    PermissionDecided,
    TodosSet,
    ToolCalled,
    TraceEvent,
)
from polyharness.session.events.turns import (
    MessageSent,
    QuestionAnswered,
    QuestionAsked,
    StrayWrite,
    TurnEnded,
    TurnStarted,
)
from polyharness.session.events.verification import Verified
from polyharness.session.local import LocalSession
from polyharness.session.state import Session, Turn
from polyharness.session.tail import Tail

Speech = AgentSaid | AgentThought
VERDICT = "verdict"
"""The kind of tool of an entry that stands for a finished call of `verify`."""

_PASSAGE_CHARACTERS = 500
_LONGEST_PASSAGE = 4000
_HAS_EDITS = '"edits":[{'
_HANDING_OUT = ("poly/delegate", "poly/wait")
_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})(.*)")


class ConversationTail:
    """An entry is an event: a turn's start or end, a tool call in its last state, or a passage of speech.

    The lead's also has what each repo agent was given, its edits and its answer, and every verdict.

    An entry that changes is replaced, so a reader can tell by identity what it has already drawn.
    """

    def __init__(self, local: LocalSession, session: Session, repo: str | None, *, size: int, turn: str | None = None):
        """About `size` entries of the agent of `repo`, or of the lead. With `turn`, of that turn alone."""
        self.repo, self.size, self._only = repo, size, turn
        log = local.log
        self._tail = Tail(lambda: [log.trace_stream(writer) for writer in log.writers()])
        turns = list(self._turns(session))
        recent = turns[-(size // 2) :]
        self._sees_all = repo is None and turn is None
        self._edits: dict[tuple[str, str], ToolCalled] = {}
        """Those of the repo agents."""
        self._finished: dict[tuple[str, str], int] = {}
        """When each call of `verify` ended."""
        holding = [*recent, *([_HAS_EDITS] if self._sees_all else [])]
        earlier = heapq.merge(*self._tail.earlier(holding), key=lambda event: event.order, reverse=True)
        since = session.turns[recent[0]].started.time if len(recent) < len(turns) else 0
        trace, is_cut = _latest(self._own(takewhile(lambda event: event.time >= since, earlier), recent), size)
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
        if sum(map(self._keep_edit, fresh)) or mine or session is not self._session:
            self._session = session
            self._take(mine)
            self._trim(self.size if trim else 20 * self.size)
            self.entries = self._entries()

    def _own(self, events: Iterable[Event], turns: Sequence[str]) -> Iterator[Event]:
        for event in events:
            if getattr(event, "turn", None) in turns:
                yield event
            elif len(self._edits) < self.size:
                self._keep_edit(event)

    def _keep_edit(self, event: Event) -> bool:
        if not (self._sees_all and event.author.repo and isinstance(event, ToolCalled)):
            return False
        if is_edit := bool(event.edits) and event.status == "completed":
            self._edits.setdefault((event.turn, event.call), event)
        return is_edit

    def _turns(self, session: Session) -> dict[str, Turn]:
        turns = session.turns.items()
        return {id: turn for id, turn in turns if turn.started.repo == self.repo and self._only in (None, id)}

    def _take(self, events: Iterable[TraceEvent]) -> None:
        for event in events:
            entries = self._inside.setdefault(event.turn, [])
            last = entries[-1] if entries else None
            if isinstance(event, ToolCalled) and event.mcp_tool == "poly/verify" and event.status == "completed":
                self._finished[event.turn, event.call] = event.time
            if isinstance(event, Speech):
                text = event.text
                if isinstance(last, Speech) and last.kind == event.kind and not self._was_steered(last, event):
                    text, event = last.text + text, last
                    entries.pop()
                entries += [event.model_copy(update={"text": passage}) for passage in passages(text)]
            elif isinstance(event, ToolCalled) and (place := _place_of(event, entries)) is not None:
                entries[place] = event.model_copy(update={"time": entries[place].time})
            elif isinstance(event, TodosSet):
                entries[:] = [
                    *(entry for entry in entries if not isinstance(entry, TodosSet)),
                    *([event] if event.todos else []),
                ]
            elif not (isinstance(event, PermissionDecided) and event.allowed):
                entries.append(event)

    def _was_steered(self, before: Speech, after: Speech) -> bool:
        """The agent's next paragraph after the person's message starts a new passage, below that message."""
        if "\n\n" not in before.text[-2:] + after.text[:2] or before.text.count("```") % 2:
            return False
        later = takewhile(lambda event: event.time > before.time, reversed(self._session.events))
        said = (one for one in later if one.time < after.time)
        return any(
            isinstance(one, QuestionAnswered) or (isinstance(one, MessageSent) and one.to == self.repo) for one in said
        )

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
        turns = [turn for id, turn in self._turns(self._session).items() if id not in self._dropped]
        own = [
            self._judged(entry) for turn in turns for entry in _of_turn(turn, self._inside) if _says_something(entry)
        ]
        since = next((entry.time for entry in own), 0) if self.has_earlier or self._only else 0
        until = turns[0].ended.time if self._only and turns and turns[0].ended else float("inf")
        events = heapq.merge(self._asides(), sorted(self._edits.values(), key=_time), key=_time)
        asides = [event for event in events if since < event.time < until]
        if len(asides) > self.size:
            asides, self.has_earlier = asides[-self.size :], True
        self._edits = {key: edit for key, edit in self._edits.items() if asides and edit.time >= asides[0].time}
        return list(heapq.merge(own, asides, key=_time))

    def _asides(self) -> Iterator[Event]:
        """What belongs in this conversation, though it is not in the agent's own trace."""
        asked = set()
        for event in self._session.events:
            match event:
                case QuestionAsked() | StrayWrite():
                    is_here = self._sees_all or event.author.repo == self.repo
                    asked.update([event.question] if is_here and isinstance(event, QuestionAsked) else [])
                case QuestionAnswered():
                    is_here = event.question in asked
                case MessageSent():  # One from an agent to a repo is that repo's next turn.
                    is_here = event.to == self.repo or self._sees_all
                    is_here = is_here and (event.author.agent is None or event.to is None)
                case Rewound():
                    is_here = True
                case Verified():
                    is_here = self._sees_all or event.repo == self.repo
                case TurnStarted() | TurnEnded():
                    is_here = self._sees_all and event.repo is not None
                case _:
                    continue
            if is_here:
                yield event

    def _judged(self, entry: Event) -> Event:
        """A call of `verify` that found a failure has failed, though the tool itself worked."""
        if not (isinstance(entry, ToolCalled) and (ended := self._finished.get((entry.turn, entry.call)))):
            return entry
        # A verdict that still holds is not logged again.
        repos, asked_for = set(self._session.repos), re.search(r"\brepo: (.+)", entry.input or "")
        with suppress(PolyError):
            repos = {self._session.repo(asked_for[1]).name} if asked_for else repos
        verdicts = {
            one.repo: one.verdict for one in self._session.every(Verified) if one.time <= ended and one.repo in repos
        }
        if not verdicts:
            return entry
        failing = [repo for repo, verdict in verdicts.items() if verdict != "pass"]
        outcome = f"{listed(failing)} did not pass" if failing else f"{plural(len(verdicts), 'repo')} passed"
        status = "failed" if failing else "completed"
        return entry.model_copy(
            update={"status": status, "title": f"verify: {outcome}", "mcp_tool": None, "tool": VERDICT}
        )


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


def _time(event: Event) -> int:
    return event.time


def _says_something(entry: Event) -> bool:
    """The repo agents' own turns stand for the calls that handed them out and waited for them."""
    return not (isinstance(entry, ToolCalled) and entry.mcp_tool in _HANDING_OUT and entry.status != "failed")


def _of_turn(turn: Turn, inside: Mapping[str, list[Event]]) -> Iterator[Event]:
    started, ended = turn.started, turn.ended
    trace = inside.get(started.turn, [])
    yield started
    yield from trace
    if ended and ended.answer and not trace:  # A session can be shared without its traces.
        yield AgentSaid(turn=ended.turn, text=ended.answer, author=ended.author, time=ended.time)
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
