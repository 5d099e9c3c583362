"""A bucket's journal, which tells a reader which sessions were written without a listing of them all.

A writer leaves a mark before it writes a session's entry, and another after. The scheduled job lists the whole store,
writes down what it found as the check, and clears the marks that the check covers.
docs/reference/formats.md has the details.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from obstore.exceptions import BaseError, PermissionDeniedError

from polyharness.base.activity import timed
from polyharness.stores.bucket import Bucket, Fetched, side_by_side
from polyharness.stores.interface import content_id, is_path

_MARKS = "journal/marks/"
_CHECK = "journal/check.json.gz"
_SESSION_KEY = re.compile("sessions/([0-9a-f]+)/([0-9a-f]+)")
_MARK = re.compile(rf"{_MARKS}([0-9a-f]+)\.[0-9a-f]+\.(begun|done)-[0-9a-f-]+")
_ABSENT = (FileNotFoundError, PermissionDeniedError)
"""To someone who may not list the whole bucket, S3 refuses a missing object like a private one."""


class Mark(NamedTuple):
    path: str
    session: str
    is_done: bool
    """Otherwise the write is under way or its writer was killed, and the session can change with no further mark."""
    time: float
    """By the server's clock."""


class Written(NamedTuple):
    """One version of an entry."""

    version: str
    files: int


class Journal:
    def __init__(self, bucket: Bucket) -> None:
        self._bucket = bucket

    def begin(self, key: str) -> str | None:
        """Returns the mark, if `key` is a session's. It must stay if the write fails, which can still take effect."""
        if (found := _SESSION_KEY.fullmatch(key)) is None:
            return None
        self._bucket.client.put(path := f"{_MARKS}{found[1]}.{found[2]}.begun-{os.urandom(8).hex()}", b"")
        return path

    def finish(self, begun: str, written: Written, earlier: Written | None) -> None:
        """An entry only gains files, so the new mark sorts after those that it replaces, and no listing misses both."""

        def done(one: Written) -> str:
            return f"{begun.rpartition('.')[0]}.done-{one.files:09}-{content_id(one.version.encode())[:16]}"

        with suppress(BaseError, FileNotFoundError):  # The first mark is enough to make readers look.
            self._bucket.client.put(done(written), b"")
            self._bucket.client.delete([begun, *([done(earlier)] if earlier and earlier != written else [])])

    def marks(self) -> list[Mark]:
        with self._bucket.explained(), timed("S3", "list", self._bucket.url, _MARKS):
            named = ((_MARK.fullmatch(item["path"]), item) for item in self._bucket.list(_MARKS))
            return [Mark(m[0], m[1], m[2] == "done", item["last_modified"].timestamp()) for m, item in named if m]

    def clear(self, marks: Sequence[Mark]) -> None:
        if marks:
            with self._bucket.explained(), timed("S3", "delete", _MARKS):
                self._bucket.client.delete([mark.path for mark in marks])

    def check_version(self) -> str | None:
        with self._bucket.explained(), suppress(*_ABSENT), timed("S3", "head", _CHECK):
            return self._bucket.client.head(_CHECK)["e_tag"]
        return None

    def check(self) -> Fetched | None:
        with self._bucket.explained(), suppress(*_ABSENT):
            return self._bucket.get(_CHECK)
        return None

    def replace_check(self, content: bytes, *, after: str | None) -> bool:
        """False if another job has replaced the version `after` meanwhile."""
        with self._bucket.explained(), timed("S3", "put", _CHECK):
            return self._bucket.put_if(_CHECK, content, after) is not None

    def dated_versions(self, *prefixes: str) -> Iterator[tuple[str, str, float]]:
        """The key and version of each entry, and when it was written by the server's clock."""

        def rows(prefix: str) -> list[tuple[str, str, float]]:
            return [
                (key, item["e_tag"] or "", item["last_modified"].timestamp())
                for item in self._bucket.list(f"entries/{prefix}")
                if is_path(key := item["path"].removeprefix("entries/"))
            ]

        with self._bucket.explained(), timed("S3", "list", self._bucket.url, *prefixes):
            for some in side_by_side(rows, prefixes):
                yield from some
