"""The cache file that holds the graph's facts."""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import polyharness_graph
from polyharness.base.database import delete_database, is_damage
from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.repos.catalogue import index_folder
from polyharness_graph.index import Index

OWN, JOINED = "graph", "joined"


def existing_index(home: Home, name: str = OWN) -> Index | None:
    """None if it is missing, damaged, or was written by other code."""
    try:
        index = Index(index_path(home, name)) if index_path(home, name).exists() else None
        return index if index and index.state("code") == code_version() else None
    except sqlite3.DatabaseError:
        return None


@contextmanager
def writable_index(home: Home, name: str = OWN) -> Iterator[Index]:
    """For the holder of the index's lock."""
    try:
        if not (index := existing_index(home, name)):
            delete_database(index_path(home, name))
            index_folder(home).mkdir(parents=True, exist_ok=True)
            index = Index(index_path(home, name))
            index.set_state("code", code_version())
        yield index
    except sqlite3.DatabaseError as error:
        if not is_damage(error):
            hint = "Fix that and run `poly index` again."
            raise PolyError(f"Cannot write {index_path(home, name)}: {error}.", hint=hint) from error
        delete_database(index_path(home, name))
        raise PolyError(f"The index was damaged: {error}.", hint="Run `poly index` again to rebuild it.") from error


def index_path(home: Home, name: str = OWN) -> Path:
    return index_folder(home) / f"{name}.sqlite"


@cache
def code_version() -> str:
    """Any change to a reader can change the facts, and nobody should have to remember to say so."""
    digest = hashlib.sha256()
    for path in sorted(Path(polyharness_graph.__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()
