"""The two ends of each agent turn. They are part of the session's state; what lies between is the trace."""

from typing import Literal

from polyharness.session.events.base import Event, Id, Record, Text


class TurnStarted(Event):
    """Its author is whoever asked: a person, or the agent that delegated."""

    kind: Literal["turn_started"] = "turn_started"
    turn: Id
    repo: str | None
    """None for the lead."""
    agent: str
    prompt: Text

    def describe(self) -> str:
        return f"asked {self.agent} {f'in {self.repo}' if self.repo else '(lead)'}: {self.prompt}"


class Usage(Record):
    """One turn's cost, as the agent reported it. None means unknown."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    usd: float | None = None


class TurnEnded(Event):
    kind: Literal["turn_ended"] = "turn_ended"
    turn: Id
    repo: str | None
    agent: str
    status: str
    """`done`, `failed` or `cancelled`. A reader treats any other value as not done."""
    answer: Text = ""
    cause: Text | None = None
    usage: Usage | None = None

    def describe(self) -> str:
        return f"{self.status}: {self.cause or self.answer}".removesuffix(": ")
