"""The class for each kind of store. Each is loaded only when it is used."""

import weakref
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from polyharness.base.errors import PolyError
from polyharness.base.files import locked
from polyharness.base.home import Cached, Home
from polyharness.stores.interface import WritableStore
from polyharness.stores.location import IN_USE, Location, StorePath

if TYPE_CHECKING:
    from polyharness.stores.s3 import S3Store

SomeStore = TypeVar("SomeStore")


def connect(home: Home, location: Location) -> WritableStore:
    place = StorePath.of(home, location)
    match location.kind:
        case "git":
            from polyharness.stores.git import GitStore

            return _holding_cache(home, location, GitStore(location.url, _cache(home, location.key, "git"), place))
        case "file":
            from polyharness.stores.file import FileStore

            assert place
            return FileStore(place)
        case "s3":
            return connect_bucket(home, location)


def connect_bucket(home: Home, location: Location) -> "S3Store":
    try:
        from polyharness.stores.s3 import S3Store
    except ImportError as error:
        hint = "Install poly again with its `s3` extra."
        raise PolyError("This poly was installed without support for S3.", hint=hint) from error
    return _holding_cache(home, location, S3Store(location.url, _cache(home, location.key, "sqlite")))


def _holding_cache(home: Home, location: Location, store: SomeStore) -> SomeStore:
    """One call reads what an earlier one fetched, so `poly clean` must stay away for as long as `store` lives."""
    held, lock_file = ExitStack(), _cache(home, location.key, IN_USE)
    held.enter_context(locked(lock_file, shared=True))
    weakref.finalize(store, held.close)
    lock_file.touch()
    return store


def _cache(home: Home, key: str, suffix: str) -> Path:
    return home.cached(Cached.STORES) / f"{key}.{suffix}"
