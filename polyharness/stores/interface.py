"""What every store does. It knows nothing of sessions: docs/reference/formats.md says what is kept under which key."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from polyharness.base.errors import PolyError

if TYPE_CHECKING:
    from polyharness.stores.journal import Journal

FORMAT = 1
LARGEST_FILE = 64_000_000
"""A file is held in memory whole, and git hosts refuse files over 100 MB. Cut larger content into pieces."""
PROBES = "probes/"

_PATH = re.compile(r"[a-z0-9]+([._-][a-z0-9]+)*(/[a-z0-9]+([._-][a-z0-9]+)*)*")
_SHA256 = re.compile("[0-9a-f]{64}")


@dataclass(frozen=True)
class Entry:
    """One version of what is kept under a key: a small summary, and a set of files."""

    key: str
    """Such as `sessions/<id>/<writer>`. No key is a folder of another."""
    version: str
    """Changes with each `put`."""
    summary: Mapping[str, Any] = field(compare=False)
    fault: str | None = None
    """Why this version of poly cannot read the entry. One bad entry must not hide the others."""


@dataclass(frozen=True)
class StoredFile:
    key: str
    name: str
    id: str
    """A hash of the content."""


@dataclass(frozen=True)
class Remains:
    """What outlives a deletion."""

    text: str
    is_everything: bool = False
    """The store keeps whatever is deleted, so nothing was erased."""


class Store(Protocol):
    url: str
    journal: "Journal | None" = None
    """Only a bucket has one, since nothing short of a listing shows what has changed in it."""

    def entries(self, *prefixes: str) -> list[Entry]:
        """The newest version of each key that starts with one of `prefixes`, by key. No file is fetched."""

    def versions(self, *prefixes: str) -> dict[str, str]:
        """Like `entries`, less the summaries, which can cost a request each."""
        return {entry.key: entry.version for entry in self.entries(*prefixes)}

    def stamp(self, *prefixes: str) -> str | None:
        """Changes whenever `versions` would, whoever wrote. None if the store has no quicker way to tell than that."""
        return None

    def entries_at(self, versions: Mapping[str, str]) -> list[Entry]:
        """For some of what `versions` has just listed. One that has moved on since may come at its newer version."""

    def files(self, entries: Sequence[Entry]) -> list[StoredFile]:
        """What entries that were just listed hold, by key and name. No file is fetched."""

    def read(self, files: Sequence[StoredFile]) -> Iterator[bytes]:
        """Each file's content, in order. Ask for many at once: they are fetched together."""

    def unfinished(self, prefix: str) -> list[str]:
        """Keys that have files and no entry, because their first `put` was killed or is still running."""

    def delete(self, *prefixes: str) -> None:
        """Remove the keys in the folders `prefixes`, and this machine's cache of them."""

    def mark(self, key: str) -> None:
        """Add an entry with nothing in it, such as a tombstone. Any store may have that, even a public one."""

    def purge(self) -> Remains:
        """Destroy what deletions have left in the store, as far as poly can."""

    def probe(self) -> str | None:
        """Write under `PROBES` and delete again. Raises StoreError if the store cannot be trusted with a session.

        Returns what people should know of a store that can.
        """


class WritableStore(Store, Protocol):
    """Only `Admission` gives one out, so no work reaches a store by any other way."""

    def put(
        self, key: str, summary: Mapping[str, Any], files: Iterable[tuple[str, bytes]], *, after: Entry | None
    ) -> Entry:
        """A new version: the files of `after`, with `files` added or replaced. Readers see all of it or none.

        Raises ConflictError unless `after` is the newest version, or is None for a new key.
        """

    def mark(self, key: str) -> None:
        self.put(key, {}, [], after=None)


class StoreError(PolyError):
    pass


class UnreachableStoreError(StoreError):
    pass


class RefusedWriteError(StoreError):
    """It may still be of use to someone who only reads it."""


class ConflictError(StoreError):
    def __init__(self, key: str) -> None:
        super().__init__(f"Someone else has just written {key} in the store.", hint="Run the command again.")


class DamagedError(StoreError):
    def __init__(self, what: str, reason: str) -> None:
        super().__init__(
            f"{what} is damaged: {reason}.", hint="Ask its author to share it again, to a new file or store."
        )


def is_path(text: str) -> bool:
    """Whether `text` can be a key or a file's name. These mean the same as a ref, a URL and a path on any system."""
    return len(text) <= 200 and _PATH.fullmatch(text) is not None


def checked_files(key: str, files: Iterable[tuple[str, bytes]]) -> Iterator[tuple[str, bytes]]:
    for name, content in files:
        if not is_path(name):
            raise ValueError(f"{name!r} cannot name a file in a store")
        if len(content) > LARGEST_FILE:
            raise StoreError(f"{key}/{name} is too large for a store.", hint="A file can be at most 64 MB.")
        yield name, content


def readable(entry: Entry) -> Entry:
    """`entry`, for a caller that cannot do without it."""
    if entry.fault == "newer":
        raise StoreError(f"A newer poly wrote {entry.key} in the store.", hint="Upgrade poly to open it.")
    if entry.fault:
        raise DamagedError(f"The store's entry {entry.key}", "its summary cannot be read")
    return entry


def encode_header(key: str, summary: Mapping[str, Any], **more: object) -> bytes:
    """The JSON object that holds an entry's format and its summary, and outside git its list of files."""
    if not is_path(key):
        raise ValueError(f"{key!r} cannot be a key in a store")
    return json.dumps({"format": FORMAT, "summary": summary, **more}, separators=(",", ":")).encode()


def decode_entry(key: str, version: str, header: bytes) -> Entry:
    fields = _fields(header)
    if isinstance(fields.get("format"), int) and fields["format"] > FORMAT:
        return Entry(key, version, {}, "newer")
    if fields.get("format") != FORMAT or not isinstance(fields.get("summary"), dict):
        return Entry(key, version, {}, "damaged")
    return Entry(key, version, fields["summary"])


def decode_files(key: str, header: bytes) -> list[StoredFile]:
    files = _fields(header).get("files")
    if not isinstance(files, dict) or not all(is_path(n) and _SHA256.fullmatch(str(id)) for n, id in files.items()):
        raise DamagedError(f"The store's entry {key}", "its list of files cannot be read")
    return [StoredFile(key, name, id) for name, id in sorted(files.items())]


def content_id(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def verified(file: StoredFile, content: bytes | None) -> bytes:
    if content is None or content_id(content) != file.id:
        reason = "it is missing" if content is None else "it does not match its hash"
        raise DamagedError(f"The stored file {file.key}/{file.name}", reason)
    return content


def _fields(header: bytes) -> dict[str, Any]:
    try:
        fields = json.loads(header)
    except (ValueError, RecursionError):
        return {}
    return fields if isinstance(fields, dict) else {}
