"""What one turn has cost so far, from each of the ways in which agents report it."""

import math

from acp import schema
from pydantic import ValidationError

from polyharness.agents.records import Conversation
from polyharness.session.events.turns import Usage

Tokens = tuple[int, int]
"""Input and output."""


class UsageMeter:
    """An agent can report the same tokens in several ways, so the ways are never added up: the highest counts."""

    def __init__(self) -> None:
        self._usd: float | None = None
        self._tokens: dict[str, Tokens] = {}

    @property
    def usage(self) -> Usage | None:
        if self._usd is None and not self._tokens:
            return None
        if not self._tokens:
            return Usage(usd=self._usd)
        read, written = max(self._tokens.values(), key=sum)
        return Usage(input_tokens=read, output_tokens=written, usd=self._usd)

    def hear(self, update: object, conversation: Conversation) -> bool:
        """Whether it was a report. `conversation` keeps the agent's running totals from one turn to the next."""
        match update:
            case schema.SessionUpdateTokenUsage(usage=counts):
                self._add("calls", _split(counts))
            case schema.AgentMessageChunk(field_meta={"usage": fields}):  # Qwen Code
                self._add("chunks", read_tokens(fields))
            case schema.UsageUpdate(cost=cost, cumulative_usage=total):
                if cost and cost.currency.upper() == "USD" and 0 <= cost.amount < math.inf:
                    added = cost.amount - conversation.usd if cost.amount >= conversation.usd else cost.amount
                    self._usd, conversation.usd = round((self._usd or 0) + added, 8), cost.amount
                if total:
                    self._add("total", growth(conversation.tokens, _split(total)))
                    conversation.tokens = _split(total)
            case _:
                return False
        return True

    def finish(self, with_answer: Tokens | None) -> None:
        self._add("answer", with_answer)

    def _add(self, way: str, tokens: Tokens | None) -> None:
        if tokens:
            read, written = self._tokens.get(way, (0, 0))
            self._tokens[way] = read + tokens[0], written + tokens[1]


def read_tokens(fields: object) -> Tokens | None:
    try:
        return _split(schema.Usage.model_validate(fields))
    except ValidationError:
        return None


def growth(before: Tokens, now: Tokens) -> Tokens:
    """A running total that falls has begun again, as after a restart."""
    if sum(now) < sum(before):
        return now
    added = sum(now) - sum(before)
    written = min(max(now[1] - before[1], 0), added)
    return added - written, written


def _split(counts: schema.Usage | schema.CumulativeUsage) -> Tokens:
    """Agents differ on whether cached tokens are part of the input, but all count them in the total."""
    written = counts.output_tokens or 0
    return max(counts.input_tokens or 0, counts.total_tokens - written), written
