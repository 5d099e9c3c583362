"""What the supervisor and its clients say to each other: JSON Lines on a Unix socket, one call per connection.

The supervisor greets with its VERSION, reads a call, and answers with a result or an error. After `watch` it sends
updates until the client leaves. This is private, and can change with VERSION in any release.
"""

import json
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

from pydantic import TypeAdapter

from polyharness.agents.menus import Choice
from polyharness.agents.permissions import Approve
from polyharness.base.text import shorten
from polyharness.session.events import Event, parse_event
from polyharness.session.events.turns import Usage

VERSION = 2
LEAD = "lead"
PERSON = "person"
ALLOW, ALLOW_FOR_SESSION, REJECT = "allow", "session", "reject"
"""The answers to a request. `reject: WHY` gives the agent a reason."""
INTERRUPTION, REJECTION = "The person interrupted it.", "the person rejected it"

_LONGEST_RESULT = 2000


@dataclass(frozen=True)
class OutsideCaller:
    """An agent in its own UI, of which the supervisor knows nothing else."""

    agent: str | None = None
    approve: Approve | None = None


@dataclass(frozen=True)
class TurnResult:
    turn: str
    repo: str | None
    agent: str
    status: str
    """`done`, `failed`, `cancelled` or `paused`; for a turn that has not ended, `pending`."""
    answer: str = ""
    cause: str | None = None
    failure: str | None = None
    usage: Usage | None = None
    refused: list[str] = field(default_factory=list)
    stray_writes: list[str] = field(default_factory=list)

    def describe(self) -> str:
        answer = self.answer
        if len(answer) > _LONGEST_RESULT:
            answer = f"{answer[:_LONGEST_RESULT]}… (read_trace has the rest of turn {self.turn})"
        lines = [
            f"{self.repo or LEAD} ({self.status}): {self.cause or ''}".rstrip(),
            answer,
            *(shorten(f"Refused {refusal}", 200) for refusal in self.refused[:5]),
            shorten(f"Changed outside its repo: {', '.join(self.stray_writes)}", 400) if self.stray_writes else "",
        ]
        return "\n".join(filter(None, lines))


@dataclass(frozen=True)
class Request:
    """Something that only the person can answer."""

    id: str
    kind: Literal["permission", "confirmation", "question"]
    repo: str | None
    agent: str
    title: str
    detail: str = ""
    """The command or the diff."""
    job: str | None = None
    covers: str = ""
    """What allowing it for the session would allow. Empty if it can be allowed only once."""
    is_plan: bool = False
    """The agent asks to leave its plan mode, and `detail` is its plan in Markdown."""
    choices: list[Choice] = field(default_factory=list)
    takes_several: bool = False
    """Of a question's choices."""
    holds_turn: bool = True
    """Its agent does nothing until it is answered."""


@dataclass(frozen=True)
class AgentStatus:
    repo: str | None
    agent: str
    model: str | None
    state: str
    """`queued`, `starting`, `working`, `waiting`, `asking`, `stalled`, `idle`, `paused`, or a turn's failure."""
    cause: str | None = None

    @property
    def is_at_work(self) -> bool:
        return self.state in ("queued", "starting", "working", "waiting", "asking", "stalled")


@dataclass(frozen=True)
class Vitals:
    """What an agent is running on, and what it is doing."""

    repo: str | None
    model: str | None = None
    mode: str | None = None
    """Any but the one that poly starts it in."""
    context: tuple[int, int] | None = None
    """Tokens in use, and tokens that fit."""
    since: float | None = None
    """When its turn began, by the wall clock."""
    doing: str = ""
    usage: Usage | None = None


@dataclass(frozen=True)
class Queued:
    """A message that waits for its agent. It is not in the log, so it can still be taken back."""

    id: str
    repo: str | None
    text: str


@dataclass(frozen=True)
class Status:
    agents: list[AgentStatus]
    requests: list[Request]
    jobs: list[str] = field(default_factory=list)
    """A job is a prompt with all the turns that follow from it. These are under way."""
    vitals: list[Vitals] = field(default_factory=list)
    queued: list[Queued] = field(default_factory=list)


@dataclass(frozen=True)
class Finished:
    job: str
    turns: list[TurnResult]


@dataclass(frozen=True)
class Notice:
    text: str


@dataclass(frozen=True)
class Message:
    sender: str
    text: str


@dataclass(frozen=True)
class Report:
    """What the lead has not yet heard."""

    state: Literal["done", "needs_answer", "pending"]
    results: list[TurnResult]
    messages: list[Message]
    requests: list[Request]
    working: list[str]

    def describe(self) -> str:
        heading = {
            "done": "done: no delegated work is left.",
            "needs_answer": "needs_answer: deal with what follows, then wait again.",
            "pending": "pending: wait again.",
        }[self.state]
        parts = [
            heading + (f" Still working: {', '.join(self.working)}." if self.working else ""),
            *(result.describe() for result in self.results),
            *(f"Message from {message.sender}: {message.text}" for message in self.messages),
            *(
                f"{request.repo or LEAD} waits for the person, who can answer in `poly attach`: "
                + shorten(request.title, 300)
                for request in self.requests
            ),
        ]
        return "\n\n".join(parts)


Update = Event | Status | Finished | Notice
"""Events arrive only once they are redacted and on disk."""

_UPDATES: dict[bytes, type] = {kind.__name__.encode(): kind for kind in (Status, Finished, Notice)}
adapter = cache(TypeAdapter[Any])


def rejection(reason: str) -> str:
    return f"{REJECT}: {reason.strip()}" if reason.strip() else REJECT


def encode_update(update: Update) -> bytes:
    if isinstance(update, Event):
        return b"Event %s\n" % update.model_dump_json().encode()
    return b"%s %s\n" % (type(update).__name__.encode(), encode(update))


def decode_update(line: bytes) -> Update:
    name, _, body = line.partition(b" ")
    update: Update = parse_event(body) if name == b"Event" else decode(_UPDATES[name], json.loads(body))
    return update


def encode(value: object) -> bytes:
    """Through `json`, which unlike pydantic can write the lone surrogates of a name that is not UTF-8."""
    return json.dumps(adapter(object).dump_python(value)).encode()


def decode(kind: Any, value: object) -> Any:
    return adapter(kind).validate_python(value)
