"""What a script can do during a turn. A step is a table whose first key names a method of `Steps`."""

import os
import subprocess
import sys
import threading
import uuid
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, wait
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue

from polyharness.agents.scripted.peer import Json, Peer, RpcError, Tools

_OPTIONS = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_once", "allow_always", "reject_once")]
_POLL_SECONDS = 0.02


@dataclass
class Steps:
    client: Peer
    session: str
    folder: Path
    tools: Tools | None = None
    cancelled: threading.Event = field(default_factory=threading.Event)
    steered: SimpleQueue[str] = field(default_factory=SimpleQueue)
    tokens: Json | None = None
    usd: float = 0

    def play(self, steps: list[Json]) -> None:
        """Raises CancelledError if the client cancels."""
        for step in steps:
            self.sleep(0)
            (action, argument), *options = step.items()
            getattr(self, action)(argument, **dict(options))

    def say(self, text: str, chunk: int | None = None, delay: float = 0, repeat: int = 1) -> None:
        """`{n}` in the text counts the repeats."""
        for number in range(repeat):
            whole = text.replace("{n}", str(number))
            size = chunk or len(whole) or 1
            for start in range(0, len(whole), size):
                self._update("agent_message_chunk", content=_text(whole[start : start + size]))
                self.sleep(delay)

    def think(self, text: str) -> None:
        self._update("agent_thought_chunk", content=_text(text))

    def update(self, fields: Json) -> None:
        """Any ACP update, as it is."""
        self.client.notify("session/update", {"sessionId": self.session, "update": fields})

    def form(self, properties: Json, message: str = "") -> None:
        """Ask the person to fill it in, and say what they answered."""
        schema = {"type": "object", "properties": properties}
        asked = {"sessionId": self.session, "mode": "form", "message": message, "requestedSchema": schema}
        reply = self._await(self.client.request("elicitation/create", asked))
        self.say(f"{reply['action']}: {reply.get('content')}")

    def listen(self, preface: str) -> None:
        """Wait to be steered, and say what was heard."""
        while self.steered.empty():
            self.sleep(_POLL_SECONDS)
        self.say(preface + self.steered.get())

    def write(self, path: str, text: str, ask: bool = False) -> None:
        file = self.folder / path

        def act() -> tuple[bool, str]:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
            return True, ""

        old = file.read_text() if file.exists() else None
        diff = {"type": "diff", "path": str(file), "oldText": old, "newText": text}
        self._tool({"title": f"Edit {path}", "kind": "edit", "content": [diff]}, act, ask)

    def replace(self, path: str, old: str, new: str, ask: bool = False) -> None:
        text = (self.folder / path).read_text()
        if old not in text:
            raise RpcError(f"The script expected {old!r} in {path}.")
        self.write(path, text.replace(old, new), ask)

    def run(self, command: str, ask: bool = False) -> None:
        def act() -> tuple[bool, str]:
            done = subprocess.run(
                command, shell=True, cwd=self.folder, stdin=subprocess.DEVNULL, capture_output=True, errors="replace"
            )
            return done.returncode == 0, done.stdout + done.stderr

        self._tool({"title": command, "kind": "execute", "rawInput": {"command": command}}, act, ask)

    def call(
        self, tool: str, arguments: Json | None = None, until: str = "", echo: bool = False, ask: bool = False
    ) -> None:
        """Call an MCP tool, again and again `until` its answer holds that text. `echo` says the answer."""
        if (tools := self.tools) is None:
            raise RpcError("The script calls a tool, but the agent was given no MCP server.")

        def act() -> tuple[bool, str]:
            answers = ""
            while True:
                result = self._await(tools.call(tool, arguments or {}))
                answers += "".join(f"{block.get('text', '')}\n" for block in result["content"])
                if result.get("isError") or until in answers:
                    return not result.get("isError"), answers
                self.sleep(_POLL_SECONDS)

        name = f"mcp__{tools.server['name']}__{tool}"
        output = self._tool({"name": name, "title": name, "kind": "other", "rawInput": arguments or {}}, act, ask)
        if echo:
            self.say(output)

    def usage(self, spent: Json) -> None:
        """Any of `input`, `output` and `usd`."""
        if "usd" in spent:
            self.usd += spent["usd"]
            self._update("usage_update", used=0, size=200_000, cost={"amount": self.usd, "currency": "USD"})
        if "input" in spent or "output" in spent:
            read, written = spent.get("input", 0), spent.get("output", 0)
            self.tokens = {"inputTokens": read, "outputTokens": written, "totalTokens": read + written}

    def sleep(self, seconds: float) -> None:
        if self.cancelled.wait(seconds):
            raise CancelledError

    def wait_for(self, path: str) -> None:
        while not (self.folder / path).exists():
            self.sleep(_POLL_SECONDS)

    def error(self, message: str, code: int = -32603) -> None:
        raise RpcError(message, code)

    def crash(self, last_words: str) -> None:
        sys.stderr.write(f"{last_words}\n")
        sys.stderr.flush()
        os._exit(1)

    def hang(self, _: object) -> None:
        """For good: it heeds neither a cancellation nor the end of its input."""
        forever = threading.Thread(target=threading.Event().wait, daemon=False)
        forever.start()
        forever.join()

    def _tool(self, call: Json, act: Callable[[], tuple[bool, str]], ask: bool) -> str:
        id = {"toolCallId": uuid.uuid4().hex}
        self._update("tool_call", **id, **call, status="pending")
        succeeded, output = act() if not ask or self._allowed(id | call) else (False, "Permission was refused.")
        content = {"content": [{"type": "content", "content": _text(output)}]} if output else {}
        self._update("tool_call_update", **id, status="completed" if succeeded else "failed", **content)
        return output

    def _allowed(self, call: Json) -> bool:
        request = {"sessionId": self.session, "toolCall": call, "options": _OPTIONS}
        outcome = self._await(self.client.request("session/request_permission", request))["outcome"]
        return outcome.get("optionId") in ("allow_once", "allow_always")

    def _await(self, reply: Future[Json]) -> Json:
        while not wait([reply], _POLL_SECONDS).done:
            self.sleep(0)
        self.sleep(0)
        return reply.result()

    def _update(self, kind: str, /, **fields: object) -> None:
        self.client.notify("session/update", {"sessionId": self.session, "update": {"sessionUpdate": kind, **fields}})


def _text(text: str) -> Json:
    return {"type": "text", "text": text}
