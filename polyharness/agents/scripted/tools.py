"""A client of the MCP server that the agent was given."""

import os
import subprocess
import threading
from concurrent.futures import Future
from functools import cached_property
from pathlib import Path

from polyharness.agents.scripted.peer import Json, Peer


class Tools:
    """The server starts at the first call, since most scripts make none."""

    def __init__(self, server: Json, folder: Path) -> None:
        self.server = server
        self._folder = folder

    def call(self, name: str, arguments: Json) -> Future[Json]:
        return self._peer.request("tools/call", {"name": name, "arguments": arguments})

    @cached_property
    def _peer(self) -> Peer:
        process = subprocess.Popen(
            [self.server["command"], *self.server["args"]],
            cwd=self._folder,
            env=os.environ | {variable["name"]: variable["value"] for variable in self.server["env"]},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert process.stdin
        assert process.stdout
        peer = Peer(process.stdout, process.stdin)
        threading.Thread(target=peer.listen, args=(_ignore, _ignore), daemon=True).start()
        client = {"name": "scripted-agent", "version": "1"}
        peer.request("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}).result()
        peer.notify("notifications/initialized", {})
        return peer


def _ignore(method: str, params: Json) -> Json:
    return {}
