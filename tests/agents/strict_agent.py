"""An ACP agent that refuses whatever it has not advertised. Its argument is its settings, as JSON.

`abilities` and `methods` are what it advertises. With `login`, it opens no conversation until that file exists, and
with `every_start` not until it has also been told the method. Its prompt is a JSON list of notifications to send. Each
call is added to the file `calls`.
"""

import json
import sys
from pathlib import Path

from polyharness.agents.scripted.peer import Peer, RpcError


def serve(abilities=None, methods=(), login=None, every_start=False, calls=None, protocol=1, version="9.9.9"):
    peer, abilities, told = Peer(sys.stdin.buffer, sys.stdout.buffer), abilities or {}, []
    sessions = abilities.get("sessionCapabilities", {})

    def answer(method, params):
        signed_in = not login or (Path(login).exists() and (told or not every_start))
        if calls:
            with Path(calls).open("a") as file:
                file.write(f"{method}\n")
        if "additionalDirectories" in params and "additionalDirectories" not in sessions:
            raise RpcError("Invalid params", -32602)
        match method:
            case "initialize":
                about = {"agentInfo": {"name": "strict", "version": version}, "authMethods": methods}
                return {"protocolVersion": protocol, "agentCapabilities": abilities, **about}
            case "auth/status":
                return {"state": "authenticated" if signed_in else "unauthenticated"}
            case "authenticate":
                print("Visit https://login.example/device", file=sys.stderr, flush=True)
                told.append(Path(login).touch() or True)
            case "session/new" | "session/load" | "session/resume" if not signed_in:
                raise RpcError("Authentication required", -32000)
            case "session/new":
                return {"sessionId": "one", "modes": None}
            case "session/prompt":
                for name, fields in json.loads(params["prompt"][-1]["text"]):
                    peer.notify(name, {"sessionId": "one", "update": fields})
                return {"stopReason": "end_turn"}
        return {}

    peer.listen(answer, lambda *_: None)


if __name__ == "__main__":
    settings = json.loads(sys.argv[1])
    Path(settings["login"]).touch() if "--login" in sys.argv else serve(**settings)
