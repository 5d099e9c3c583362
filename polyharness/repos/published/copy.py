"""This machine's copy of a store's published graph: its files as they came, and the list of repos once checked."""

import json
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from polyharness.base.errors import PolyError
from polyharness.base.files import locked, remove_tree, write_atomically
from polyharness.base.git_files import stamp
from polyharness.base.home import Cached, Home
from polyharness.base.packing import unpack

STALE_SECONDS = 7 * 86_400


class PublishedRepo(NamedTuple):
    name: str
    url: str
    identity: str
    sha: str
    default_branch: str | None
    facts: str


@dataclass(frozen=True)
class EditionContents:
    store: str
    edition: str
    indexed_at: float
    files: dict[str, str]
    """From each file's name in the store to its name here."""
    gaps: list[tuple[str, str, str | None]]
    repos: list[PublishedRepo]


@dataclass(frozen=True)
class GraphCopy:
    folder: Path

    @classmethod
    def of(cls, home: Home, store_key: str) -> Self:
        return cls(_folder(home) / store_key)

    def stamp(self) -> str:
        return f"{self.folder.name}:{stamp(str(self._contents_file))}"

    def contents(self) -> EditionContents | None:
        with suppress(FileNotFoundError, ValueError, LookupError, TypeError):
            saved = json.loads(self._contents_file.read_bytes())
            return EditionContents(**saved | {"repos": [PublishedRepo(*row) for row in saved["repos"]]})
        return None

    def is_all_of(self, edition: str) -> bool:
        held = self.contents()
        return bool(held and held.edition == edition and self.files().issuperset(held.files.values()))

    def files(self) -> set[str]:
        return {path.name for path in self.folder.iterdir()} if self.folder.exists() else set()

    def lines(self, contents: EditionContents, kind: str) -> Iterator[bytes]:
        """Unchecked. A file that is missing or damaged gives none, and is fetched again by the next sync.

        The files that arrived last come first, so whoever looks for what has changed can stop early.
        """
        paths = [self.folder / own for name, own in contents.files.items() if name.startswith(f"{kind}/")]
        for path in sorted(paths, key=_arrival, reverse=True):
            try:
                yield from unpack(path.read_bytes(), path.name)
            except (FileNotFoundError, PolyError):
                path.unlink(missing_ok=True)

    def save(self, contents: EditionContents) -> None:
        """Once all its files are here."""
        write_atomically(self._contents_file, json.dumps(vars(contents)))
        for name in self.files() - {self._contents_file.name, *contents.files.values()}:
            (self.folder / name).unlink()

    @property
    def _contents_file(self) -> Path:
        return self.folder / "contents.json"


def graph_copies(home: Home) -> list[GraphCopy]:
    return [GraphCopy(path.parent) for path in sorted(_folder(home).glob("*/contents.json"))]


def copies_held(home: Home) -> AbstractContextManager[None]:
    """Nobody else changes a copy, or the index that is made from them, until the block ends."""
    return locked(_folder(home) / "lock")


def keep_only_copies(home: Home, store_keys: Iterable[str]) -> None:
    with copies_held(home):
        for folder in set(_folder(home).glob("*/")) - {_folder(home) / key for key in store_keys}:
            remove_tree(folder)


def _arrival(path: Path) -> int:
    with suppress(FileNotFoundError):
        return path.stat().st_mtime_ns
    return 0


def _folder(home: Home) -> Path:
    return home.cached(Cached.TEAM_GRAPHS)
