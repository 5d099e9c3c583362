"""Lines as gzipped pieces, each small enough for any store."""

import zlib
from collections.abc import Iterable, Iterator

from polyharness.base.errors import PolyError

_GZIP = 31
_PIECE_BYTES = 16_000_000
_LARGEST_PIECE = 64_000_000


def pack(name: str, lines: Iterable[bytes]) -> Iterator[tuple[str, bytes]]:
    """Files called `<name>.<number>.jsonl.gz`. The same lines give the same bytes, so a reader can skip them."""
    for number, piece in enumerate(_pieces(lines)):
        yield f"{name}.{number}.jsonl.gz", zlib.compress(b"".join(piece), wbits=_GZIP)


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


def _pieces(lines: Iterable[bytes]) -> Iterator[list[bytes]]:
    piece, size = [], 0
    for line in lines:
        piece.append(line + b"\n")
        if (size := size + len(line)) >= _PIECE_BYTES:
            yield piece
            piece, size = [], 0
    if piece:
        yield piece
