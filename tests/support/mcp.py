"""Calling the MCP server in process, through the real protocol."""

import asyncio
from pathlib import Path

from mcp import Client

from polyharness.mcp.caller import Caller
from polyharness.mcp.server import build_server


class Tools:
    """What one agent is offered: the lead, or with `repo` that repo's agent. With no session, a connected agent."""

    def __init__(self, home, local=None, *, repo=None, agent="claude", folder=None, **client_options):
        self._client_options = client_options
        self.server = build_server(Caller(home, folder or Path(home.data.parent), local, repo, agent))

    def __call__(self, tool, /, *, fails=False, **arguments):
        result = self._ask(lambda client: client.call_tool(tool, arguments))
        assert result.is_error == fails, result.content[0].text
        return result.content[0].text

    def offered(self):
        return {tool.name: tool for tool in self._ask(lambda client: client.list_tools()).tools}

    def _ask(self, request):
        async def ask():
            async with Client(self.server, **self._client_options) as client:
                return await request(client)

        return asyncio.run(ask())
