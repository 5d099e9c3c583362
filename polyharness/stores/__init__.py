"""Where a team shares sessions, and whatever else it keeps together."""

from polyharness.base.home import Home
from polyharness.stores.interface import (
    ConflictError,
    Entry,
    RefusedWriteError,
    Store,
    StoredFile,
    StoreError,
    UnreachableStoreError,
    WritableStore,
)
from polyharness.stores.kinds import connect
from polyharness.stores.location import Location

__all__ = [
    "ConflictError",
    "Entry",
    "Location",
    "RefusedWriteError",
    "Store",
    "StoreError",
    "StoredFile",
    "UnreachableStoreError",
    "WritableStore",
    "open_store",
]


def open_store(home: Home, location: Location) -> Store:
    """To read and to erase; `Admission` opens one to write. Nothing is contacted until the store is used."""
    return connect(home, location)
