"""Copying one store into another."""

from collections.abc import Sequence
from dataclasses import dataclass

from polyharness.base import progress
from polyharness.base.errors import PolyError, UsageError
from polyharness.base.home import Home
from polyharness.base.text import listed
from polyharness.config import load_config
from polyharness.config.patterns import NamedRepo
from polyharness.handoff.layout import SESSIONS, StoreContents, list_contents, session_of
from polyharness.handoff.summary import summaries_in
from polyharness.memory.imports.sharing import IMPORTS, repos_in_import
from polyharness.memory.lessons.exchange import LESSONS
from polyharness.memory.lessons.records import LessonRecord
from polyharness.repos.known import with_addresses
from polyharness.stores import Entry, Store, UnreachableStoreError, WritableStore, open_store
from polyharness.stores.admission import Admission, Ask, by_calling
from polyharness.stores.configured import find_store
from polyharness.stores.editions import PUBLISHED
from polyharness.stores.interface import PROBES, readable


@dataclass(frozen=True)
class Copied:
    source: str
    target: str
    copied: int
    """Entries: one for each writer of a session, tombstone or other object."""
    unchanged: int
    skipped: dict[str, str]
    """A reason for each key."""


def copy_store(home: Home, source: str, target: str, *, ask: Ask = by_calling) -> Copied:
    """All but the work on repos that config ties to another store. Running it again copies only what is new."""
    config = load_config(home)
    places = find_store(config, source), find_store(config, target)
    if places[0] == places[1]:
        raise UsageError("The source and the target are the same store.", hint="Give two different ones.")
    admission, origin = Admission(home, config, places[1]), open_store(home, places[0])
    admission.readers()
    contents = list_contents(origin)
    forgotten = contents.forgotten | list_contents(open_store(home, places[1])).forgotten
    entries = [e for e in origin.entries("") if not (e.key.startswith(SESSIONS) and session_of(e.key) in forgotten)]
    # What was published is made for one store: from its versions, and from the repos that it may hold.
    entries = [entry for entry in entries if not entry.key.startswith((PUBLISHED, PROBES))]
    if not entries:
        raise PolyError(
            f"The store {origin.url} is empty, or is not there.",
            hint="Check the order of the arguments: the store to copy from comes first.",
        )
    progress.step("Reading which repos it holds")
    repos, skipped = _repos_by_key(home, origin, contents, entries)
    barred = {repo for repo in {repo for own in repos.values() for repo in own} if not admission.may_hold(repo)}
    for key, own in repos.items():
        if tied := sorted({repo.name for repo in own if repo in barred}):
            skipped[key] = f"Config ties {listed(tied)} to another store. To move that store, change its URL first."
    wanted = [entry for entry in entries if entry.key not in skipped]
    destination = admission.open((repo for entry in wanted for repo in repos[entry.key]), ask)
    existing, copied = {entry.key: entry for entry in destination.entries("")}, 0
    for done, entry in enumerate(wanted):
        progress.step("Copying", done=done, total=len(wanted))
        try:
            copied += _copy_entry(origin, destination, entry, existing.get(entry.key))
        except UnreachableStoreError:
            raise
        except PolyError as error:
            skipped[entry.key] = error.message
    if leftovers := list_contents(destination).leftovers:
        destination.delete(*(f"{SESSIONS}{id}/" for id in leftovers))
        destination.purge()
    return Copied(origin.url, destination.url, copied, len(entries) - copied - len(skipped), skipped)


def _repos_by_key(
    home: Home, store: Store, contents: StoreContents, entries: Sequence[Entry]
) -> tuple[dict[str, list[NamedRepo]], dict[str, str]]:
    """The repos whose work each entry carries, and for any entry of which that cannot be told, why."""
    of_sessions = _repos_by_session(contents)
    repos: dict[str, list[NamedRepo]] = {}
    names: dict[str, set[str]] = {}
    faults = {}
    for entry in entries:
        try:
            session, names[entry.key] = _sources(store, readable(entry))
        except UnreachableStoreError:
            raise
        except PolyError as error:
            faults[entry.key] = error.message
            continue
        if session in contents.sessions and session not in of_sessions:
            faults[entry.key] = "Its session's summary cannot be read, so poly cannot tell which repos it holds."
        else:
            repos[entry.key] = of_sessions.get(session, [])
    known = [repo for own in of_sessions.values() for repo in own]
    meant = with_addresses(home, (name for own in names.values() for name in own), among=known)
    return {key: [*own, *(repo for name in names[key] for repo in meant[name])] for key, own in repos.items()}, faults


def _repos_by_session(contents: StoreContents) -> dict[str, list[NamedRepo]]:
    """A session is missing if none of its summaries can be read."""
    summaries = {id: summaries_in(entries) for id, entries in contents.sessions.items()}
    return {
        id: [NamedRepo(repo.name, repo.url) for summary in own for repo in (*summary.repos, *summary.other_repos)]
        for id, own in summaries.items()
        if own
    }


def _sources(store: Store, entry: Entry) -> tuple[str, set[str]]:
    """The session that an entry comes from, if any, and the repos that it names."""
    if entry.key.startswith(SESSIONS):
        return session_of(entry.key), set()
    if entry.key.startswith(IMPORTS):
        return "", repos_in_import(store, entry)
    if entry.key.startswith(LESSONS):
        try:
            record = LessonRecord.model_validate(entry.summary)
        except ValueError as error:
            raise PolyError("The lesson is damaged, or from a newer poly.") from error
        return record.session or "", set(record.finding.repos if record.finding else ())
    return "", set()


def _copy_entry(origin: Store, destination: WritableStore, entry: Entry, existing: Entry | None) -> bool:
    files = origin.files([entry])
    there = {file.name for file in destination.files([existing])} if existing else set()
    missing = [file for file in files if file.name not in there]
    if existing and not missing:
        return False
    if there - {file.name for file in files}:
        raise PolyError("The two stores hold different work for it. Its author's next `poly share` fixes that.")
    contents = zip((file.name for file in missing), origin.read(missing), strict=True)
    destination.put(entry.key, entry.summary, contents, after=existing)
    return True
