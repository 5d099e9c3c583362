"""A store in an S3-compatible bucket. Files are named by their hash, and a header is replaced by conditional write.

Headers are cached by their ETag.
"""

import os
import re
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from obstore.exceptions import (
    BaseError,
    PermissionDeniedError,
    UnauthenticatedError,
)

from polyharness.base.activity import timed
from polyharness.base.files import locked, write_atomically
from polyharness.stores.bucket import Bucket, side_by_side
from polyharness.stores.interface import (
    PROBES,
    ConflictError,
    Entry,
    RefusedWriteError,
    Remains,
    StoredFile,
    StoreError,
    UnreachableStoreError,
    WritableStore,
    checked_files,
    content_id,
    decode_entry,
    decode_files,
    encode_header,
    verified,
)
from polyharness.stores.journal import Journal, Written

if TYPE_CHECKING:
    from obstore import PutResult

_PROBE_HOLDS_SECONDS = 7 * 24 * 3600
# The client takes a way of signing in only if all of its variables are set.
_SIGN_INS = (
    ("AWS_ACCESS_KEY_ID",),
    ("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"),
    ("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",),
    ("AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
    ("AWS_METADATA_ENDPOINT",),
)
_KEEPS_VERSIONS = (
    "The bucket keeps the versions of what is deleted, so `poly forget` only hides a session there. To erase it, give "
    "the bucket a lifecycle rule that expires noncurrent versions, or delete them yourself."
)


class S3Store(WritableStore):
    def __init__(self, url: str, cache: Path) -> None:
        self.url = url
        self._cache = cache
        # With no key the client would wait on a cloud's metadata address, which a laptop does not have.
        if not any(all(map(os.environ.get, names)) for names in _SIGN_INS):
            hint = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, as `aws configure export-credentials` prints them."
            raise UnreachableStoreError(f"There are no credentials for the store {url}.", hint=hint)
        self._bucket = Bucket(url)
        self.journal: Journal = Journal(self._bucket)
        # One name can mean another bucket at another endpoint.
        endpoint = content_id(str(self._bucket.client.config.get("endpoint")).encode())[:16]
        self._probed = cache.with_suffix(f".{endpoint}.probed")

    def entries(self, *prefixes: str) -> list[Entry]:
        return self.entries_at(self.versions(*prefixes))

    def versions(self, *prefixes: str) -> dict[str, str]:
        return {key: version for key, version, _ in self.journal.dated_versions(*prefixes)}

    def entries_at(self, versions: Mapping[str, str]) -> list[Entry]:
        with self._bucket.explained():
            return [decode_entry(key, *found) for key, found in sorted(self._headers(versions).items())]

    def files(self, entries: Sequence[Entry]) -> list[StoredFile]:
        with self._bucket.explained():
            headers = self._headers({entry.key: entry.version for entry in entries})
        return [file for e in entries if e.key in headers for file in decode_files(e.key, headers[e.key][1])]

    def read(self, files: Sequence[StoredFile]) -> Iterator[bytes]:
        with self._bucket.explained():
            found = side_by_side(lambda file: self._bucket.get(f"objects/{file.key}/{file.id}"), files)
            for file, one in zip(files, found, strict=True):
                yield verified(file, one.content if one else None)

    def put(
        self, key: str, summary: Mapping[str, Any], files: Iterable[tuple[str, bytes]], *, after: Entry | None
    ) -> Entry:
        def upload(file: tuple[str, bytes]) -> tuple[str, str]:
            id = content_id(file[1])
            with timed("S3", "put", f"objects/{key}/{id}"):
                self._bucket.client.put(f"objects/{key}/{id}", file[1], use_multipart=False)
            return file[0], id

        if summary and not self._was_probed_lately():  # A mere mark has nothing to lose.
            self.probe()
        ids = {file.name: file.id for file in self.files([after])} if after else {}
        earlier = Written(after.version, len(ids)) if after else None
        with self._bucket.explained(), timed("S3", "put", f"entries/{key}"):
            ids |= dict(side_by_side(upload, checked_files(key, files)))
            header = encode_header(key, summary, files=ids)
            begun = self.journal.begin(key)
            if (written := self._bucket.put_if(f"entries/{key}", header, after.version if after else None)) is None:
                raise ConflictError(key)
            entry = decode_entry(key, written["e_tag"] or "", header)
            if begun:
                self.journal.finish(begun, Written(entry.version, len(ids)), earlier)
        return entry

    def unfinished(self, prefix: str) -> list[str]:
        with self._bucket.explained(), timed("S3", "list", self.url, f"objects/{prefix}"):
            paths = (item["path"] for item in self._bucket.list(f"objects/{prefix}"))
            keys = {path.removeprefix("objects/").rpartition("/")[0] for path in paths}
        return sorted(keys - self.versions(prefix).keys())

    def delete(self, *prefixes: str) -> None:
        with self._bucket.explained(), timed("S3", "delete", *prefixes):
            for folder in ("entries", "objects"):
                if paths := [item["path"] for prefix in prefixes for item in self._bucket.list(f"{folder}/{prefix}")]:
                    self._bucket.client.delete(paths)
        with self._opened_cache() as cache:
            cache.executemany("DELETE FROM headers WHERE key >= ?1 AND key < ?1 || '~'", [(p,) for p in prefixes])

    def purge(self) -> Remains:
        with self._probe_object() as (_, written):
            if written["version"]:
                return Remains(_KEEPS_VERSIONS, is_everything=True)
        return Remains("The bucket's backups and replicas, and any versions from a time when it kept them.")

    def probe(self) -> str | None:
        self._probed.unlink(missing_ok=True)
        with self._probe_object() as (path, written):
            answers = {
                "ignores If-None-Match": self._bucket.put_if(path, b"", None),
                "ignores If-Match": self._bucket.put_if(path, b"", '"0"'),
                "refuses a write whose If-Match is right": not self._bucket.put_if(
                    path, b"", written["e_tag"] or '"0"'
                ),
            }
        if fault := next((fault for fault, is_there in answers.items() if is_there), None):
            raise StoreError(
                f"The bucket {self.url} {fault}, so one writer could silently replace another's work.",
                hint="Use a service that has conditional writes, as Amazon S3 does, or a git repo as the store.",
            )
        write_atomically(self._probed, "")
        return _KEEPS_VERSIONS if written["version"] else None

    def answers_anyone(self) -> bool:
        """Whether it lists its objects, or gives one, to a request that is not signed."""
        stranger = Bucket(self.url, signed=False).client
        with self._bucket.explained(), timed("S3", "get unsigned", self.url):
            if _is_allowed(stranger.list_with_delimiter):
                return True
            # Without the right to list, a missing object is refused like a private one.
            if stored := next(iter(self._bucket.client.list("entries", chunk_size=1)), None):
                return _is_allowed(lambda: stranger.head(stored[0]["path"]))
            with suppress(RefusedWriteError), self._probe_object() as (path, _):
                return _is_allowed(lambda: stranger.head(path))
        return False  # It is empty, and nothing can be put there.

    @contextmanager
    def _probe_object(self) -> Iterator[tuple[str, "PutResult"]]:
        path = f"{PROBES}{os.urandom(8).hex()}"
        with self._bucket.explained(), timed("S3", "probe", self.url):
            try:
                written = self._bucket.client.put(path, b"")
            except PermissionDeniedError as error:
                hint = "Ask for s3:PutObject and s3:DeleteObject on it."
                raise RefusedWriteError(f"The bucket {self.url} refused a write.", hint=hint) from error
            try:
                yield path, written
            finally:
                self._bucket.client.delete(path)

    def _was_probed_lately(self) -> bool:
        return self._probed.exists() and 0 <= time.time() - self._probed.stat().st_mtime < _PROBE_HOLDS_SECONDS

    def _headers(self, versions: Mapping[str, str]) -> dict[str, tuple[str, bytes]]:
        query = "SELECT version, header FROM headers WHERE key = ? AND version = ?"
        with self._opened_cache() as cache:
            found = {pair[0]: row for pair in versions.items() if (row := cache.execute(query, pair).fetchone())}
            missing = [key for key in versions if key not in found]
            for key, row in zip(
                missing, side_by_side(lambda key: self._bucket.get(f"entries/{key}"), missing), strict=True
            ):
                if row:
                    found[key] = row.version, row.content
                    cache.execute("REPLACE INTO headers VALUES (?, ?, ?)", (key, *found[key]))
        return found

    @contextmanager
    def _opened_cache(self) -> Iterator[sqlite3.Connection]:
        with locked(self._cache.with_suffix(".lock")):
            try:
                with closing(sqlite3.connect(self._cache)) as cache, cache:
                    cache.execute("PRAGMA secure_delete = ON")
                    cache.execute(
                        "CREATE TABLE IF NOT EXISTS headers (key TEXT PRIMARY KEY, version TEXT, header BLOB)"
                    )
                    yield cache
            except sqlite3.Error as error:
                self._cache.unlink(missing_ok=True)
                raise StoreError(
                    f"The store's cache failed: {error}.", hint="It has been deleted. Try again."
                ) from error


def _is_allowed(request: Callable[[], object]) -> bool:
    try:
        request()
    except (PermissionDeniedError, UnauthenticatedError, FileNotFoundError):
        return False
    except BaseError as error:
        if not re.search(r"status code: 4(?!29)\d\d", str(error)):  # The client has no types for a refused listing.
            raise
        return False
    return True
