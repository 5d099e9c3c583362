"""Lines as gzipped pieces, each small enough for any store."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from polyharness.base.errors import PolyError

Item = TypeVar("Item")

_GZIP = 31
_PIECE_BYTES = 16_000_000
_LARGEST_PIECE = 64_000_000


def pack(name: str, lines: Iterable[bytes]) -> Iterator[tuple[str, bytes]]:
    """Files called `<name>.<number>.jsonl.gz`. The same lines give the same bytes, so a reader can skip them."""
    for number, piece in enumerate(in_batches(lines, len, _PIECE_BYTES)):
        yield f"{name}.{number}.jsonl.gz", zlib.compress(b"\n".join([*piece, b""]), wbits=_GZIP)


def unpack(content: bytes, what: str) -> list[bytes]:
    """A piece is someone else's data, so it is not allowed to unfold without limit."""
    inflater = zlib.decompressobj(_GZIP)
    try:
        lines = inflater.decompress(content, _LARGEST_PIECE).splitlines()
    except zlib.error:
        lines = []
    if not inflater.eof:
        raise damaged(what)
    return lines


def damaged(what: str, option: str = "--force") -> PolyError:
    return PolyError(f"{what} is damaged.", hint=f"`poly team publish {option}` replaces it.")


def in_batches(items: Iterable[Item], size_of: Callable[[Item], int], enough: int) -> Iterator[list[Item]]:
    """Each batch ends with the item that brings it to `enough`."""
    batch, size = [], 0
    for item in items:
        batch.append(item)
        if (size := size + size_of(item)) >= enough:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
