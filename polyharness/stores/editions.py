"""What a scheduled job publishes. Each edition replaces the last, so a store never holds more than one for long.

An edition is deleted only once a later one is seen in the store. So however jobs overlap the latest stays,
and whatever a killed job had uploaded goes with the next edition.
"""

import os
import re
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.base.packing import damaged
from polyharness.config.patterns import RepoRef
from polyharness.stores import ConflictError, Entry, Location, Store, StoreError, WritableStore, open_store
from polyharness.stores.admission import Admission, Ask

PUBLISHED = "published/"
CONFIG = "config"
FORMAT = 1

Result = TypeVar("Result")

_KEY = re.compile(rf"{PUBLISHED}.+/[ab]/\d{{20}}-\w+/edition")


class _Place(NamedTuple):
    folder: str
    time: int
    random: str


class Editions:
    def __init__(self, store: Store) -> None:
        self.store = store

    def newest(self, folder: str) -> Entry | None:
        entry = self._latest(folder)
        if entry is None or entry.summary.get("format") == FORMAT:
            return entry
        if entry.fault == "newer" or isinstance(entry.summary.get("format"), int):
            raise StoreError(f"A newer poly published {folder} in {self.store.url}.", hint="Upgrade poly to read it.")
        raise damaged(f"{entry.key} in {self.store.url}", "--config FILE" if folder == CONFIG else "--force")

    def read_newest(self, folder: str, read: Callable[[Entry], Result]) -> Result | None:
        """A job may delete an edition while it is being read. Then the one that replaced it is read."""
        while entry := self.newest(folder):
            try:
                return read(entry)
            except PolyError:
                self._forget_listing()
                if self.newest(folder) == entry:
                    raise
        return None

    def has_only(self, folder: str, summary: Mapping[str, Any]) -> bool:
        return (entry := self.only(folder)) is not None and entry.summary == {"format": FORMAT, **summary}

    def only(self, folder: str) -> Entry | None:
        """Unchecked. None also if the folder has several."""
        return entries[0] if len(entries := self._in(folder)) == 1 else None

    def _latest(self, folder: str) -> Entry | None:
        return max(self._in(folder), key=lambda entry: _place(entry.key), default=None)

    def _in(self, folder: str) -> list[Entry]:
        return [entry for entry in self._entries if _place(entry.key).folder == folder]

    def _forget_listing(self) -> None:
        vars(self).pop("_entries", None)

    @cached_property
    def _entries(self) -> list[Entry]:
        return [entry for entry in self.store.entries(PUBLISHED) if _KEY.fullmatch(entry.key)]


class WritableEditions(Editions):
    store: WritableStore

    def __init__(self, store: WritableStore) -> None:
        super().__init__(store)
        self._replaced: set[str] = set()
        self._withdrawn: set[str] = set()

    def put(self, folder: str, summary: Mapping[str, Any], files: Iterable[tuple[str, bytes]]) -> Entry:
        # After the latest, even if this machine's clock is behind.
        stamp = max(time.time_ns(), _place(latest.key).time + 1 if (latest := self._latest(folder)) else 0)
        key = f"{PUBLISHED}{folder}/a/{stamp:020}-{os.urandom(4).hex()}/edition"
        entry = self.store.put(key, {"format": FORMAT, **summary}, files, after=None)
        self._replaced.add(folder)
        return entry

    def add(self, entry: Entry, summary: Mapping[str, Any], files: Iterable[tuple[str, bytes]]) -> Entry:
        """Raises ConflictError if the edition has changed or gone. Then `put` must follow, to delete what went up."""
        try:
            return self.store.put(entry.key, {"format": FORMAT, **summary}, files, after=entry)
        except ConflictError:
            self._forget_listing()
            raise

    def withdraw(self, folder: str) -> None:
        self._withdrawn.add(folder)

    def delete_outdated(self) -> None:
        """All at once, which for git is one push."""
        doomed = [f"{PUBLISHED}{folder}/" for folder in self._withdrawn]
        if self._replaced:
            self._forget_listing()
            latest = {folder: _place(entry.key) for folder in self._replaced if (entry := self._latest(folder))}
            for key in filter(_KEY.fullmatch, [*(one.key for one in self._entries), *self.store.unfinished(PUBLISHED)]):
                if (place := _place(key)) < latest.get(place.folder, place):
                    doomed.append(key.removesuffix("edition"))
        if doomed:
            self.store.delete(*doomed)
        self._replaced, self._withdrawn = set(), set()


@contextmanager
def open_editions(home: Home, location: Location) -> Iterator[Editions]:
    with _passing_cache(home) as apart:
        yield Editions(open_store(apart, location))


@contextmanager
def writing_editions(
    admission: Admission, repos: Iterable[RepoRef], ask: Ask | None = None
) -> Iterator[WritableEditions]:
    """For editions that tell of `repos`."""
    with _passing_cache(admission.home) as apart:
        editions = WritableEditions(replace(admission, home=apart).open(repos, ask))
        try:
            yield editions
        finally:
            editions.delete_outdated()


@contextmanager
def _passing_cache(home: Home) -> Iterator[Home]:
    """One that ends with the block. A git store's own would keep every edition that it ever read."""
    with tempfile.TemporaryDirectory(prefix="poly-editions-") as cache:
        yield replace(home, cache=Path(cache))


def _place(key: str) -> _Place:
    folder, _, name, _ = key.removeprefix(PUBLISHED).rsplit("/", 3)
    stamp, _, random = name.partition("-")
    return _Place(folder, int(stamp), random)
