"""How each agent's settings describe poly's MCP server."""

import os
import sys
from collections.abc import Sequence
from typing import Any

SERVER_NAME = "poly"
_TOOL_SECONDS = 1800
"""Installing a repo or verifying a change takes far longer than the minute that most agents allow."""
_SHELL_STATE = ("_", "OLDPWD", "PWD", "SHLVL")


def server_entry(agent: str, arguments: Sequence[str] = ()) -> dict[str, Any]:
    # -P keeps the agent's folder, which is someone's repo, off the import path.
    args = ["-P", "-m", "polyharness", "mcp", "--agent", agent, *arguments]
    entry: dict[str, Any] = {"command": sys.executable, "args": args}
    match agent:
        case "claude":
            return {"type": "stdio"} | entry
        case "codex":
            # Codex passes on only the variables that are named, and repo agents and forges need the person's keys.
            names = sorted(os.environ.keys() - _SHELL_STATE)
            return entry | {"env_vars": names, "startup_timeout_sec": 60, "tool_timeout_sec": _TOOL_SECONDS}
        case "gemini":
            return entry | {"timeout": _TOOL_SECONDS * 1000}
        case _:
            return {"type": "local", "command": [sys.executable, *args], "timeout": _TOOL_SECONDS * 1000}


def is_ours(entry: object) -> bool:
    return "'-m', 'polyharness', 'mcp'" in str(entry)
