"""The class for each kind of store. Each is loaded only when it is used."""

from typing import TYPE_CHECKING

from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.stores.interface import WritableStore
from polyharness.stores.location import Location
from polyharness.stores.place import StorePath

if TYPE_CHECKING:
    from polyharness.stores.s3 import S3Store


def connect(home: Home, location: Location) -> WritableStore:
    place = StorePath.of(home, location)
    match location.kind:
        case "git":
            from polyharness.stores.git import GitStore

            return GitStore(location.url, home.cache / "stores" / f"{location.key}.git", place)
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
    return S3Store(location.url, home.cache / "stores" / f"{location.key}.sqlite")
