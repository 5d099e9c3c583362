"""What a reader is: it finds one agent's conversations, and turns their records into a few kinds of entry."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

Record = Mapping[str, Any]


@dataclass(frozen=True)
class Transcript:
    agent: str
    id: str
    path: Path
    folder: Path | None
    """Where the agent was working."""
    modified: float
    stamp: str
    """Changes whenever the conversation does."""


@dataclass(frozen=True)
class Prompt:
    text: str


@dataclass(frozen=True)
class Said:
    text: str


@dataclass(frozen=True)
class Thought:
    text: str


@dataclass(frozen=True)
class Called:
    """A tool call that has ended."""

    id: str
    name: str
    arguments: Record = field(default_factory=dict)
    output: str = ""
    failed: bool = False


@dataclass(frozen=True)
class Spent:
    input_tokens: int
    output_tokens: int
    usd: float | None = None


@dataclass(frozen=True)
class Working:
    """The turn goes on, whatever an earlier record suggested."""


@dataclass(frozen=True)
class TurnOutcome:
    status: str = "done"
    cause: str | None = None


@dataclass(frozen=True)
class SkippedRecord:
    reason: str


Entry = Prompt | Said | Thought | Called | Spent | Working | TurnOutcome | SkippedRecord


class TranscriptReader(Protocol):
    """One instance reads one transcript, so it can remember earlier records."""

    def find(self, skipped: Counter[str], since: float) -> Iterator[Transcript]:
        """This user's conversations that changed after the time `since`."""
        ...

    def records(self, transcript: Transcript, skipped: Counter[str]) -> Iterator[Record]:
        """One at a time, each with its `timestamp`: ISO 8601, or milliseconds."""
        ...

    def entries(self, record: Record) -> Iterable[Entry]:
        """Nothing for the agent's own bookkeeping. A record of the wrong shape may raise: it is counted."""
        ...


def text_of(content: object) -> str:
    """The text in a string, or in a list of content blocks."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    text = content.get("text") if isinstance(content, dict) else content
    return text if isinstance(text, str) else ""


def unknown(kind: object) -> SkippedRecord:
    return SkippedRecord(f"unknown record: {str(kind)[:40]}")
