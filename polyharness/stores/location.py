"""Where a store is, however that was spelled."""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from shlex import quote
from typing import Literal, Self

from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.repos.address import Address
from polyharness.stores.interface import UnreachableStoreError

IN_USE = "in-use"
"""The suffix of the lock file that all users of a store's cache share. Its time is that of the last use."""
FILE_SUFFIX = ".poly"
_BUCKET_URL = re.compile(r"s3://[\w][\w.-]*(/[\w=+@-][\w.=+@-]*)*")


@dataclass(frozen=True)
class Location:
    """Two are equal when they name one store, as its ssh and https URLs do."""

    kind: Literal["git", "s3", "file"]
    identity: str
    url: str = field(compare=False)
    """It holds no credentials."""

    @classmethod
    def parse(cls, text: str) -> Self:
        if (text := text.strip()).startswith("s3://"):
            if not _BUCKET_URL.fullmatch(url := text.rstrip("/")):
                raise PolyError(
                    "That is not a bucket's URL.", hint="Write it as s3://bucket/prefix, with no credentials."
                )
            return cls("s3", url, url)
        address = Address.parse(text)
        is_file = address.host is None and (address.url.endswith(FILE_SUFFIX) or Path(address.url).is_file())
        return cls("file" if is_file else "git", address.identity, address.url)

    @property
    def is_on_disk(self) -> bool:
        return Path(self.url).is_absolute()

    @property
    def key(self) -> str:
        """A file name for what is cached about this store."""
        return hashlib.sha256(self.identity.encode(errors="replace")).hexdigest()[:16]


@dataclass(frozen=True)
class StorePath:
    """Of a store on a disk. It is made by the first write, but only once: a disk can be unmounted."""

    path: Path
    mark: Path | None = None
    """A file that is there once this machine has seen a store at `path`."""

    @classmethod
    def of(cls, home: Home, location: Location) -> Self | None:
        return cls(Path(location.url), home.data / "stores" / location.key / "seen") if location.is_on_disk else None

    def is_unmade(self) -> bool:
        """Whether nobody has written a store here yet. Raises if one was here and is gone."""
        if self.has_content():
            self.note_seen()
            return False
        if self.was_seen():
            raise UnreachableStoreError(
                f"The store {self.path} is gone.",
                hint="If its disk is not mounted, mount it. If it has moved, give its new path to `poly init --store`. "
                f"To start an empty one in its place, run `poly init --store {quote(str(self.path))}`.",
            )
        return self.path.parent.is_dir()

    def has_content(self) -> bool:
        try:
            return any(self.path.iterdir()) if self.path.is_dir() else self.path.stat().st_size > 0
        except (FileNotFoundError, NotADirectoryError):
            return False
        except OSError as error:
            message = f"Cannot reach the store {self.path}: {error.strerror}."
            raise UnreachableStoreError(message, hint="Check its permissions, and the disk that it is on.") from error

    def was_seen(self) -> bool:
        return self.mark is not None and self.mark.exists()

    def note_seen(self) -> None:
        if self.mark and not self.mark.exists():
            with suppress(OSError):  # A full disk must not stop a read.
                self.mark.parent.mkdir(parents=True, exist_ok=True)
                self.mark.touch()

    def start_afresh(self) -> None:
        if self.mark:
            self.mark.unlink(missing_ok=True)
        self.path.parent.mkdir(parents=True, exist_ok=True)
