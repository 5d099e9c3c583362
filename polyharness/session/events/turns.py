"""The two ends of each agent turn, and what passes between agents. What lies inside a turn is the trace."""

from typing import Literal

from pydantic import Field

from polyharness.session.events.base import Event, Id, Record, Text


class TurnStarted(Event):
    """Its author is whoever asked: a person, or the agent that delegated."""

    kind: Literal["turn_started"] = "turn_started"
    turn: Id
    repo: str | None
    """None for the lead."""
    agent: str
    prompt: Text
    model: str | None = None
    supervised: bool = False
    """A supervisor runs it, so it is over once its writer's supervisor is gone."""

    def describe(self) -> str:
        return f"asked {self.agent} {f'in {self.repo}' if self.repo else '(lead)'}: {self.prompt}"


class Usage(Record):
    """One turn's cost, as the agent reported it. None means unknown."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    usd: float | None = None


def dollars(amount: float) -> str:
    return f"${amount:,.{4 if 0 < amount < 0.01 else 2}f}"


class TurnEnded(Event):
    kind: Literal["turn_ended"] = "turn_ended"
    turn: Id
    repo: str | None
    agent: str
    status: str
    """`done`, `failed`, `cancelled` or `paused`. A reader treats any other value as not done."""
    answer: Text = ""
    cause: Text | None = None
    failure: str | None = None
    """For a failed turn: `crashed`, `hung`, `usage_limit`, `needs_login`, `interrupted` or `error`."""
    usage: Usage | None = None

    def describe(self) -> str:
        return f"{self.status}: {self.cause or self.answer}".removesuffix(": ")


class AgentSwitched(Event):
    """For the record only. Which agent runs is each machine's own choice."""

    kind: Literal["agent_switched"] = "agent_switched"
    repo: str | None
    """None for the lead or the whole session."""
    agent: str
    model: str | None = None

    def describe(self) -> str:
        return f"switched {self.repo or 'the session'} to {self.agent}{f' ({self.model})' if self.model else ''}"


class MessageSent(Event):
    kind: Literal["message_sent"] = "message_sent"
    to: str | None
    """A repo, or None for the lead."""
    text: Text

    def describe(self) -> str:
        return f"told {self.to or 'the lead'}: {self.text}"


class QuestionAsked(Event):
    kind: Literal["question_asked"] = "question_asked"
    question: Id
    text: Text

    def describe(self) -> str:
        return f"asked the person: {self.text}"


class QuestionAnswered(Event):
    kind: Literal["question_answered"] = "question_answered"
    question: Id
    text: Text

    def describe(self) -> str:
        return f"answered: {self.text}"


class StrayWrite(Event):
    """Files changed where the agent may not write, without a request that could have been refused."""

    kind: Literal["stray_write"] = "stray_write"
    turn: Id
    paths: list[Text]
    """Relative to the workspace, if they are inside it."""

    def describe(self) -> str:
        return f"changed during its turn, where it may not write: {', '.join(self.paths)}"


class BudgetSet(Event):
    """The limit for the whole session. With neither field there is none."""

    kind: Literal["budget_set"] = "budget_set"
    usd: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    tokens: int | None = Field(default=None, gt=0)

    @property
    def limit(self) -> str | None:
        return dollars(self.usd) if self.usd else f"{self.tokens:,} tokens" if self.tokens else None

    def describe(self) -> str:
        return f"set the budget to {self.limit}" if self.limit else "lifted the budget"
