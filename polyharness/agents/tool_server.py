"""How an agent is told of poly's MCP server: over ACP, or on its command line."""

import json
import os
from collections.abc import Sequence

from acp import schema

from polyharness.agents.catalogue import Agent
from polyharness.agents.own_tools import SERVER, UNASKED_TOOLS
from polyharness.agents.processes import MARK

# The server gets these and no other variables, because agents put them on a command line for all to see.
_PUBLIC_VARIABLES = ("HOME", "PATH", "LANG", "TMPDIR", "POLY_HOME", "XDG_")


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
