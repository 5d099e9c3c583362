"""Work in the supervisor's hands: jobs, the turns that they are made of, and the signal that any has changed."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from polyharness.agents.catalogue import Agent
from polyharness.agents.images import Image
from polyharness.agents.permissions import Policy
from polyharness.session.events import Author, Event
from polyharness.session.events.trace import AgentSaid, PermissionDecided, ToolCalled
from polyharness.session.events.turns import StrayWrite, TurnEnded, Usage
from polyharness.session.local import current_person, new_id
from polyharness.supervisor.protocol import Queued, TurnResult

_LONGEST_ANSWER = 50_000


class ChangeSignal:
    """One signal for everything in the supervisor that waits for something."""

    def __init__(self) -> None:
        self._next = asyncio.Event()

    def announce(self) -> None:
        self._next.set()
        self._next = asyncio.Event()

    async def until(self, condition: Callable[[], object], seconds: float | None = None) -> None:
        """Waiters look in the order in which they came."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not condition():
                    await self._next.wait()


class Ending(NamedTuple):
    status: str
    cause: str | None = None
    failure: str | None = None


@dataclass(eq=False)
class TurnChain:
    """A prompt, and all the turns that follow from it."""

    policy: Policy
    wakes_lead: bool = False
    """The lead is ours to prompt, and is to hear of results that arrive after its turn has ended."""
    id: str = field(default_factory=new_id)
    turns: list["LiveTurn"] = field(default_factory=list)
    granted: set[str] = field(default_factory=set)
    """The grants that were given while it ran. Under `--approve ask` no others count."""


@dataclass(eq=False)
class LiveTurn:
    job: TurnChain
    repo: str | None
    agent: Agent
    prompt: str
    depth: int = 0
    """How many turns led to this one since a person last spoke."""
    reports_to_lead: bool = False
    id: str = field(default_factory=new_id)
    asked_at: float = field(default_factory=time.monotonic)
    state: str = "queued"
    cause: str | None = None
    stop: Ending | None = None
    """Set to end it early."""
    usage: Usage | None = None
    ended: TurnEnded | None = None
    images: list[Image] = field(default_factory=list)
    since: float | None = None
    doing: str = ""
    unheard: list[Queued] = field(default_factory=list)
    """Messages that steered it, and that the model may not have had yet. An agent drops those when it is cancelled."""
    is_interrupted: bool = False
    _answer: str = ""
    _answer_is_whole: bool = False
    _calls: set[str] = field(default_factory=set)
    _refused: list[str] = field(default_factory=list)
    _stray_writes: list[str] = field(default_factory=list)

    @property
    def author(self) -> Author:
        return Author(person=current_person(), agent=self.agent.name, repo=self.repo)

    @property
    def answer(self) -> str:
        """The agent's last message. What it said before using a tool was commentary."""
        return self._answer.strip()

    def note(self, event: Event) -> None:
        """Results are built from logged events, so they are redacted too."""
        match event:
            case AgentSaid() if self._answer_is_whole and not event.text.strip():
                pass
            case AgentSaid():
                before = "" if self._answer_is_whole else self._answer
                self._answer, self._answer_is_whole = (before + event.text)[-_LONGEST_ANSWER:], False
            case ToolCalled() if event.call not in self._calls:
                self._calls.add(event.call)
                self._answer_is_whole = True
            case PermissionDecided(allowed=False):
                self._refused.append(f"{event.title}: {event.reason}")
            case StrayWrite():
                self._stray_writes += event.paths
            case TurnEnded():
                self.ended = event

    def result(self) -> TurnResult:
        ended = self.ended
        status, cause, failure = (ended.status, ended.cause, ended.failure) if ended else Ending("pending", self.cause)
        return TurnResult(
            turn=self.id,
            repo=self.repo,
            agent=self.agent.name,
            status=status,
            answer=self.answer,
            cause=cause,
            failure=failure,
            usage=self.usage,
            refused=self._refused,
            stray_writes=self._stray_writes,
        )
