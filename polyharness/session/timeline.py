"""A session's history as people read it: state and trace together, with streamed pieces joined."""

import heapq
from collections.abc import Iterable, Iterator

from polyharness.session.events import Event
from polyharness.session.events.trace import AgentSaid, AgentThought, ToolCalled
from polyharness.session.events.turns import TurnEnded
from polyharness.session.log import Log

_LONGEST_JOIN = 20_000
_FINISHED = ("completed", "failed")


def all_events(log: Log, *, trace: bool = True) -> Iterator[Event]:
    return heapq.merge(log.events(), log.trace() if trace else (), key=lambda event: event.order)


def repo_of(event: Event) -> str | None:
    """The repo that an event is about, or else its author's."""
    repo = getattr(event, "repo", None)
    return repo if isinstance(repo, str) else event.author.repo


def joined(events: Iterable[Event]) -> Iterator[Event]:
    """Each run of an agent's text as one event, and each tool call once, in its last state."""
    speech: dict[str, AgentSaid | AgentThought] = {}
    calls: dict[tuple[str, str], ToolCalled] = {}
    for event in events:
        turn = str(getattr(event, "turn", ""))
        so_far = speech.pop(turn, None)
        if isinstance(event, AgentSaid | AgentThought) and so_far and _continues(so_far, event):
            speech[turn] = so_far.model_copy(update={"text": so_far.text + event.text})
            continue
        if so_far:
            yield so_far
        match event:
            case AgentSaid() | AgentThought():
                speech[turn] = event
            case ToolCalled() if event.status not in _FINISHED:
                calls[turn, event.call] = event
            case ToolCalled():
                calls.pop((turn, event.call), None)
                yield event
            case TurnEnded():
                yield from [calls.pop(key) for key in list(calls) if key[0] == turn]
                yield event
            case _:
                yield event
    yield from calls.values()
    yield from speech.values()


def _continues(so_far: AgentSaid | AgentThought, piece: AgentSaid | AgentThought) -> bool:
    return so_far.kind == piece.kind and len(so_far.text) < _LONGEST_JOIN
