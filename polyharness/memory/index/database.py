"""The index's SQLite file. When it is missing, damaged or from another version, it starts again from nothing."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from polyharness.base.database import delete_database, is_damage
from polyharness.base.errors import PolyError
from polyharness.base.files import locked
from polyharness.memory.index.reader import IndexReader
from polyharness.memory.index.writer import IndexWriter

Result = TypeVar("Result")

_VERSION = 1
_SCHEMA = f"""
BEGIN;
CREATE TABLE collections (name TEXT PRIMARY KEY, stamp TEXT NOT NULL);
CREATE TABLE documents (
    number INTEGER PRIMARY KEY, collection TEXT NOT NULL, key TEXT NOT NULL, id TEXT NOT NULL, stamp TEXT NOT NULL,
    audience TEXT NOT NULL, kind TEXT NOT NULL, state TEXT, time REAL, embedded INTEGER NOT NULL,
    UNIQUE (collection, key)
);
CREATE INDEX documents_by_id ON documents (id);
CREATE INDEX documents_to_embed ON documents (time) WHERE NOT embedded;
CREATE TABLE contents (document INTEGER PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE labels (name TEXT, value TEXT, document INTEGER, PRIMARY KEY (name, value, document)) WITHOUT ROWID;
CREATE INDEX labels_by_document ON labels (document);
CREATE TABLE traces (document INTEGER, writer TEXT, seq INTEGER NOT NULL, PRIMARY KEY (document, writer));
CREATE TABLE vectors (block INTEGER PRIMARY KEY, entries BLOB NOT NULL);
CREATE VIRTUAL TABLE passages USING fts5 (title, text, paths, hidden, label UNINDEXED, tokenize = 'porter unicode61');
PRAGMA user_version = {_VERSION};
COMMIT;
"""
_DAMAGE = (sqlite3.DatabaseError, ValidationError)


def use_index(path: Path, update: Callable[[IndexWriter], object], read: Callable[[IndexReader], Result]) -> Result:
    """Bring the index up to date, then read it. One process updates at a time, and any number read."""
    try:
        return _use(path, update, read)
    except _DAMAGE as error:
        if not is_damage(error):
            raise _unusable(path, error) from error
    with locked(path.with_suffix(".lock")):
        delete_database(path)
    try:
        return _use(path, update, read)
    except _DAMAGE as error:
        raise _unusable(path, error) from error


def _use(path: Path, update: Callable[[IndexWriter], object], read: Callable[[IndexReader], Result]) -> Result:
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    with locked(path.with_suffix(".lock")), closing(_connect(path)) as database:
        writer = IndexWriter(database)
        update(writer)
        writer.commit()
    with closing(sqlite3.connect(path, timeout=60)) as database:
        database.execute("BEGIN")  # All of one answer comes from one state of the index.
        return read(IndexReader(database))


def _connect(path: Path) -> sqlite3.Connection:
    with closing(sqlite3.connect(path, timeout=60)) as database:
        is_current = database.execute("PRAGMA user_version").fetchone() == (_VERSION,)
    if not is_current:
        delete_database(path)
        with closing(sqlite3.connect(path)) as database:
            database.executescript(f"PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; {_SCHEMA}")
    database = sqlite3.connect(path, timeout=60)
    database.executescript("PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON")
    return database


def _unusable(path: Path, error: Exception) -> PolyError:
    return PolyError(
        f"The search index {path} cannot be used: {error}.",
        hint="Check the disk's free space and that file's permissions. The file can be deleted.",
    )
