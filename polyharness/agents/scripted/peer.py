"""JSON-RPC over lines, which both ACP and MCP speak, and a client of the MCP server that the agent was given."""

import itertools
import json
import os
import subprocess
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import cached_property
from pathlib import Path
from typing import IO, Any

Json = dict[str, Any]


class RpcError(Exception):
    def __init__(self, message: str, code: int = -32603) -> None:
        super().__init__(message)
        self.code = code


class Peer:
    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self._numbers = itertools.count(1)
        self._replies: dict[int, Future[Json]] = {}
        self._sending = threading.Lock()
        self._closed = False

    def notify(self, method: str, params: Json) -> None:
        self._send({"method": method, "params": params})

    def request(self, method: str, params: Json) -> Future[Json]:
        number = next(self._numbers)
        reply = self._replies[number] = Future()
        if self._closed:
            raise RpcError("The connection has closed.")
        self._send({"id": number, "method": method, "params": params})
        return reply

    def listen(self, answer: Callable[[str, Json], Json], notice: Callable[[str, Json], object]) -> None:
        """Until the other side closes. `notice` sees every call in order; `answer` gets a thread for each request."""
        for message in map(json.loads, self._incoming):
            if "method" not in message:
                self._settle(message)
                continue
            notice(message["method"], message.get("params", {}))
            if "id" in message:
                threading.Thread(target=self._answer, args=(answer, message), daemon=True).start()
        self._closed = True
        for number in list(self._replies):
            self._settle({"id": number, "error": {"message": "The connection has closed."}})

    def _settle(self, message: Json) -> None:
        reply = self._replies.pop(message["id"], Future())
        if "error" in message:
            reply.set_exception(RpcError(message["error"]["message"]))
        else:
            reply.set_result(message["result"])

    def _answer(self, handle: Callable[[str, Json], Json], message: Json) -> None:
        try:
            reply: Json = {"result": handle(message["method"], message.get("params", {}))}
        except RpcError as error:
            reply = {"error": {"code": error.code, "message": str(error)}}
        except Exception as error:  # noqa: BLE001 - a faulty script must fail its turn, not leave it hanging
            reply = {"error": {"code": -32603, "message": f"The script failed: {error!r}"}}
        self._send({"id": message["id"], **reply})

    def _send(self, message: Json) -> None:
        with self._sending:
            self._outgoing.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            self._outgoing.flush()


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
