"""The path of a store on a disk. It is made by the first write, but only once: a disk can be unmounted."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from shlex import quote
from typing import Self

from polyharness.base.home import Home
from polyharness.stores.interface import UnreachableStoreError
from polyharness.stores.location import Location


@dataclass(frozen=True)
class StorePath:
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
