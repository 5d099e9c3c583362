"""A bucket in memory, with a clock of its own. A test can act, or fail, between any two of its requests."""

import hashlib
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from obstore.exceptions import AlreadyExistsError, PreconditionError

from polyharness.handoff import store_check, store_listing
from polyharness.stores import bucket, journal, s3

_PAGE = 7


class MemoryBucket:
    url = "s3://memory/team"

    def __init__(self):
        self.config, self.objects = {}, {}
        self.now, self.skew = 1.8e9, 0
        """The server's time, and how far the machines' clocks are ahead of it."""
        self.listed = []
        """Every path that a listing has given."""
        self.before_request = lambda verb, path: None

    def put(self, path, content, mode="overwrite", use_multipart=False):
        self._request("put", path)
        if mode == "create" and path in self.objects:
            raise AlreadyExistsError(path)
        if isinstance(mode, dict) and (path not in self.objects or self._meta(path)["e_tag"] != mode["e_tag"]):
            raise PreconditionError(path)
        self.objects[path] = content, self.now
        written = self._meta(path)
        self._request("answer", path)
        return written

    def head(self, path):
        return self.get(path).meta

    def get(self, path):
        self._request("get", path)
        if path not in self.objects:
            raise FileNotFoundError(path)
        content = self.objects[path][0]
        return SimpleNamespace(meta=self._meta(path), bytes=lambda: content)

    def delete(self, paths):
        for path in [paths] if isinstance(paths, str) else paths:
            self._request("delete", path)
            self.objects.pop(path, None)

    def list(self, folder, offset=None, chunk_size=None):
        after = offset or ""
        while True:
            self._request("list", folder)
            page = sorted(path for path in self.objects if path.startswith(f"{folder}/") and path > after)[:_PAGE]
            self.listed += page
            yield list(map(self._meta, page))
            if len(page) < _PAGE:
                return
            after = page[-1]

    def _meta(self, path):
        content, written = self.objects[path]
        time = datetime.fromtimestamp(int(written), UTC)
        return {"path": path, "e_tag": hashlib.sha256(content).hexdigest()[:32], "last_modified": time, "version": None}

    def _request(self, verb, path):
        self.now += 0.3
        self.before_request(verb, path)


@pytest.fixture
def memory_bucket(monkeypatch, machine):
    """Only code that runs in the test's process can reach it. Its requests come one at a time, in a fixed order."""
    fake = MemoryBucket()
    machine.env["AWS_ACCESS_KEY_ID"] = "unused"
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "unused")
    monkeypatch.setattr(bucket, "obstore", SimpleNamespace(S3Store=SimpleNamespace(from_url=lambda *_, **__: fake)))
    monkeypatch.setattr(s3.S3Store, "answers_anyone", lambda store: False)
    for module in (s3, journal):
        monkeypatch.setattr(module, "side_by_side", map)
    clock = SimpleNamespace(time=lambda: fake.now + fake.skew, monotonic=lambda: fake.now)
    for module in (store_check, store_listing):
        monkeypatch.setattr(module, "time", clock)
    return fake
