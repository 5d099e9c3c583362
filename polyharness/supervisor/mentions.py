"""Finding a file of any of the session's repos by a few letters, to name it in a prompt."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Self

from polyharness.base.errors import PolyError
from polyharness.base.parallel import for_each
from polyharness.git import Git
from polyharness.session.local import LocalSession

_FEW = 2000


class FileFinder:
    """Each path begins with its repo's folder. They are kept as one text, which is searched without a Python loop."""

    def __init__(self, paths: Iterable[str], checkouts: dict[str, Path]) -> None:
        """`checkouts` are by folder."""
        self._checkouts = checkouts
        self._paths = sorted((path for path in paths if "\n" not in path), key=len)
        lowered = [path.lower() for path in self._paths]
        self._whole = "".join(f"\n{path}" for path in lowered)
        self._names = "".join(f"\n{path.rstrip('/').rpartition('/')[2]}" for path in lowered)
        self._narrowed: tuple[str, FileFinder] | None = None
        """Letters that few paths have, and those paths. More letters can only find some of them."""

    @classmethod
    def of(cls, local: LocalSession) -> Self:
        """All that git does not ignore, and the folders that hold it."""
        session = local.state()
        checkouts = {session.repos[name].folder: path for name, path in local.checkouts(session).items()}
        listings = for_each(checkouts, lambda folder: _files_in(checkouts[folder]))
        files = [
            f"{one}/{name}" for one, names in listings.items() if not isinstance(names, PolyError) for name in names
        ]
        folders: dict[str, None] = {}
        for path in files:
            while (path := path.rpartition("/")[0]) and path not in folders:
                folders[path] = None
        return cls([*(f"{folder}/" for folder in folders), *files], checkouts)

    def find(self, letters: str, most: int = 50) -> list[str]:
        """A match in the file's own name comes first, then one without gaps, then the shorter path."""
        if not (letters := letters.lower()):
            return self._paths[:most]
        if self._narrowed and letters.startswith(self._narrowed[0]):
            return self._narrowed[1].find(letters, most)
        # Each letter takes the first place that it can and never gives it back, so a line is read only once.
        scattered = "\n" + "".join(f"[^\n{re.escape(one)}]*+{re.escape(one)}" for one in letters)
        if len(self._paths) > _FEW and len(few := list(islice(_lines_with(self._whole, scattered), _FEW))) < _FEW:
            self._narrowed = letters, FileFinder((self._paths[line] for line in few), self._checkouts)
            return self.find(letters, most)
        exact = re.escape(letters)
        ways = [(self._names, f"\n{exact}"), (self._names, exact), (self._whole, exact)]
        ways = ways if letters in self._whole else []  # Far quicker than three searches in vain.
        ways += [(self._names, scattered), (self._whole, scattered)]
        found: dict[int, None] = {}
        for line in chain.from_iterable(_lines_with(text, pattern) for text, pattern in ways):
            found[line] = None
            if len(found) == most:
                break
        return [self._paths[line] for line in found]

    def file(self, path: str) -> Path:
        folder, _, inside = path.partition("/")
        return self._checkouts[folder] / inside

    def seen_from(self, path: str, folder: Path) -> str:
        """As an agent that works in `folder` would name it."""
        return os.path.relpath(self.file(path), folder) + "/" * path.endswith("/")


def _files_in(checkout: Path) -> list[str]:
    git = Git(checkout)
    gone = set(git.fields("ls-files", "-z", "--deleted"))
    names = git.fields("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    return [name for name in dict.fromkeys(names) if name not in gone]


def _lines_with(text: str, pattern: str) -> Iterator[int]:
    line, counted = -1, 0
    for match in re.finditer(pattern, text):
        line, counted = line + text.count("\n", counted, match.end()), match.end()
        yield line
