"""A small S3 server on loopback that can have the faults of real look-alikes. SeaweedFS has none of them."""

import hashlib
import json
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

POD_TOKEN, POD_KEY = "token-of-the-pod", "key-of-the-pod"


class SmallBucket(ThreadingHTTPServer):
    url = "s3://small/team"

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        self.objects, self.keys_seen = {}, set()
        self.ignores = set()
        """Headers that it pays no heed to."""
        self.anonymous = set()
        """What it allows without a signature: `list`, `get`."""
        self.keeps_versions = self.is_read_only = False


def _e_tag(content):
    return f'"{hashlib.sha256(content).hexdigest()[:32]}"'


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        query = {name: values[0] for name, values in parse_qs(urlsplit(self.path).query).items()}
        if self.path == "/pod-credentials":
            issued = {
                "AccessKeyId": POD_KEY,
                "SecretAccessKey": "s",
                "Token": "t",
                "Expiration": "2099-01-01T00:00:00Z",
            }
            self._reply(200 if self.headers["Authorization"] == POD_TOKEN else 401, json.dumps(issued).encode())
        elif not self._is_allowed("list" if "list-type" in query else "get"):
            self._reply(403)
        elif "list-type" in query:
            rows = (
                f"<Contents><Key>{key}</Key><Size>{len(content)}</Size><ETag>{_e_tag(content)}</ETag>"
                "<LastModified>2026-01-01T00:00:00Z</LastModified></Contents>"
                for key, content in sorted(self.server.objects.items())
                if key.startswith(query.get("prefix", "")) and key > query.get("start-after", "")
            )
            self._reply(200, f"<ListBucketResult>{''.join(rows)}</ListBucketResult>".encode())
        elif (content := self.server.objects.get(self._key)) is None:
            self._reply(404)
        else:
            self._reply(200, content, {"ETag": _e_tag(content), "Last-Modified": "Thu, 01 Jan 2026 00:00:00 GMT"})

    do_HEAD = do_GET  # noqa: N815 - the name that the library calls

    def do_PUT(self):
        content, old = self._body(), self.server.objects.get(self._key)
        absent, match = (
            name not in self.server.ignores and self.headers[name] for name in ("If-None-Match", "If-Match")
        )
        if self.server.is_read_only or not self._is_allowed("put"):
            self._reply(403)
        elif (absent and old is not None) or (match and (old is None or match != _e_tag(old))):
            self._reply(412)
        else:
            self.server.objects[self._key] = content
            version = {"x-amz-version-id": os.urandom(4).hex()} if self.server.keeps_versions else {}
            self._reply(200, b"", {"ETag": _e_tag(content), **version})

    def do_POST(self):
        keys = re.findall("<Key>(.*?)</Key>", self._body().decode())
        for key in keys:
            self.server.objects.pop(key, None)
        rows = "".join(f"<Deleted><Key>{key}</Key></Deleted>" for key in keys)
        self._reply(200, f"<DeleteResult>{rows}</DeleteResult>".encode())

    def log_message(self, *_):
        pass

    @property
    def _key(self):
        return unquote(urlsplit(self.path).path).removeprefix("/small/")

    def _body(self):
        return self.rfile.read(int(self.headers["Content-Length"] or 0))

    def _is_allowed(self, action):
        key = re.search("Credential=([^/]+)", self.headers["Authorization"] or "")
        self.server.keys_seen |= {key[1]} if key else set()
        return key or action in self.server.anonymous

    def _reply(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)


@pytest.fixture
def small_bucket(machine):
    """One that the test's own machine has a key for."""
    with SmallBucket() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        machine.env |= {"AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "only-for-loopback"}
        machine.env |= {"AWS_REGION": "us-east-1", "AWS_ENDPOINT_URL": server.endpoint}
        os.environ.update(machine.env)
        yield server
        server.shutdown()
