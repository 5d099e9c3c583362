"""Reading a git folder without git. Each reader gives None for anything unusual, which means that git must be asked."""

import hashlib
import os
import re
import zlib
from collections.abc import Hashable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

OBJECT_ID = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")
_PLAIN_REF = re.compile(r"HEAD|refs(/\w[\w.+-]*)+", re.ASCII)
_LARGEST_LOOSE = 1 << 20
_MOST_PACKED_BYTES = 1 << 18


def read_ref(folder: Path, name: str) -> str | None:
    """The object id of HEAD or of a full ref name."""
    with suppress(OSError, ValueError):
        if _PLAIN_REF.fullmatch(name):
            target = _target_of(folder, name)
            if _PLAIN_REF.fullmatch(branch := target.removeprefix("ref: ")):
                target = _target_of(folder, branch)
            return target if OBJECT_ID.fullmatch(target) else None
    return None


def read_refs(folder: Path, prefixes: Sequence[str]) -> dict[str, str] | None:
    """None for a reftable, for very many, and for any that is symbolic, locked or oddly named."""
    packed, found = folder / "packed-refs", {}
    if (folder / "reftable").exists() or (packed.exists() and packed.stat().st_size > _MOST_PACKED_BYTES):
        return None

    def read_loose(name: str) -> None:
        if not _PLAIN_REF.fullmatch(name) or name.endswith((".lock", ".")) or ".." in name:
            raise ValueError(name)
        if (folder / name).is_dir():
            for path in (folder / name).iterdir():
                read_loose(f"{name}/{path.name}")
        elif (folder / name).exists():
            found[name] = (folder / name).read_text().strip()

    for prefix in prefixes:
        read_loose(prefix)
    under = tuple(f"{prefix}/" for prefix in prefixes)
    for id, _, name in (row.partition(" ") for row in (packed.read_text() if packed.exists() else "").split("\n")):
        if f"{name}/".startswith(under):
            found.setdefault(name, id)
    return dict(sorted(found.items())) if all(map(OBJECT_ID.fullmatch, found.values())) else None


def read_loose_object(folder: Path, kind: str, id: str) -> bytes | None:
    if not OBJECT_ID.fullmatch(id):
        return None
    with suppress(OSError, zlib.error), (folder / "objects" / id[:2] / id[2:]).open("rb") as file:
        whole = zlib.decompressobj().decompress(file.read(_LARGEST_LOOSE), _LARGEST_LOOSE)
        digest = hashlib.new("sha1" if len(id) == 40 else "sha256", whole, usedforsecurity=False).hexdigest()
        if digest == id and whole.startswith(f"{kind} ".encode()) and not _may_be_replaced(folder, id):
            return whole.partition(b"\0")[2]
    return None


def stamp(path: str) -> tuple[int, ...] | None:
    with suppress(OSError):
        status = os.stat(path)  # noqa: PTH116 - pathlib would take most of the time
        return status.st_ino, status.st_size, status.st_ctime_ns
    return None


def _target_of(folder: Path, name: str) -> str:
    """git packs a ref before it removes its file, so this order misses none."""
    with suppress(FileNotFoundError):
        return (folder / name).read_text().strip()
    packed = (folder / "packed-refs").read_bytes()
    end = packed.index(f" {name}\n".encode())
    return packed[packed.rfind(b"\n", 0, end) + 1 : end].decode()


def _may_be_replaced(folder: Path, id: str) -> bool:
    if (folder / "refs/replace" / id).exists() or (folder / "reftable").exists():
        return True
    if (version := stamp(packed := f"{folder}/packed-refs")) is None:
        return False
    return _has_packed_replacements(packed, version)


@lru_cache(maxsize=1024)
def _has_packed_replacements(file: str, _version: Hashable) -> bool:
    return b" refs/replace/" in Path(file).read_bytes()
