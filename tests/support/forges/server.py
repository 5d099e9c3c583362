"""An HTTP server on loopback that hands each request to a function."""

import json
import threading
import traceback
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    body: dict | None


@dataclass
class Answer:
    status: int = 200
    body: object = None
    """A string is sent as it is, and anything else as JSON."""
    headers: dict = field(default_factory=dict)


HANG_UP = Answer(0)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        url = urlsplit(self.path)
        content = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, url.path, dict(parse_qsl(url.query)), headers, json.loads(content or "null"))
        answer = self.server.answer(request)
        if answer is HANG_UP:
            self.close_connection = True
            return
        text = answer.body if isinstance(answer.body, str) else "" if answer.body is None else json.dumps(answer.body)
        self.send_response(answer.status)
        for name, value in {**answer.headers, "Content-Length": len(text.encode())}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text.encode())

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve  # noqa: N815

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """An exception in `handle` fails the test, when the `with` block ends."""

    request_queue_size = 128
    block_on_close = False

    def __init__(self, handle):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.handle = handle
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"
        self.requests = []
        self.faults = []

    def answer(self, request):
        self.requests.append(request)
        try:
            return self.handle(request)
        except Exception:  # noqa: BLE001
            self.faults.append(f"{request.method} {request.path}\n{traceback.format_exc()}")
            return Answer(418, {"message": self.faults[-1]})

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        assert not self.faults, self.faults[0]
