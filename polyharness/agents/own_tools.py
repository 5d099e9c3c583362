"""poly's own tools in an agent's hands: how it is given them, and how a call to one is known."""

import json
import os
import re
from collections.abc import Sequence

from acp import schema

from polyharness.agents.catalogue import Agent
from polyharness.agents.permissions import SERVER, UNASKED_TOOLS
from polyharness.agents.processes import MARK

# These two run code that the agent may have just written.
OWN_TOOLS = (*UNASKED_TOOLS, "verify", "up")
ToolUpdate = schema.ToolCallStart | schema.ToolCallProgress | schema.ToolCallUpdate

# ACP does not say how a server's name and its tool's are joined, and agents differ.
_OWN_TOOL = re.compile(rf"(?:mcp[_.:/-]{{1,2}}|@)?{SERVER}(?:[_.:/-]|__|::|___)({'|'.join(OWN_TOOLS)})")
_ANY_TOOL = re.compile(r"mcp__(.+)__(\w+)")
# The server gets these and no other variables, because agents put them on a command line for all to see.
_PUBLIC_VARIABLES = ("HOME", "PATH", "LANG", "TMPDIR", "POLY_HOME", "XDG_")


def tool_name(update: ToolUpdate, agent: Agent) -> str | None:
    """ACP's `name`, or the same from where an agent put it before ACP had that field."""
    match update.name, update.field_meta:
        case str(name), _:
            return name
        case _, (
            {"toolName": str(name)}
            | {"claudeCode": {"toolName": str(name)}}
            | {"goose": {"toolCall": {"toolName": str(name)}}}
        ):
            return name
    # Only a request for permission is of exactly that type.
    return update.title if agent.asks_by_name and type(update) is schema.ToolCallUpdate else None


def mcp_tool(update: ToolUpdate, name: str | None) -> str | None:
    """`server/tool`, if the call is known to be one of an MCP server."""
    match update.field_meta, update.raw_input:
        case {"gemini-cli": {"mcp": {"server_name": server, "tool_name": tool}}}, _:
            return f"{server}/{tool}"
        case {"is_mcp_tool_call": True}, {"server": server, "tool": tool}:  # Codex
            return f"{server}/{tool}"
    if own := _OWN_TOOL.fullmatch(name or ""):
        return f"{SERVER}/{own[1]}"
    other = _ANY_TOOL.fullmatch(name or "")
    return other and f"{other[1]}/{other[2]}"


def servers_over_acp(agent: Agent, command: Sequence[str], mark: str) -> list[schema.McpServerStdio]:
    if not command or agent.server_flag:
        return []
    variables = [schema.EnvVariable(name=name, value=value) for name, value in _environment(mark).items()]
    return [schema.McpServerStdio(name=SERVER, command=command[0], args=list(command[1:]), env=variables)]


def server_arguments(agent: Agent, command: Sequence[str], mark: str) -> list[str]:
    if not (command and agent.server_flag):
        return []
    server = {"command": command[0], "args": command[1:], "env": _environment(mark), **agent.server_settings}
    allowed = [agent.allow_flag.format(tool=tool) for tool in UNASKED_TOOLS] if agent.allow_flag else []
    return [agent.server_flag, json.dumps({"mcpServers": {SERVER: server}}), *allowed]


def _environment(mark: str) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.startswith(_PUBLIC_VARIABLES)} | {MARK: mark}
