"""From an agent's ACP updates to trace events, which have one shape for all agents."""

import re
from collections.abc import Mapping
from typing import Any

from acp import schema

from polyharness.session.events.trace import AgentSaid, AgentThought, Edit, ToolCalled, TraceEvent

_ToolUpdate = schema.ToolCallStart | schema.ToolCallProgress | schema.ToolCallUpdate


class Tracer:
    """For one turn. ACP sends a tool call in parts, and each event holds the whole of it so far."""

    def __init__(self, turn: str) -> None:
        self._turn = turn
        self._traced: dict[str, tuple[str, str]] = {}
        self._last_chunk = ""
        self._has_failed = False
        self.calls: dict[str, ToolCalled] = {}

    @property
    def hidden_failure(self) -> str | None:
        """Codex says a provider's error as if it were its answer, and ends the turn as if all were well."""
        return (self._last_chunk or "it gave no reason") if self._has_failed else None

    def trace(self, update: object) -> TraceEvent | None:
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                self._last_chunk = text
                return AgentSaid(turn=self._turn, text=text)
            case schema.SessionInfoUpdate(field_meta={"codex": {"threadStatus": {"type": status}}}):
                self._has_failed = status == "systemError"
            case schema.AgentThoughtChunk(content=schema.TextContentBlock(text=text)):
                return AgentThought(turn=self._turn, text=text)
            case schema.ToolCallStart() | schema.ToolCallProgress() | schema.ToolCallUpdate():
                call = self.merge(update)
                # A running command can report its whole output again for every line. The last report has it all.
                is_news = self._traced.get(call.call) != (call.status, call.title)
                self._traced[call.call] = (call.status, call.title)
                return call if is_news or call.status in ("completed", "failed") else None
        return None

    def merge(self, update: _ToolUpdate) -> ToolCalled:
        id = update.tool_call_id
        known = self.calls.get(id) or ToolCalled(turn=self._turn, call=id, title=update.kind or "a tool")
        content = update.content or []
        edits = [
            Edit(path=part.path, old=part.old_text, new=part.new_text)
            for part in content
            if isinstance(part, schema.FileEditToolCallContent)
        ]
        texts = [
            part.content.text
            for part in content
            if isinstance(part, schema.ContentToolCallContent) and isinstance(part.content, schema.TextContentBlock)
        ]
        paths = [*known.paths, *(place.path for place in update.locations or ()), *(edit.path for edit in edits)]
        changes: dict[str, Any] = {
            "title": update.title,
            "tool": update.kind,
            "status": update.status,
            "input": _input(update.raw_input),
            "output": "\n".join(texts) or as_text(update.raw_output),
            "paths": list(dict.fromkeys(paths)) or _path_argument(update.raw_input, update.kind or known.tool),
            "edits": edits,
            "mcp_tool": _mcp_tool(update),
        }
        self.calls[id] = known.model_copy(update={name: value for name, value in changes.items() if value})
        return self.calls[id]


def _input(arguments: object) -> str:
    """A model describes a command in new words each time, yet it must be known as the same command."""
    if isinstance(arguments, Mapping) and "command" in arguments:
        arguments = {name: value for name, value in arguments.items() if name != "description"}
    return as_text(arguments)


def _path_argument(arguments: object, tool: str) -> list[str]:
    """ACP's `locations` are optional, and an edit with no known path could be neither fenced in nor approved as one."""
    if tool not in ("edit", "delete") or not isinstance(arguments, Mapping):
        return []
    return [path for name in ("path", "file_path", "filePath") if isinstance(path := arguments.get(name), str)]


def _mcp_tool(update: _ToolUpdate) -> str | None:
    """ACP has no field for it. A title alone proves nothing, since a model can choose a command's title."""
    match update.field_meta, update.raw_input:
        case {"gemini-cli": {"mcp": {"server_name": server, "tool_name": tool}}}, _:
            return f"{server}/{tool}"
        case _, {"server": server, "tool": tool} if update.kind == "execute" and update.title == f"{server}: {tool}":
            return f"{server}/{tool}"  # Codex
    found = re.fullmatch(r"mcp__(.+)__(\w+)", update.title or "") if update.kind == "other" else None
    return found and f"{found[1]}/{found[2]}"  # Claude Code


def as_text(value: object) -> str:
    """Unlike JSON it escapes nothing, so a secret stays as the redactor knows it."""
    match value:
        case None:
            return ""
        case Mapping():
            return "\n".join(f"{key}: {as_text(item)}" for key, item in value.items() if item is not None)
        case list():
            return " ".join(map(as_text, value))
    return str(value)
