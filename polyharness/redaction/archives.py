"""The files inside a zip, tar or gzip archive. Office documents, jars and wheels are zips too."""

import gzip
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

_MOST_UNPACKED = 20_000_000
_MOST_MEMBERS = 5000
_COMPRESSED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ")
_UNREADABLE = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError),
    *(OSError, EOFError, RuntimeError, ValueError),
)


def files_in(content: bytes) -> Iterator[tuple[str, bytes]]:
    """Each name and content, for as long as they can be read and their total stays small."""
    left = _MOST_UNPACKED
    with suppress(*_UNREADABLE):
        for count, (name, stream) in enumerate(_members(content)):
            if left <= 0 or count >= _MOST_MEMBERS:
                return
            left -= len(unpacked := stream.read(left))
            yield name, unpacked


def _members(content: bytes) -> Iterator[tuple[str, IO[bytes] | gzip.GzipFile]]:
    if content.startswith(b"PK\3\4"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            yield from ((member.filename, archive.open(member)) for member in archive.infolist())
    elif (content.startswith(_COMPRESSED) or content[257:262] == b"ustar") and tarfile.is_tarfile(io.BytesIO(content)):
        with tarfile.open(fileobj=io.BytesIO(content)) as tar:
            yield from ((one.name, stream) for one in tar if one.isfile() and (stream := tar.extractfile(one)))
    elif content.startswith(_COMPRESSED[0]):
        yield "", gzip.GzipFile(fileobj=io.BytesIO(content))
