"""Which tool a call is for. A title is no evidence of that, since a model can choose the title of a command."""

import re

from acp import schema

from polyharness.agents.catalogue import Agent
from polyharness.agents.own_tools import OWN_TOOLS, SERVER

ToolUpdate = schema.ToolCallStart | schema.ToolCallProgress | schema.ToolCallUpdate

# ACP does not say how a server's name and its tool's are joined, and agents differ.
_OWN_TOOL = re.compile(rf"(?:mcp[_.:/-]{{1,2}}|@)?{SERVER}(?:[_.:/-]|__|::|___)({'|'.join(OWN_TOOLS)})")
_ANY_TOOL = re.compile(r"mcp__(.+)__(\w+)")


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
