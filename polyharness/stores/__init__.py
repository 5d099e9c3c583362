"""Where a team shares sessions, and whatever else it keeps together."""

from polyharness.errors import PolyError
from polyharness.home import Home
from polyharness.stores.interface import (
    ConflictError,
    Entry,
    RefusedWriteError,
    Store,
    StoredFile,
    StoreError,
    UnreachableStoreError,
)
from polyharness.stores.location import Location
from polyharness.stores.place import Place

__all__ = [
    "ConflictError",
    "Entry",
    "Location",
    "RefusedWriteError",
    "Store",
    "StoreError",
    "StoredFile",
    "UnreachableStoreError",
    "open_store",
]


def open_store(home: Home, location: Location) -> Store:
    """Nothing is contacted until the store is used."""
    cache, place = home.cache / "stores" / location.key, Place.of(home, location)
    match location.kind:
        case "git":
            from polyharness.stores.git import GitStore

            return GitStore(location.url, cache.with_suffix(".git"), place)
        case "file":
            from polyharness.stores.file import FileStore

            assert place
            return FileStore(place)
        case "s3":
            try:
                from polyharness.stores.s3 import S3Store
            except ImportError as error:
                hint = "Install poly again with its `s3` extra."
                raise PolyError("This poly was installed without support for S3.", hint=hint) from error
            return S3Store(location.url, cache.with_suffix(".sqlite"))
