"""Gemini CLI: a file for each conversation, in which a message is written again each time it changes."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from polyharness.agents.transcripts.lines import LONGEST_RECORD, json_lines, parsed, transcripts_in
from polyharness.agents.transcripts.reader import (
    Called,
    Entry,
    Prompt,
    Record,
    Said,
    Spent,
    Thought,
    Transcript,
    TurnOutcome,
    Working,
    text_of,
    unknown,
)


class GeminiReader:
    def __init__(self) -> None:
        self._seen: set[tuple[str, str]] = set()

    def find(self, skipped: Counter[str], since: float) -> Iterator[Transcript]:
        root = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home()) / ".gemini" / "tmp"
        paths = (*root.glob("*/chats/session-*.json*"), *root.glob("*/chats/*/*.jsonl"))
        return transcripts_in(paths, _identify, agent="gemini", skipped=skipped, since=since)

    def records(self, transcript: Transcript, skipped: Counter[str]) -> Iterator[Record]:
        if transcript.path.suffix == ".jsonl":
            yield from json_lines(transcript.path, skipped)
        elif transcript.path.stat().st_size > LONGEST_RECORD:
            skipped["oversized record"] += 1
        else:  # Older versions wrote one document.
            for document in parsed(transcript.path.read_bytes(), skipped):
                messages = document.get("messages")
                yield from (one for one in messages if isinstance(one, dict)) if isinstance(messages, list) else ()

    def entries(self, record: Record) -> Iterator[Entry]:
        match record:
            case {"type": "user"}:
                text = text_of(record.get("displayContent") or record["content"])
                if text and not text.startswith("<session_context>") and self._is_new("text", record):
                    yield Prompt(text)
            case {"type": "gemini"}:
                yield from self._answer(record)
            case {"type": "error"}:
                yield TurnOutcome("failed", text_of(record["content"]))
            case {"type": "info" | "warning"} | {"sessionId": _} | {"$set": _} | {"$patch": _} | {"$rewindTo": _}:
                return
            case _:
                yield unknown(record.get("type") or next(iter(record), None))

    def _answer(self, message: Record) -> Iterator[Entry]:
        if message.get("thoughts") and self._is_new("thoughts", message):
            yield Thought("\n".join(f"{one['subject']}: {one['description']}" for one in message["thoughts"]))
        if (text := text_of(message["content"])) and self._is_new("text", message):
            yield Said(text)
            yield TurnOutcome()  # Unless a tool call follows, which reopens the turn.
        if (tokens := message.get("tokens")) and self._is_new("tokens", message):
            yield Spent(tokens["input"], tokens["output"] + (tokens.get("thoughts") or 0))
        for call in message.get("toolCalls") or ():
            if call["status"] not in ("success", "error", "cancelled"):
                yield Working()
            elif self._is_new("call", call):
                yield Called(call["id"], call["name"], call["args"], _output(call), call["status"] != "success")

    def _is_new(self, part: str, record: Record) -> bool:
        is_new = (part, record["id"]) not in self._seen
        self._seen.add((part, record["id"]))
        return is_new


def _output(call: Record) -> str:
    responses = (
        part["functionResponse"]["response"] for part in call.get("result") or () if "functionResponse" in part
    )
    return "\n".join(str(value) for response in responses for value in response.values())


def _identify(path: Path) -> tuple[str, object] | None:
    if path.parent.name != "chats":
        return None
    marker = path.parents[1] / ".project_root"
    # The file's name, not the id inside it: loading a conversation leaves a second file with the same id.
    return path.stem, os.fsdecode(marker.read_bytes()).strip() if marker.exists() else None
