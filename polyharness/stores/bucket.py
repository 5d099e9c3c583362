"""The objects of an S3-compatible bucket. Credentials, region and endpoint come from the usual AWS_* variables."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta
from itertools import chain, islice
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from obstore import store as obstore
from obstore.exceptions import AlreadyExistsError, BaseError, PreconditionError

from polyharness.base.activity import timed
from polyharness.base.text import shorten
from polyharness.stores.interface import UnreachableStoreError

if TYPE_CHECKING:
    from obstore import ObjectMeta, PutResult

Item = TypeVar("Item")
Result = TypeVar("Result")

_AT_ONCE = 16
_HINT = "Check the bucket's name, and AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION and AWS_ENDPOINT_URL."


class Fetched(NamedTuple):
    version: str
    content: bytes
    time: float
    """When it was written, by the server's clock."""


class Bucket:
    def __init__(self, url: str, *, signed: bool = True) -> None:
        self.url = url
        with self.explained():
            self.client = obstore.S3Store.from_url(
                url,
                client_options={"allow_http": True, "timeout": timedelta(minutes=2)},
                retry_config={"max_retries": 4, "retry_timeout": timedelta(seconds=30)},
                config=None if signed else {"skip_signature": True},
            )

    def list(self, prefix: str) -> Iterator["ObjectMeta"]:
        """The client lists whole folders only, so part of a name is found by starting just before it."""
        folder, _, part = prefix.rpartition("/")
        # Before `0` comes `/`, which would make an empty name.
        before = f"{folder}/{part[:-1]}{chr(ord(part[-1]) - 1).replace('/', '.')}~" if part else None
        for item in chain.from_iterable(self.client.list(folder, offset=before, chunk_size=1000)):
            if (path := item["path"]).startswith(prefix):
                yield item
            elif path > prefix:
                return

    def get(self, path: str) -> Fetched | None:
        with suppress(FileNotFoundError), timed("S3", "get", path):
            result = self.client.get(path)
            return Fetched(result.meta["e_tag"] or "", bytes(result.bytes()), result.meta["last_modified"].timestamp())
        return None

    def put_if(self, path: str, content: bytes, e_tag: str | None) -> "PutResult | None":
        """None unless the object has `e_tag`, or with no `e_tag` is not there yet."""
        with suppress(AlreadyExistsError, PreconditionError, FileNotFoundError):
            return self.client.put(path, content, mode={"e_tag": e_tag} if e_tag else "create")
        return None

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except (BaseError, FileNotFoundError) as error:
            cause = shorten(str(error).partition("\n")[0], 300)
            raise UnreachableStoreError(f"Cannot use the store {self.url}: {cause}", hint=_HINT) from error


def side_by_side(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """In order, and a few at a time, so that memory does not grow with the number of items."""
    remaining = iter(items)
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        while batch := list(islice(remaining, _AT_ONCE)):
            yield from pool.map(work, batch)
