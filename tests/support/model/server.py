"""The server that plays the script."""

import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.model.dialects import BY_PATH_ENDING
from tests.support.model.network import enter_empty_network
from tests.support.model.script import Fail, Request, Say, next_step


class ScriptedModel:
    """With `isolated`, the server and its agents share a network of their own, and can reach nothing else."""

    def __init__(self, *, isolated=True):
        self.rules = {}
        self.requests = []
        """What agents asked in their turns, oldest first. Side requests, such as for a title, are left out."""
        self.closed = threading.Event()
        self._thread = ThreadPoolExecutor(1)
        self.launcher = self._thread.submit(enter_empty_network).result() if isolated else []
        self._server = self._thread.submit(ThreadingHTTPServer, ("127.0.0.1", 0), _Handler).result()
        self._server.model = self
        self._thread.submit(self._server.serve_forever, 0.05)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def when(self, phrase, *steps):
        """A prompt that holds `phrase` gets these steps, one for each call. Any other prompt gets "OK."."""
        self.rules[phrase] = steps

    def reset(self):
        self.rules.clear()
        self.requests.clear()

    def saw(self, *phrases, agent=None):
        """The latest request that held every phrase, in its instructions, prompts or tool results; or None."""
        requests = (request for request in self.requests[::-1] if agent in (None, request.agent))
        return next((request for request in requests if all(phrase in request.text for phrase in phrases)), None)

    def wait_for(self, *phrases, agent=None, seconds=180):
        deadline = time.monotonic() + seconds
        while not (request := self.saw(*phrases, agent=agent)):
            assert time.monotonic() < deadline, f"{phrases} never reached the model"
            time.sleep(0.1)
        return request

    def close(self):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()
        self._thread.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model, path = self.server.model, self.path.partition("?")[0]
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        dialect = next((dialect for ending, dialect in BY_PATH_ENDING.items() if path.endswith(ending)), None)
        if dialect is None:
            self._fail(Fail(404, f"{path} is not scripted"))
            return
        body = json.loads(content)
        request = Request(dialect.name, list(dialect.items(body)), dialect.tools(body), body)
        if request.tools:
            step = next_step(dict(model.rules), request)
            model.requests.append(request)
        else:
            step = Say('{"title": "Scripted"}')
        match step:
            case Fail():
                self._fail(step)
            case Say():
                self._stream(dialect.say(self._chunks(step)))
            case _:
                self._stream(dialect.call(step, request))

    def log_message(self, *_):
        pass

    def _chunks(self, say):
        for chunk in re.findall(r"\s*\S+\s*", say.text) if say.pause else [say.text]:
            yield chunk
            self.server.model.closed.wait(say.pause)

    def _stream(self, events):
        with suppress(ConnectionError):  # A cancelled agent hangs up.
            self._begin(200, "text/event-stream")
            for event in events:
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def _fail(self, failure):
        self._begin(failure.status, "application/json")
        self.wfile.write(json.dumps({"error": {"code": failure.status, "message": failure.message}}).encode())

    def _begin(self, status, content_type):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.end_headers()
