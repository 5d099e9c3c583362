"""Claude Code: a file for each conversation, with a record for each block of a message."""

import os
import re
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

_BOOKKEEPING = re.compile(
    r"attachment|system|summary|progress|mode|permission-mode|queue-operation|last-prompt|call-started|tools-used"
    r"|cost-state|atis-latch|api-request.*|file-history-.*|.*-title"
)
_LOCAL_OUTPUT = ("<local-command-", "<bash-stdout>", "<bash-input>")
_SLASH_COMMAND = re.compile(r"<command-(?:name|args)>(.*?)</command-", re.DOTALL)
_INPUT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class ClaudeReader:
    def __init__(self) -> None:
        self._calls: dict[str, Record] = {}
        self._message: str | None = None
        self._counted = Spent(0, 0)

    def find(self, skipped: Counter[str], since: float) -> Iterator[Transcript]:
        root = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude") / "projects"
        paths = (*root.glob("*/*.jsonl"), *root.glob("*/*/subagents/*.jsonl"))
        return transcripts_in(paths, _identify, agent="claude", skipped=skipped, since=since)

    def records(self, transcript: Transcript, skipped: Counter[str]) -> Iterator[Record]:
        return json_lines(transcript.path, skipped)

    def entries(self, record: Record) -> Iterator[Entry]:
        match record:
            case {"isSidechain": True}:
                yield SkippedRecord("subagent record")
            case {"isMeta": True} | {"isCompactSummary": True}:
                return
            case {"type": "user"}:
                yield from self._user(record["message"]["content"])
            case {"type": "assistant", "isApiErrorMessage": True}:
                yield TurnOutcome("failed", text_of(record["message"]["content"]))
            case {"type": "assistant"}:
                yield from self._assistant(record["message"])
            case {"attachment": {"type": "queued_command", "prompt": typed_meanwhile}}:
                yield from self._user(typed_meanwhile)
            case _ if not _BOOKKEEPING.fullmatch(record["type"]):
                yield unknown(record["type"])

    def _user(self, content: str | list[Record]) -> Iterator[Entry]:
        for block in [] if isinstance(content, str) else content:
            if block["type"] == "tool_result":
                call = self._calls.pop(block["tool_use_id"], {"name": "tool", "input": {}})
                output = text_of(block.get("content"))
                yield Called(block["tool_use_id"], call["name"], call["input"], output, bool(block.get("is_error")))
            elif block["type"] != "text":
                yield SkippedRecord("attachment")
        text = text_of(content)
        if text.startswith("[Request interrupted by user"):
            yield TurnOutcome("cancelled")
        elif text.startswith("<command-"):
            yield Prompt(" ".join(_SLASH_COMMAND.findall(text)).strip())
        elif text and not text.startswith(_LOCAL_OUTPUT):
            yield Prompt(text)

    def _assistant(self, message: Record) -> Iterator[Entry]:
        if message.get("model") == "<synthetic>":
            return
        for block in message["content"]:
            match block["type"]:
                case "text":
                    yield Said(block["text"])
                case "thinking":
                    yield Thought(block["thinking"])
                case "tool_use":
                    self._calls[block["id"]] = block
                    yield Working()
                case kind if kind != "redacted_thinking":
                    yield unknown(kind)
        if usage := message.get("usage"):
            yield self._newly_spent(message.get("id"), usage)
        if message.get("stop_reason") not in ("tool_use", "pause_turn") and text_of(message["content"]):
            yield TurnOutcome()

    def _newly_spent(self, message: str | None, usage: Record) -> Spent:
        """Each record of a message repeats its usage so far."""
        before = self._counted if message == self._message else Spent(0, 0)
        now = Spent(sum(usage.get(key) or 0 for key in _INPUT_TOKENS), usage.get("output_tokens") or 0)
        self._message, self._counted = message, now
        return Spent(now.input_tokens - before.input_tokens, now.output_tokens - before.output_tokens)


def _identify(path: Path) -> tuple[str, object] | None:
    if path.name.startswith("agent-"):
        return None
    return path.stem, next((record["cwd"] for record in head(path) if "cwd" in record), None)
