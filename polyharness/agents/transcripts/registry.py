"""The readers, by agent."""

from collections import Counter
from collections.abc import Callable, Iterator

from polyharness.agents.transcripts.claude import ClaudeReader
from polyharness.agents.transcripts.codex import CodexReader
from polyharness.agents.transcripts.gemini import GeminiReader
from polyharness.agents.transcripts.lines import DAMAGED
from polyharness.agents.transcripts.opencode import OpenCodeReader
from polyharness.agents.transcripts.reader import Transcript, TranscriptReader
from polyharness.agents.transcripts.turns import TurnBuilder
from polyharness.session.events import Event

READERS: dict[str, Callable[[], TranscriptReader]] = {
    "claude": ClaudeReader,
    "codex": CodexReader,
    "gemini": GeminiReader,
    "opencode": OpenCodeReader,
}


def find_transcripts(agent: str, skipped: Counter[str], *, since: float = 0) -> Iterator[Transcript]:
    """The conversations that `agent` keeps for this user. `skipped` counts the rest, by reason."""
    return READERS[agent]().find(skipped, since)


def read_transcript(
    transcript: Transcript, skipped: Counter[str], *, person: str, live: bool = False
) -> Iterator[Event]:
    """Its turns and trace as the lead's, one event at a time, with their own times and not yet redacted.

    A longer transcript gives the same turn ids and the same trace, and then more. While it is `live`, an unfinished
    last turn is left open.
    """
    reader = READERS[transcript.agent]()
    conversation = TurnBuilder(transcript, person, skipped)
    try:
        for record in reader.records(transcript, skipped):
            try:
                yield from conversation.take(record.get("timestamp"), reader.entries(record))
            except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
                skipped[DAMAGED] += 1
    except OSError:
        skipped["unreadable file"] += 1
    yield from conversation.end(live=live)
