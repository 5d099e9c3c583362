"""The scripted agent's side of ACP."""

import json
import os
import sys
import uuid
from concurrent.futures import CancelledError
from pathlib import Path

from polyharness.agents.scripted.peer import Json, Peer, RpcError, Tools
from polyharness.agents.scripted.steps import Steps

_NO_RULE = [{"say": "I am a script, not a model, and have no rule for this request."}]


class ScriptedAgent:
    def __init__(self, script_file: Path) -> None:
        self._script_file = script_file.resolve()
        self._client = Peer(sys.stdin.buffer, sys.stdout.buffer)
        self._conversations: dict[str, Steps] = {}
        self._model: str | None = None

    def serve(self) -> None:
        self._client.listen(self._answer, self._notice)

    @property
    def _script(self) -> Json:
        """Read each time, so that it can change between turns."""
        return dict(json.loads(self._script_file.read_bytes()))

    def _notice(self, method: str, params: Json) -> None:
        if method == "session/prompt":
            self._conversations[params["sessionId"]].cancelled.clear()
        elif method == "session/cancel":
            self._conversations[params["sessionId"]].cancelled.set()

    def _answer(self, method: str, params: Json) -> Json:
        match method:
            case "initialize":
                return {
                    "protocolVersion": 1,
                    "agentInfo": {"name": "scripted", "title": "A script, not a model", "version": "1"},
                    "agentCapabilities": {
                        "loadSession": self._script.get("load_session", True),
                        "promptCapabilities": {"image": True},
                    },
                    "_meta": {"steering": {"supported": self._script.get("steers", False)}},
                }
            case "session/new" | "session/load":
                return self._open(params)
            case "session/set_config_option":
                if params["value"] not in self._script.get("models", [params["value"]]):
                    raise RpcError("Invalid params", -32602)
                self._model = params["value"]
                return {"configOptions": self._options()}
            case "_session/steering":
                self._conversations[params["sessionId"]].steered.put(params["prompt"][-1]["text"])
                return {"outcome": "injected"}
            case "session/prompt":
                return self._prompt(self._conversations[params["sessionId"]], params["prompt"])
        raise RpcError("Method not found", -32601)

    def _open(self, params: Json) -> Json:
        id, folder = params.get("sessionId") or uuid.uuid4().hex, Path(params["cwd"])
        tools = next((Tools(server, folder) for server in params["mcpServers"]), None)
        self._conversations[id] = Steps(self._client, id, folder, tools)
        self._conversations[id].play(self._script.get("on_load" if "sessionId" in params else "on_start", []))
        return {"sessionId": id, "configOptions": self._options()}

    def _options(self) -> list[Json]:
        models = self._script.get("models", ["script"])
        option = {"id": "model", "name": "Model", "category": "model", "type": "select"}
        choices = [{"value": model, "name": model} for model in models]
        return [option | {"currentValue": self._model or models[0], "options": choices}]

    def _prompt(self, steps: Steps, blocks: list[Json]) -> Json:
        # Rules see only the last block. The brief before it quotes earlier requests, which would match again.
        *context, request = (block.get("text", "") for block in blocks)
        images = [block["mimeType"] for block in blocks if block["type"] == "image"]
        repo = os.environ.get("POLY_AGENT_FOLDER") or "lead"
        self._record(
            {
                "repo": repo,
                "request": request,
                "context": "\n".join(context),
                "session": steps.session,
                "images": images,
            }
        )
        rules = (
            r for r in self._script.get("rules", []) if r.get("when", "") in request and r.get("repo", repo) == repo
        )
        steps.tokens = None
        try:
            steps.play(next((rule["steps"] for rule in rules), _NO_RULE))
        except CancelledError:
            return {"stopReason": "cancelled"}
        return {"stopReason": "end_turn", "usage": steps.tokens}

    def _record(self, prompt: Json) -> None:
        if name := self._script.get("record"):
            with (self._script_file.parent / name).open("ab", buffering=0) as file:
                file.write(json.dumps(prompt | {"model": self._model, "pid": os.getpid()}).encode() + b"\n")
