"""OpenCode: one SQLite database of sessions, their messages, and each message's parts."""

import os
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from polyharness.agents.transcripts.lines import SUBAGENT, parsed
from polyharness.agents.transcripts.reader import (
    Called,
    Entry,
    Prompt,
    Record,
    Said,
    SkippedRecord,
    Spent,
    Thought,
    Transcript,
    TurnOutcome,
    Working,
    unknown,
)

_SESSIONS = """
    SELECT session.id, parent_id, directory, max(message.time_updated) AS updated, count(*)
    FROM session JOIN message ON message.session_id = session.id
    WHERE session.time_updated > :since
    GROUP BY session.id ORDER BY session.time_created
"""
_PARTS = """
    SELECT message.id, CAST(message.data AS BLOB), CAST(part.data AS BLOB), part.time_created, message.time_updated
    FROM message LEFT JOIN part ON part.message_id = message.id
    WHERE message.session_id = :session ORDER BY message.time_created, message.id, part.id
"""
_BOOKKEEPING = ("step-start", "step-finish", "patch", "snapshot", "compaction", "retry", "agent", "subtask")


class OpenCodeReader:
    def find(self, skipped: Counter[str], since: float) -> Iterator[Transcript]:
        root = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "opencode"
        for path in sorted(root.glob("opencode*.db")):
            for id, parent, folder, updated, messages in _rows(path, _SESSIONS, skipped, since=since * 1000):
                if parent:
                    skipped[SUBAGENT] += 1
                else:
                    yield Transcript("opencode", id, path, Path(folder), updated / 1000, f"{messages}:{updated}")

    def records(self, transcript: Transcript, skipped: Counter[str]) -> Iterator[Record]:
        """Each part with its message, and then the message alone, which says how it ended."""
        rows = _rows(transcript.path, _PARTS, skipped, session=transcript.id)
        for (_, content, updated), parts in groupby(rows, key=itemgetter(0, 1, 4)):
            for message in parsed(content, skipped):
                for _, _, data, created, _ in parts:
                    for part in parsed(data, skipped) if data else ():
                        yield {"message": message, "part": part, "timestamp": created}
                if message.get("role") == "assistant":
                    yield {"message": message, "timestamp": updated}

    def entries(self, record: Record) -> Iterator[Entry]:
        message = record["message"]
        if message.get("summary") is True:  # Written for the model when the conversation is compacted.
            return
        yield from _part(record["part"], message["role"]) if "part" in record else _ending(message)


def _part(part: Record, role: str) -> Iterator[Entry]:
    match part:
        case {"synthetic": True}:
            return
        case {"type": "text"} if role == "user":
            yield Prompt(part["text"])
        case {"type": "text" | "reasoning", "time": time} if "end" not in time:
            yield Working()
        case {"type": "text" | "reasoning" as kind}:
            yield (Said if kind == "text" else Thought)(part["text"])
        case {"type": "tool", "state": {"status": "completed" | "error" as status} as state}:
            failed = status == "error" or bool(state.get("metadata", {}).get("exit"))
            output = state.get("output") or state.get("error") or ""
            yield Called(part["callID"], part["tool"], state["input"], output, failed)
        case {"type": "tool"}:
            yield Working()
        case {"type": "file"}:
            yield SkippedRecord("attachment")
        case _ if part["type"] not in _BOOKKEEPING:
            yield unknown(part["type"])


def _ending(message: Record) -> Iterator[Entry]:
    tokens = message["tokens"]
    read = tokens["input"] + sum(tokens.get("cache", {}).values())
    yield Spent(read, tokens["output"] + tokens.get("reasoning", 0), message.get("cost") or None)
    match message:
        case {"error": {"name": "MessageAbortedError"}}:
            yield TurnOutcome("cancelled")
        case {"error": error}:
            yield TurnOutcome("failed", error.get("data", {}).get("message") or error["name"])
        case {"finish": reason, "time": {"completed": _}} if reason != "tool-calls":
            yield TurnOutcome()


def _rows(path: Path, query: str, skipped: Counter[str], **parameters: object) -> Iterator[tuple[Any, ...]]:
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
            yield from database.execute(query, parameters)
    except sqlite3.Error:
        skipped["unreadable file"] += 1
