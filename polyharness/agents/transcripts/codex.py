"""Codex: a rollout file for each conversation."""

import json
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from polyharness.agents.transcripts.lines import head, json_lines, transcripts_in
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
    text_of,
    unknown,
)

_FOLDERS = ("sessions/*/*/*", "archived_sessions")
_BOOKKEEPING = ("session_meta", "turn_context", "world_state", "token_usage_record", "compacted")


class CodexReader:
    """Newer versions record each step as a completed item. Older ones leave only the model's own calls."""

    def __init__(self) -> None:
        self._has_items = False
        self._calls: dict[str, Record] = {}
        self._total: Record | None = None

    def find(self, skipped: Counter[str], since: float) -> Iterator[Transcript]:
        root = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
        patterns = (f"{folder}/rollout-*.{ending}" for folder in _FOLDERS for ending in ("jsonl", "jsonl.zst"))
        found = {path for pattern in patterns for path in root.glob(pattern)}
        # While it compresses a rollout, or takes it up again, both forms are there.
        paths = (path for path in found if path.with_suffix("") not in found)
        return transcripts_in(paths, _identify, agent="codex", skipped=skipped, since=since)

    def records(self, transcript: Transcript, skipped: Counter[str]) -> Iterator[Record]:
        return json_lines(transcript.path, skipped)

    def entries(self, record: Record) -> Iterator[Entry]:
        if record["type"] == "event_msg":
            yield from self._event(record["payload"])
        elif record["type"] == "response_item":
            yield from () if self._has_items else self._model_call(record["payload"])
        elif record["type"] not in _BOOKKEEPING:
            yield unknown(record["type"])

    def _event(self, event: Record) -> Iterator[Entry]:
        match event:
            case {"type": "item_completed", "item": item}:
                self._has_items |= item["type"] == "UserMessage"
                yield from _item(item) if self._has_items else ()
            case {"type": "user_message"}:
                self._has_items = False
                yield Prompt(event["message"])
            case {"type": "agent_message"}:
                yield Said(event["message"])
                yield TurnOutcome()  # The oldest versions record no end. A tool call reopens the turn.
            case {"type": "agent_reasoning"}:
                yield Thought(event["text"])
            case {"type": "token_count", "info": {"total_token_usage": total, "last_token_usage": last}}:
                if total != self._total:  # The same count is repeated when only the rate limits have changed.
                    self._total = total
                    yield Spent(last["input_tokens"], last["output_tokens"])
            case {"type": "task_complete", "error": {"message": cause}}:
                yield TurnOutcome("failed", cause)
            case {"type": "task_complete" | "turn_aborted" as end}:
                yield TurnOutcome("done" if end == "task_complete" else "cancelled")

    def _model_call(self, item: Record) -> Iterator[Entry]:
        if item["type"] in ("function_call", "custom_tool_call"):
            self._calls[item["call_id"]] = item
            yield Working()
        elif "output" in item and (call := self._calls.pop(item["call_id"], None)):
            arguments = json.loads(call["arguments"]) if "arguments" in call else {"input": call["input"]}
            yield Called(call["call_id"], call["name"], arguments, text_of(item["output"]))


def _item(item: Record) -> Iterator[Entry]:
    failed = item.get("status") in ("failed", "declined")
    match item["type"]:
        case "UserMessage":
            yield from (SkippedRecord("attachment") for block in item["content"] if block["type"] != "text")
            yield Prompt(text_of(item["content"]))
        case "AgentMessage":
            yield Said(text_of(item["content"]))
        case "Reasoning":
            yield Thought(text_of(item.get("summary_text")))
        case "CommandExecution":
            command = {"command": item["command"][-1]}
            yield Called(item["id"], "exec_command", command, item.get("aggregated_output") or "", failed)
        case "FileChange":
            for number, (path, change) in enumerate(item["changes"].items()):
                yield Called(f"{item['id']}-{number}", "apply_patch", {"path": path} | change, failed=failed)
        case "McpToolCall":
            output = text_of((item.get("result") or {}).get("content")) or (item.get("error") or {}).get("message", "")
            yield Called(item["id"], f"{item['server']}.{item['tool']}", item.get("arguments") or {}, output, failed)
        case kind if kind != "ContextCompaction":
            yield unknown(kind)


def _identify(path: Path) -> tuple[str, object] | None:
    match next(head(path), None):
        case {"payload": {"source": {"subagent": _}}}:
            return None
        case {"payload": {"id": str(id), "cwd": folder}}:
            return id, folder
    return path.stem, None
