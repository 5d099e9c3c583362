"""From an agent's ACP updates to trace events, which have one shape for all agents."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from acp import schema

from polyharness.agents.catalogue import Agent
from polyharness.agents.edits import in_place
from polyharness.agents.own_tools import ToolUpdate, mcp_tool, tool_name
from polyharness.agents.shell import ShellCall
from polyharness.session.events.trace import AgentSaid, AgentThought, Edit, Todo, TodosSet, ToolCalled, TraceEvent

_FOLDER_ARGUMENTS = ("cwd", "workdir", "dir_path", "directory")
# Any other could change what a command can do, as one that lifts the agent's own sandbox does.
_PLAIN_ARGUMENTS = {"command", "description", "timeout", "run_in_background", "is_background", *_FOLDER_ARGUMENTS}
_LONGEST_OUTPUT = 100_000


class Tracer:
    """For one turn. ACP sends a tool call in parts, and each event holds the whole of it so far."""

    def __init__(self, turn: str, agent: Agent, folder: Path | None = None) -> None:
        """With the agent's `folder`, each edit is looked up in its file."""
        self._turn, self._agent, self._folder = turn, agent, folder
        self._arguments: dict[str, Mapping[str, Any]] = {}
        self._printed: dict[str, str] = {}
        self._traced: dict[str, tuple[str, str]] = {}
        self._commands: dict[str, str] = {}
        self._last_chunk = ""
        self._has_failed = False
        self.calls: dict[str, ToolCalled] = {}

    @property
    def hidden_failure(self) -> str | None:
        """Some agents end a turn that a provider's error stopped as if all were well."""
        prefix = self._agent.error_prefix
        if prefix and self._last_chunk.startswith(prefix):
            return self._last_chunk.removeprefix(prefix)
        if self._has_failed or (self._agent.fails_silently and not self._last_chunk):
            return self._last_chunk or "it gave no answer and no reason"
        return None

    def shell_call(self, id: str, *, may_have_moved: bool) -> ShellCall | None:
        """The call as a command, if that is all there is to it. `may_have_moved` if the agent has run a `cd`."""
        arguments = {name: value for name, value in self._arguments.get(id, {}).items() if value}
        if id not in self._commands or not _PLAIN_ARGUMENTS.issuperset(arguments):
            return None
        folder = next((str(arguments[name]) for name in _FOLDER_ARGUMENTS if name in arguments), None)
        is_lost = may_have_moved and not self._agent.fresh_shell
        return ShellCall(self._commands[id], folder or (None if is_lost else "."))

    def changes_folder(self, id: str) -> bool:
        return bool(re.search(r"\b(cd|pushd|popd|chdir|source|eval)\b|(^|\s)\.\s+\S", self._commands.get(id, "")))

    def trace(self, update: object) -> TraceEvent | None:
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)) if text:
                self._last_chunk = text
                return AgentSaid(turn=self._turn, text=text)
            case schema.SessionInfoUpdate(field_meta={"codex": {"threadStatus": {"type": status}}}):
                self._has_failed = status == "systemError"
            case schema.AgentThoughtChunk(content=schema.TextContentBlock(text=text)):
                return AgentThought(turn=self._turn, text=text)
            case schema.AgentPlanUpdate(entries=entries):
                return TodosSet(turn=self._turn, todos=[Todo(text=one.content, status=one.status) for one in entries])
            case schema.ToolCallStart() | schema.ToolCallProgress() | schema.ToolCallUpdate():
                if update.tool_call_id not in self.calls:
                    self._last_chunk = ""
                call = self.merge(update)
                # A running command can report its whole output again for every line. The last report has it all.
                is_news = self._traced.get(call.call) != (call.status, call.title)
                self._traced[call.call] = (call.status, call.title)
                return call if is_news or call.status in ("completed", "failed") else None
        return None

    def merge(self, update: ToolUpdate) -> ToolCalled:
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
        name = tool_name(update, self._agent)
        kind = self._agent.tool_kinds.get(name or "") or (update.kind if update.kind != "other" else None) or known.tool
        is_pending = (update.status or known.status) == "pending"
        arguments = update.raw_input or (_streamed_arguments(texts) if is_pending else None)
        if isinstance(arguments, Mapping):
            self._arguments[id] = arguments
        changes: dict[str, Any] = {
            "title": update.title,
            "tool": kind,
            "status": update.status,
            "input": _input(arguments),
            "output": "\n".join(texts) or as_text(update.raw_output) or self._terminal_output(update),
            "paths": list(dict.fromkeys(paths)) or _path_argument(arguments, kind),
            "edits": [self._placed(edit, update) for edit in edits],
            "parent": ((update.field_meta or {}).get("claudeCode") or {}).get("parentToolUseId"),
            "mcp_tool": mcp_tool(update, name),
        }
        call = known.model_copy(update={key: value for key, value in changes.items() if value})
        if kind == "execute" and isinstance(arguments, Mapping) and isinstance(arguments.get("command"), str):
            self._commands[id] = arguments["command"]
        # Some agents title a command with the model's own description of it, which a person should not rely on.
        if (command := self._commands.get(id, "")).strip() not in call.title:
            call = call.model_copy(update={"title": command})
        self.calls[id] = call
        return call

    def _placed(self, edit: Edit, update: ToolUpdate) -> Edit:
        if self._folder is None:
            return edit
        everywhere = self._arguments.get(update.tool_call_id, {}).get("replace_all") is True
        return in_place(edit, self._folder / edit.path, is_made=update.status == "completed", everywhere=everywhere)

    def _terminal_output(self, update: ToolUpdate) -> str:
        """Codex sends what a command prints in pieces, and nowhere else."""
        id = update.tool_call_id
        match update.field_meta:
            case {"terminal_output_delta": {"data": str(piece)}}:
                self._printed[id] = (self._printed.get(id, "") + piece)[-_LONGEST_OUTPUT:]
        return self._printed.get(id, "")


def _input(arguments: object) -> str:
    """A model describes a command in new words each time, yet it must be known as the same command."""
    if isinstance(arguments, Mapping) and "command" in arguments:
        arguments = {name: value for name, value in arguments.items() if name != "description"}
    return as_text(arguments)


def _path_argument(arguments: object, tool: str) -> list[str]:
    """ACP's `locations` are optional, and an edit with no known path could be neither fenced in nor approved as one."""
    if tool not in ("edit", "delete", "read", "search") or not isinstance(arguments, Mapping):
        return []
    return [path for name in ("path", "file_path", "filePath") if isinstance(path := arguments.get(name), str)]


def _streamed_arguments(texts: Sequence[str]) -> object:
    """Kimi gives a call's arguments only as JSON text until the call has been allowed."""
    with suppress(ValueError, RecursionError):
        if len(texts) == 1 and isinstance(arguments := json.loads(texts[0]), dict):
            return arguments
    return None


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
