"""Lessons in a store. Each record is the summary of an entry of its own, `lessons/<id>`."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from polyharness.base import progress
from polyharness.memory.lessons.origins import may_go, repos_behind
from polyharness.memory.lessons.records import LessonFolder, LessonRecord
from polyharness.stores import ConflictError, open_store
from polyharness.stores.admission import Admission, Ask

LESSONS = "lessons/"


def exchange_lessons(admission: Admission, *, before_sending: Callable[[], None]) -> bool:
    """Afterwards the store and its shelf hold every record that either did, but for those that may not go there.

    Forgotten lessons leave both. Returns whether any left the shelf.
    """
    store = open_store(admission.home, admission.location)
    lesson_folder = LessonFolder.of(admission.home, admission.location.key)
    here = lesson_folder.ids()
    there = {entry.key.removeprefix(LESSONS): entry for entry in store.entries(LESSONS)}
    for id in there.keys() - here:
        with suppress(ValueError):
            if (record := LessonRecord.model_validate(there[id].summary)).id == id:
                lesson_folder.add(record)
                continue
        progress.notice(f"{there[id].key} in the store is damaged, or from a newer poly. It was passed over.")
    erased = lesson_folder.erase_forgotten() if here != there.keys() else set()
    unsent = [record for record in lesson_folder.records() if record.id not in there] if here - there.keys() else []
    waiting = {record.id for record in unsent if not may_go(admission, record)}
    if records := [record for record in unsent if waiting.isdisjoint((record.id, record.lesson))]:
        before_sending()
        send_records(admission, records)
    if doomed := erased & there.keys():
        store.delete(*(LESSONS + id for id in doomed))
    return bool(erased)


def send_records(admission: Admission, records: Sequence[LessonRecord], ask: Ask | None = None) -> None:
    store = admission.open(repos_behind(admission.home, admission.location, records), ask)
    for record in records:
        with suppress(ConflictError):  # It is there already.
            store.put(LESSONS + record.id, record.model_dump(mode="json", exclude_none=True), (), after=None)
