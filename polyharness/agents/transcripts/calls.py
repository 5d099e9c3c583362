"""A tool call in the trace's shape. The agents' tools and parameters differ mostly in their spelling."""

import json
from pathlib import Path
from typing import Any

from polyharness.agents.transcripts.reader import Called, Record
from polyharness.session.events.trace import Edit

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
