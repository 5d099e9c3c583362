"""The cache file that holds the graph's facts."""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import polyharness_graph
from polyharness.errors import PolyError
from polyharness.home import Home
from polyharness.repos.catalogue import index_folder
from polyharness_graph.index import Index


def existing_index(home: Home) -> Index | None:
    """None if it is missing, damaged, or was written by other code."""
    try:
        index = Index(index_path(home)) if index_path(home).exists() else None
        return index if index and index.state("code") == _code_version() else None
    except sqlite3.DatabaseError:
        return None


@contextmanager
def writable_index(home: Home) -> Iterator[Index]:
    """For the holder of the index's lock."""
    try:
        if not (index := existing_index(home)):
            _delete(home)
            index = Index(index_path(home))
            index.set_state("code", _code_version())
        yield index
    except sqlite3.OperationalError as error:
        raise PolyError(
            f"Cannot write {index_path(home)}: {error}.", hint="Mend that and run `poly index` again."
        ) from error
    except sqlite3.DatabaseError as error:
        _delete(home)
        raise PolyError(f"The index was damaged: {error}.", hint="Run `poly index` again to rebuild it.") from error


def index_path(home: Home) -> Path:
    return index_folder(home) / "graph.sqlite"


def _delete(home: Home) -> None:
    for suffix in ("", "-wal", "-shm"):
        Path(f"{index_path(home)}{suffix}").unlink(missing_ok=True)


@cache
def _code_version() -> str:
    """Any change to a reader can change the facts, and nobody should have to remember to say so."""
    digest = hashlib.sha256()
    for path in sorted(Path(polyharness_graph.__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()
