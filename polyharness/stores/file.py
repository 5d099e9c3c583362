"""A store in one file, to send to someone. It is a SQLite database, so a write is whole or absent."""

import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import Any

from polyharness.stores.interface import (
    FORMAT,
    LARGEST_FILE,
    PROBES,
    ConflictError,
    DamagedError,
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
    is_path,
    verified,
)
from polyharness.stores.location import StorePath

_APPLICATION_ID = int.from_bytes(b"poly")
_TABLES = (
    "CREATE TABLE entries (key TEXT PRIMARY KEY, version TEXT NOT NULL, header BLOB NOT NULL)",
    "CREATE TABLE objects (key TEXT, id TEXT, deflated BLOB NOT NULL, PRIMARY KEY (key, id))",
)
_UNDER = "key >= ?1 AND key < ?1 || '~'"
_BUSY_SECONDS = 300


class FileStore(WritableStore):
    def __init__(self, place: StorePath) -> None:
        self.url = str(place.path)
        self._place = place
        self._path = place.path

    def entries(self, *prefixes: str) -> list[Entry]:
        return self._entries(_UNDER, prefixes)

    def versions(self, *prefixes: str) -> dict[str, str]:
        query = f"SELECT key, version FROM entries WHERE {_UNDER}"
        with self._opened() as database:
            rows = (row for prefix in prefixes for row in database.execute(query, (prefix,)))
            return {key: version for key, version in rows if is_path(key)}

    def entries_at(self, versions: Mapping[str, str]) -> list[Entry]:
        return self._entries("key = ?", versions)

    def files(self, entries: Sequence[Entry]) -> list[StoredFile]:
        with self._opened() as database:
            return [file for entry in entries for file in self._files(database, entry)]

    def read(self, files: Sequence[StoredFile]) -> Iterator[bytes]:
        query = "SELECT CAST(deflated AS BLOB) FROM objects WHERE key = ? AND id = ?"
        with self._opened() as database:
            for file in files:
                rows = database.execute(query, (file.key, file.id)).fetchall()
                yield verified(file, zlib.decompressobj().decompress(rows[0][0], LARGEST_FILE) if rows else None)

    def put(
        self, key: str, summary: Mapping[str, Any], files: Iterable[tuple[str, bytes]], *, after: Entry | None
    ) -> Entry:
        with self._opened(writing=True) as database:
            newest = database.execute("SELECT version FROM entries WHERE key = ?", (key,)).fetchone()
            if newest != (after and (after.version,)):
                raise ConflictError(key)
            ids = {file.name: file.id for file in self._files(database, after)} if after else {}
            for name, content in checked_files(key, files):
                ids[name] = content_id(content)
                database.execute("REPLACE INTO objects VALUES (?, ?, ?)", (key, ids[name], zlib.compress(content, 3)))
            header = encode_header(key, summary, files=ids)
            database.execute("REPLACE INTO entries VALUES (?, ?, ?)", (key, content_id(header), header))
        return decode_entry(key, content_id(header), header)

    def unfinished(self, prefix: str) -> list[str]:
        return []  # A put is one transaction.

    def delete(self, *prefixes: str) -> None:
        with self._opened(writing=True) as database:
            for table in ("entries", "objects"):
                statement = f"DELETE FROM {table} WHERE substr(key, 1, length(?1)) = ?1"
                database.executemany(statement, [(prefix,) for prefix in prefixes])

    def purge(self) -> Remains:
        return Remains("Copies of the store's file.")  # SQLite has overwritten what it deleted.

    def probe(self) -> str | None:
        key = f"{PROBES}{os.urandom(8).hex()}"
        self.put(key, {}, [], after=None)
        self.delete(key)
        return None

    def _entries(self, condition: str, values: Iterable[str]) -> list[Entry]:
        query = f"SELECT key, version, CAST(header AS BLOB) FROM entries WHERE {condition}"
        with self._opened() as database:
            rows = {row for value in values for row in database.execute(query, (value,))}
            if any(content_id(header) != version for _, version, header in rows):
                raise DamagedError(self.url, "an entry does not match its hash")
            return [decode_entry(*row) for row in sorted(rows) if is_path(row[0])]

    def _files(self, database: sqlite3.Connection, entry: Entry) -> list[StoredFile]:
        row = database.execute("SELECT CAST(header AS BLOB) FROM entries WHERE key = ?", (entry.key,)).fetchone()
        return decode_files(entry.key, row[0]) if row else []

    @contextmanager
    def _opened(self, *, writing: bool = False) -> Iterator[sqlite3.Connection]:
        is_unmade = self._place.is_unmade()
        if not self._path.parent.is_dir():
            raise UnreachableStoreError(
                f"There is no folder {self._path.parent}.", hint="Make it, or give another path."
            )
        place = ":memory:" if is_unmade and not writing else self._path
        try:
            with closing(sqlite3.connect(place, timeout=_BUSY_SECONDS, isolation_level=None)) as database:
                database.execute("PRAGMA trusted_schema = OFF")
                database.execute("PRAGMA secure_delete = ON")
                database.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
                self._check_or_create(database, may_create=is_unmade)
                if not writing:
                    database.execute("COMMIT")  # A slow reader must not hold up writers.
                yield database
                database.commit()
            if writing:
                self._place.note_seen()
        except sqlite3.Error as error:
            raise self._explain(error) from error
        except (zlib.error, UnicodeDecodeError, TypeError) as error:
            raise DamagedError(self.url, "it is corrupt") from error

    def _check_or_create(self, database: sqlite3.Connection, *, may_create: bool) -> None:
        schema = sorted(sql for (sql,) in database.execute("SELECT sql FROM sqlite_master WHERE sql IS NOT NULL"))
        application, format, pages, page_size = (
            database.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("application_id", "user_version", "page_count", "page_size")
        )
        if not schema and not application and (may_create or pages <= 1):
            for statement in (
                *_TABLES,
                f"PRAGMA application_id = {_APPLICATION_ID}",
                f"PRAGMA user_version = {FORMAT}",
            ):
                database.execute(statement)
        elif application != _APPLICATION_ID:
            raise self._not_a_store()
        elif format > FORMAT:
            raise StoreError(f"A newer poly wrote {self.url}.", hint="Upgrade poly to open it.")
        elif self._path.stat().st_size < pages * page_size:
            raise DamagedError(self.url, "it is cut short")
        elif schema != list(_TABLES):  # A view or a trigger would be someone else's code.
            raise DamagedError(self.url, "its tables are not those of a store")

    def _explain(self, error: sqlite3.Error) -> StoreError:
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_NOTADB:
                return self._not_a_store()
            case sqlite3.SQLITE_FULL:
                return StoreError("The disk is full.", hint="Free some space and run the command again.")
            case sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_READONLY | sqlite3.SQLITE_BUSY | sqlite3.SQLITE_IOERR:
                hint = "Check its permissions and the free space."
                return RefusedWriteError(f"Cannot use {self.url}: {error}.", hint=hint)
            case _:
                return DamagedError(self.url, "it is cut short or corrupt")

    def _not_a_store(self) -> StoreError:
        return StoreError(f"{self.url} is not a poly session file.", hint="`poly share --file NEW.poly` makes one.")
