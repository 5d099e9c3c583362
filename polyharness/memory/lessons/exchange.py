"""Lessons in a store. Each record is the summary of an entry of its own, `lessons/<id>`."""

from collections.abc import Callable
from contextlib import suppress

from polyharness.memory.lessons.records import LessonRecord, Shelf
from polyharness.progress import Progress
from polyharness.stores import ConflictError, Store

_PREFIX = "lessons/"


def exchange_lessons(store: Store, shelf: Shelf, progress: Progress, *, before_sending: Callable[[], None]) -> None:
    """Afterwards both hold every record that either did."""
    here = shelf.ids()
    there = {entry.key.removeprefix(_PREFIX): entry for entry in store.entries(_PREFIX)}
    for id in there.keys() - here:
        with suppress(ValueError):
            if (record := LessonRecord.model_validate(there[id].summary)).id == id:
                shelf.add(record)
                continue
        progress.notice(f"{there[id].key} in the store is damaged, or from a newer poly. It was passed over.")
    for record in shelf.records() if here - there.keys() else ():
        if record.id not in there:
            before_sending()
            with suppress(ConflictError):  # Another process of this machine has just sent it.
                store.put(_PREFIX + record.id, record.model_dump(mode="json", exclude_none=True), (), after=None)
