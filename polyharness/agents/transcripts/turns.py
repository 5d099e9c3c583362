"""From a reader's entries to turn and trace events."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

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
)
from polyharness.session.events import Author, Event
from polyharness.session.events.trace import AgentSaid, AgentThought, Edit, ToolCalled
from polyharness.session.events.turns import TurnEnded, TurnStarted, Usage

LONGEST_TEXT = 20_000
_LONGEST_TITLE = 2000
_NAMES = {
    "read": ("read", "read_file", "read_many_files"),
    "edit": ("write", "edit", "multiedit", "notebookedit", "write_file", "replace", "apply_patch"),
    "execute": ("bash", "shell", "shell_command", "exec_command", "run_shell_command"),
    "search": ("grep", "glob", "list", "grep_search", "search_file_content", "list_directory"),
    "fetch": ("webfetch", "websearch", "web_fetch", "google_web_search"),
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names}
_LATEST_TIME = 2**56


def tool_fields(call: Called, folder: Path | None) -> dict[str, Any]:
    """Paths inside `folder` become relative, so that they mean the same on another machine."""
    kind = _KINDS.get(call.name.lower(), "other")
    path = _first(call.arguments, "file_path", "filePath", "notebook_path", "path")
    path = path.removeprefix(f"{folder}/") if path and folder else path
    new = _first(call.arguments, "new_string", "newString", "content")
    old = _first(call.arguments, "old_string", "oldString")
    edits = [Edit(path=path, old=old and _clipped(old), new=_clipped(new))] if kind == "edit" and path and new else []
    subject = path or _first(call.arguments, "pattern", "query", "url")
    title = _first(call.arguments, "command", "cmd") or f"{call.name} {subject or ''}".strip()
    return {
        "call": call.id,
        "title": _clipped(title, _LONGEST_TITLE),
        "tool": kind,
        "status": "failed" if call.failed else "completed",
        "input": None if edits else _clipped(json.dumps(call.arguments, ensure_ascii=False)),
        "output": _clipped(call.output) or None,
        "paths": [path] if path else [],
        "edits": edits,
    }


def _first(arguments: Record, *names: str) -> str | None:
    return next((value for name in names if isinstance(value := arguments.get(name), str)), None)


def _clipped(text: str, longest: int = LONGEST_TEXT) -> str:
    """Cut between words, since half a secret would not be recognised and redacted."""
    if len(text) <= longest:
        return text
    end = max(text.rfind(" ", 0, longest), text.rfind("\n", 0, longest), 0)
    return f"{text[:end]} [{len(text) - end:,} more characters]"


@dataclass
class _Turn:
    id: str
    waiting: TurnStarted | None
    """Held back until the agent responds: a command such as /clear is no turn."""
    time: int
    """Of its latest record."""
    answer: str = ""
    usage: Usage | None = None
    finished: TurnOutcome | None = None


class TurnBuilder:
    def __init__(self, transcript: Transcript, person: str, skipped: Counter[str]) -> None:
        self._transcript = transcript
        self._person = Author(person=person)
        self._agent = Author(person=person, agent=transcript.agent)
        self._skipped = skipped
        self._time = 0
        self._prompts = 0
        self._turn: _Turn | None = None

    def take(self, timestamp: object, entries: Iterable[Entry]) -> Iterator[Event]:
        self._time = _microseconds(timestamp) or self._time
        for entry in entries:
            if isinstance(entry, SkippedRecord):
                self._skipped[entry.reason] += 1
            elif isinstance(entry, Prompt):
                yield from self._begin(entry.text)
            elif self._turn is None:
                self._skipped["record before the first prompt"] += 1
            else:
                yield from self._continue(self._turn, entry)

    def end(self, *, live: bool = False) -> Iterator[Event]:
        if (turn := self._turn) is None or (live and not turn.finished):
            return
        if turn.waiting:
            if turn.waiting.prompt.startswith("/"):
                return
            yield turn.waiting
        finished = turn.finished or TurnOutcome("cancelled")
        yield TurnEnded(
            repo=None,
            agent=self._transcript.agent,
            status=finished.status,
            answer=turn.answer,
            cause=finished.cause and str(finished.cause),
            usage=turn.usage,
            **self._envelope(turn.id) | {"time": turn.time},
        )

    def _begin(self, prompt: str) -> Iterator[Event]:
        agent = self._transcript.agent
        id = hashlib.sha256(ascii((agent, self._transcript.id, self._prompts)).encode()).hexdigest()[:16]
        envelope = self._envelope(id) | {"author": self._person}
        started = TurnStarted(repo=None, agent=agent, prompt=prompt, **envelope)
        yield from self.end()
        self._prompts += 1
        self._turn = _Turn(id, started, started.time)

    def _continue(self, turn: _Turn, entry: Entry) -> Iterator[Event]:
        if turn.waiting:
            yield turn.waiting
            turn.waiting = None
        envelope = self._envelope(turn.id)
        turn.time = envelope["time"]
        match entry:
            case Said(text) if text.strip():
                yield AgentSaid(text=f"\n\n{text}" if turn.answer else text, **envelope)
                turn.answer = text
            case Thought(text) if text.strip():
                yield AgentThought(text=text, **envelope)
            case Called():
                yield ToolCalled(**tool_fields(entry, self._transcript.folder), **envelope)
                turn.finished = None
            case Working():
                turn.finished = None
            case TurnOutcome():
                turn.finished = entry
            case Spent():
                turn.usage = _added(turn.usage or Usage(), entry)

    def _envelope(self, turn: str) -> dict[str, Any]:
        return {"turn": turn, "author": self._agent, "time": self._time or int(self._transcript.modified * 1e6)}


def _added(usage: Usage, spent: Spent) -> Usage:
    return Usage(
        input_tokens=(usage.input_tokens or 0) + spent.input_tokens,
        output_tokens=(usage.output_tokens or 0) + spent.output_tokens,
        usd=usage.usd if spent.usd is None else (usage.usd or 0) + spent.usd,
    )


def _microseconds(timestamp: object) -> int | None:
    with suppress(ValueError, OverflowError):
        if isinstance(timestamp, str):
            timestamp = round(datetime.fromisoformat(timestamp).timestamp() * 1000)
        if isinstance(timestamp, int) and 0 < timestamp * 1000 < _LATEST_TIME:
            return timestamp * 1000
    return None
