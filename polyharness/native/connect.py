"""Registering the tools with an agent, for all of the person's conversations with it."""

from dataclasses import dataclass
from pathlib import Path

from polyharness.base.errors import PolyError, did_you_mean
from polyharness.native.server_entry import server_entry
from polyharness.native.settings import SETTINGS


@dataclass(frozen=True)
class Connection:
    agent: str
    path: Path
    """The agent's settings file."""
    connected: bool
    changed: bool


def connect_agent(agent: str, *, undo: bool = False) -> Connection:
    """Only poly's own entry in the agent's user-level settings is touched."""
    if agent not in SETTINGS:
        others = f"It knows {', '.join(SETTINGS)}. Give any other agent `poly mcp` as an MCP server on stdio."
        hint = did_you_mean(agent, SETTINGS, otherwise=others)
        raise PolyError(f"poly does not know where {agent} keeps its settings.", hint=hint)
    settings = SETTINGS[agent]()
    changed = settings.set_server(None if undo else server_entry(agent))
    return Connection(agent, settings.path, not undo, changed)
