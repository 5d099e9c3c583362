"""Lines by id in a SQLite file, so that changing a few costs no more than those few. A damaged one starts empty."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from polyharness.base.database import delete_database, is_damage
from polyharness.base.errors import PolyError

# A removed line can be a forgotten session's. It is overwritten, and no write-ahead log keeps a copy.
_SETTINGS = "PRAGMA secure_delete = ON; PRAGMA synchronous = NORMAL"
_SCHEMA = """
PRAGMA page_size = 16384;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, text TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS lines (id TEXT NOT NULL, revision TEXT, stamp TEXT, rank REAL, content BLOB NOT NULL);
CREATE INDEX IF NOT EXISTS lines_by_id ON lines (id, revision, stamp);
CREATE INDEX IF NOT EXISTS lines_by_rank ON lines (rank, id) WHERE rank IS NOT NULL;
CREATE TABLE IF NOT EXISTS changes (number INTEGER PRIMARY KEY, earlier TEXT, later TEXT, ids TEXT);
PRAGMA user_version = 2;
COMMIT;
"""
_AT_ONCE = 200
_CHANGES_KEPT = 100
_AMONG = "WHERE id IN (SELECT value FROM json_each(?))"
_STAMP = "stamp"

_Statement = tuple[str, Sequence[Sequence[object]]]


class Line(NamedTuple):
    revision: str
    """Of whatever the line was made from."""
    content: bytes
    rank: float | None = None


@dataclass(frozen=True)
class LineCache:
    """No call keeps the file open, so a slow reader holds up nobody."""

    path: Path

    def revisions(self, ids: Iterable[str] | None = None) -> dict[str, str]:
        return self._column("revision", ids)

    def stamps(self, ids: Iterable[str] | None = None) -> dict[str, str]:
        """A hash of each line."""
        return self._column("stamp", ids)

    def count(self, prefix: str = "") -> int:
        """Of the lines whose id starts with `prefix`."""
        among = ("WHERE id >= ?1 AND id < ?1 || char(1114111)", prefix) if prefix else ("",)
        return sum(count for (count,) in self._read(f"SELECT count(*) FROM lines {among[0]}", *among[1:]))

    def stamp(self) -> str:
        """Changes with each `replace`."""
        return self.note(_STAMP)

    def changed_since(self, stamp: str) -> set[str] | None:
        """The ids that were replaced or removed since the cache had `stamp`. None if that is no longer known."""
        query = """SELECT earlier, later, ids FROM changes
                   WHERE number >= (SELECT max(number) FROM changes WHERE earlier = ?) ORDER BY number"""
        changed = set()
        for earlier, later, ids in self._read(query, stamp):
            if earlier != stamp:
                return None
            stamp = later
            changed.update(json.loads(ids))
        return changed if stamp and stamp == self.stamp() else None

    def lines(self, ids: Iterable[str]) -> Iterator[tuple[str, Line]]:
        """In the order given, less those that are not here. One that does not match its hash is removed."""
        query = f"SELECT id, stamp, revision, content, rank FROM lines {_AMONG}"
        remaining = iter(ids)
        while batch := list(islice(remaining, _AT_ONCE)):
            rows = self._read(query, json.dumps(batch))
            found = {id: line for id, stamp, *rest in rows if _stamp_of(line := Line(*rest)) == stamp}
            self.replace({id: None for id, *_ in rows if id not in found})
            yield from ((id, found[id]) for id in batch if id in found)

    def ranked(self, containing: bytes = b"") -> Iterator[bytes]:
        """Highest first, read as they are consumed."""
        query = f"""SELECT rank, id, content FROM lines
                    WHERE rank IS NOT NULL AND (rank, id) < (?, ?) AND instr(content, ?)
                    ORDER BY rank DESC, id DESC LIMIT {_AT_ONCE}"""
        last = (float("inf"), "")
        while rows := self._read(query, *last, containing):
            yield from (content for _, _, content in rows)
            last = rows[-1][:2]

    def replace(self, lines: Mapping[str, Line | None]) -> None:
        """All or none. None removes a line."""
        if lines:
            rows = [(id, one.revision, _stamp_of(one), one.rank, one.content) for id, one in lines.items() if one]
            stamp = os.urandom(8).hex()
            change = "INSERT INTO changes VALUES (NULL, (SELECT text FROM notes WHERE name = ?), ?, ?)"
            self._write(
                ("DELETE FROM lines WHERE id = ?", [(id,) for id in lines]),
                ("INSERT INTO lines VALUES (?, ?, ?, ?, ?)", rows),
                (change, [(_STAMP, stamp, json.dumps(list(lines)))]),
                ("DELETE FROM changes WHERE number <= last_insert_rowid() - ?", [(_CHANGES_KEPT,)]),
                _noting(_STAMP, stamp),
            )

    def note(self, name: str) -> str:
        """Notes last exactly as long as the lines do."""
        return next((text for (text,) in self._read("SELECT text FROM notes WHERE name = ?", name)), "")

    def set_note(self, name: str, text: str) -> None:
        self._write(_noting(name, text))

    def _column(self, name: str, ids: Iterable[str] | None) -> dict[str, str]:
        query = f"SELECT id, {name} FROM lines"
        return dict(self._read(query) if ids is None else self._read(f"{query} {_AMONG}", json.dumps(list(ids))))

    def _read(self, query: str, *values: object) -> list[Any]:
        if not self.path.exists():
            return []
        try:
            with closing(self._connect()) as database:
                return database.execute(query, values).fetchall()
        except sqlite3.DatabaseError as error:
            self._start_again(error)
            return []

    def _write(self, *statements: _Statement) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        for _ in range(2):
            self.path.touch(mode=0o600)
            try:
                with closing(self._connect()) as database, database:
                    database.execute("BEGIN IMMEDIATE")
                    for statement, rows in statements:
                        database.executemany(statement, rows)
                return
            except sqlite3.DatabaseError as error:
                self._start_again(error)

    def _connect(self) -> sqlite3.Connection:
        database = sqlite3.connect(self.path, timeout=60, isolation_level=None)
        try:
            is_new = database.execute("PRAGMA user_version").fetchone() < (2,)
            database.executescript(f"{_SCHEMA * is_new}{_SETTINGS}")
        except sqlite3.DatabaseError:
            database.close()
            raise
        return database

    def _start_again(self, error: sqlite3.DatabaseError) -> None:
        if not is_damage(error):
            hint = "Check the disk's free space and that file's permissions. The file can be deleted."
            raise PolyError(f"The cache {self.path} cannot be used: {error}.", hint=hint) from error
        delete_database(self.path)


def _noting(name: str, text: str) -> _Statement:
    return "REPLACE INTO notes VALUES (?, ?)", [(name, text)]


def _stamp_of(line: Line) -> str:
    return hashlib.sha256(line.content).hexdigest()[:16]
