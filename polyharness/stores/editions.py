"""What a scheduled job publishes. Each edition replaces the last, so a store never holds more than one for long.

An edition is the entry `published/<folder>/<a or b>/<time>-<random>/edition`. Editions take the two sides in turn and
the other side is then deleted whole, which also removes whatever a killed job had uploaded there.
"""

import os
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from polyharness.home import Home
from polyharness.packing import damaged
from polyharness.stores import Entry, Location, Store, StoreError, open_store

PUBLISHED = "published/"
FORMAT = 1


class Editions:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._outdated: list[str] = []

    def newest(self, folder: str) -> Entry | None:
        entry = max(self._in(folder), key=_edition_of, default=None)
        if entry is None or entry.summary.get("format") == FORMAT:
            return entry
        if entry.fault == "newer" or isinstance(entry.summary.get("format"), int):
            raise StoreError(f"A newer poly published {folder} in {self.store.url}.", hint="Upgrade poly to read it.")
        raise damaged(f"{entry.key} in {self.store.url}")

    def has_only(self, folder: str, summary: Mapping[str, Any]) -> bool:
        return [entry.summary for entry in self._in(folder)] == [{"format": FORMAT, **summary}]

    def put(self, folder: str, summary: Mapping[str, Any], files: Iterable[tuple[str, bytes]]) -> None:
        earlier, summary = self._in(folder), {"format": FORMAT, **summary}
        taken = earlier and max(earlier, key=_edition_of).key.startswith(f"{PUBLISHED}{folder}/a/")
        side, other = "ba" if taken else "ab"
        edition = f"{time.time_ns():020}-{os.urandom(4).hex()}"
        self.store.put(f"{PUBLISHED}{folder}/{side}/{edition}/edition", summary, files, after=None)
        if earlier:
            self._outdated += [f"{PUBLISHED}{folder}/{other}/", *(one.key.removesuffix("edition") for one in earlier)]

    def withdraw(self, folder: str) -> None:
        self._outdated.append(f"{PUBLISHED}{folder}/")

    def delete_outdated(self) -> None:
        """All at once, which for git is one push."""
        if self._outdated:
            self.store.delete(*dict.fromkeys(self._outdated))
            self._outdated.clear()

    def _in(self, folder: str) -> list[Entry]:
        return [one for one in self._entries if one.key.rsplit("/", 3)[::3] == [PUBLISHED + folder, "edition"]]

    @cached_property
    def _entries(self) -> list[Entry]:
        return self.store.entries(PUBLISHED)


@contextmanager
def open_editions(home: Home, location: Location) -> Iterator[Editions]:
    """With a cache that ends with the block. A git store's own would keep every edition that it ever read."""
    with tempfile.TemporaryDirectory(prefix="poly-editions-") as cache:
        editions = Editions(open_store(replace(home, cache=Path(cache)), location))
        try:
            yield editions
        finally:
            editions.delete_outdated()


def _edition_of(entry: Entry) -> str:
    return entry.key.split("/")[-2]
