"""Lessons in a store. Each record is the summary of an entry of its own, `lessons/<id>`.

A lesson carries the work of the repos which it names, and of the session that it was learned in.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from polyharness.base import progress
from polyharness.base.home import Home
from polyharness.config import Config
from polyharness.config.patterns import NamedRepo
from polyharness.handoff.binding import agreed_for_session, repos_named, store_for
from polyharness.handoff.share_state import read_share_state
from polyharness.memory.lessons.records import LessonFolder, LessonRecord
from polyharness.repos.known import with_addresses
from polyharness.session.lookup import local_session
from polyharness.stores import ConflictError, Location, open_store
from polyharness.stores.admission import Admission, Ask
from polyharness.stores.agreements import identity_of
from polyharness.stores.configured import default_store, required_store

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
        progress.notice(f"{there[id].key} in the store is damaged, or from a newer poly. It was skipped.")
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


def repos_behind(home: Home, location: Location, records: Iterable[LessonRecord]) -> list[NamedRepo]:
    """Less those that may go to `location` with the record's session in any case."""
    repos = []
    for record in records:
        own, settled = [], []
        if record.session and (local := local_session(home, record.session)).folder.exists():
            own = repos_named(session := local.state())
            settled = agreed_for_session(local, session, location)
        named = with_addresses(home, record.finding.repos if record.finding else (), among=own)
        repos += [repo for some in (own, *named.values()) for repo in some if identity_of(repo) not in settled]
    return list(dict.fromkeys(repos))


def meant_for(home: Home, config: Config, record: LessonRecord) -> Location | None:
    """The store of its session, or else of its repos. None for one that has neither."""
    if record.session:
        return store_for(config, local := local_session(home, record.session), local.state())
    named = with_addresses(home, record.finding.repos if record.finding else ())
    repos = [repo for some in named.values() for repo in some]
    return (required_store(config, repos) or default_store(config)) if repos else None


def may_go(admission: Admission, record: LessonRecord) -> bool:
    """With no further word from the person. Of a session that is no longer here, nobody can tell what it held."""
    if record.session:
        local = local_session(admission.home, record.session)
        if not local.folder.exists() or read_share_state(local).private:
            return False
    return all(map(admission.is_agreed, repos_behind(admission.home, admission.location, [record])))
