"""What a session has cost, as far as its agents reported it."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self, TypeVar

from polyharness.base.errors import UsageError
from polyharness.session.events.review import OpinionGiven
from polyharness.session.events.turns import BudgetSet, Usage, dollars
from polyharness.session.state import Session

Key = TypeVar("Key")
Number = TypeVar("Number", int, float)

FREE = Usage(input_tokens=0, output_tokens=0)
"""Of a turn that called no model, as `/context` does not."""

_BUDGET = re.compile(r"\$?(?P<usd>\d{1,9}(\.\d*)?|\.\d+)|(?P<count>\d{1,12}(\.\d+)?)(?P<scale>[km]?)[ -]?tokens")
_SCALES = {"": 1, "k": 1_000, "m": 1_000_000}


@dataclass(frozen=True)
class Spending:
    """Each sum is None if no turn reported it, and a lower bound if only some did."""

    turns: int
    input_tokens: int | None
    output_tokens: int | None
    usd: float | None
    turns_without_tokens: int
    turns_without_usd: int

    @classmethod
    def of(cls, reports: Iterable[Usage | None]) -> Self:
        usages = [usage or Usage() for usage in reports]
        usd = _sum(usage.usd for usage in usages)
        return cls(
            turns=len(usages),
            input_tokens=_sum(usage.input_tokens for usage in usages),
            output_tokens=_sum(usage.output_tokens for usage in usages),
            usd=None if usd is None else round(usd, 6),
            turns_without_tokens=sum(usage.input_tokens is None and usage.output_tokens is None for usage in usages),
            turns_without_usd=sum(usage.usd is None and usage != FREE for usage in usages),
        )

    @property
    def tokens(self) -> int | None:
        return _sum((self.input_tokens, self.output_tokens))

    def describe_tokens(self) -> str:
        return _figure(None if self.tokens is None else f"{self.tokens:,}", self.turns_without_tokens)

    def describe_usd(self) -> str:
        return _figure(None if self.usd is None else dollars(self.usd), self.turns_without_usd)

    def describe(self) -> str:
        if self.usd is None:
            return "unknown" if self.tokens is None else f"{self.describe_tokens()} tokens, cost unknown"
        return self.describe_usd() + ("" if self.tokens is None else f", {self.describe_tokens()} tokens")


@dataclass(frozen=True)
class AgentCost:
    agent: str
    spent: Spending


@dataclass(frozen=True)
class RepoCost:
    repo: str | None
    """None for the lead."""
    spent: Spending


@dataclass(frozen=True)
class Budget:
    usd: float | None
    tokens: int | None


@dataclass(frozen=True)
class SessionCost:
    total: Spending
    agents: list[AgentCost]
    repos: list[RepoCost]
    budget: Budget | None


@dataclass(frozen=True)
class Expense:
    agent: str
    repo: str | None
    usage: Usage | None


def expenses(session: Session) -> dict[str, Expense]:
    """Each turn that has ended, by its id, and each second opinion, which counts with the lead."""
    ended = {id: turn.ended for id, turn in session.turns.items() if turn.ended}
    return {id: Expense(one.agent, one.repo, one.usage) for id, one in ended.items()} | {
        f"{one.writer}:{one.seq}": Expense(one.author.agent or "", None, one.usage)
        for one in session.every(OpinionGiven)
    }


def session_cost(session: Session) -> SessionCost:
    ended = expenses(session).values()
    budget = session.latest(BudgetSet)
    return SessionCost(
        total=Spending.of(turn.usage for turn in ended),
        agents=[AgentCost(*pair) for pair in _by(ended, lambda turn: turn.agent).items()],
        repos=[RepoCost(*pair) for pair in _by(ended, lambda turn: turn.repo).items()],
        budget=Budget(budget.usd, budget.tokens) if budget and budget.limit else None,
    )


def budget_reached(budget: BudgetSet | None, spent: Spending) -> str | None:
    """Why the session is paused, if it is."""
    if budget and budget.usd and (spent.usd or 0) >= budget.usd:
        return f"The session has spent {spent.describe_usd()} of its budget of {budget.limit}."
    if budget and budget.tokens and (spent.tokens or 0) >= budget.tokens:
        return f"The session has used {spent.describe_tokens()} of its budget of {budget.limit}."
    return None


def is_counted(budget: BudgetSet, usage: Usage | None) -> bool:
    spent = Spending.of([usage])
    return not (budget.usd and spent.turns_without_usd) and not (budget.tokens and spent.tokens is None)


def parse_budget(text: str) -> BudgetSet:
    """Dollars as in `5` or `$2.50`, tokens as in `800k-tokens`, or `none`."""
    words = text.strip().lower()
    if words == "none":
        return BudgetSet()
    if found := _BUDGET.fullmatch(words):
        if usd := float(found["usd"] or 0):
            return BudgetSet(usd=usd)
        if tokens := int(float(found["count"] or 0) * _SCALES[found["scale"] or ""]):
            return BudgetSet(tokens=tokens)
    raise UsageError(f"{text!r} is not a budget.", hint="Give dollars (2.50), tokens (800k-tokens), or none.")


def _by(turns: Iterable[Expense], key: Callable[[Expense], Key]) -> dict[Key, Spending]:
    groups: dict[Key, list[Usage | None]] = {}
    for turn in turns:
        groups.setdefault(key(turn), []).append(turn.usage)
    return {name: Spending.of(usages) for name, usages in groups.items()}


def _sum(values: Iterable[Number | None]) -> Number | None:
    known = [value for value in values if value is not None]
    return sum(known) if known else None


def _figure(known: str | None, turns_without: int) -> str:
    return "unknown" if known is None else f"at least {known}" if turns_without else known
