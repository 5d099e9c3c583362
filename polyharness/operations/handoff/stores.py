"""Setting a store up, looking at it, and copying it."""

import re
from dataclasses import dataclass
from pathlib import Path

from polyharness.config import load_config, set_config_value
from polyharness.errors import PolyError, UsageError
from polyharness.handoff.binding import refuse_public
from polyharness.handoff.layout import SESSIONS, list_contents, session_of
from polyharness.home import Home
from polyharness.progress import SILENT, Progress
from polyharness.stores import Entry, Location, RefusedWriteError, Store, UnreachableStoreError, open_store
from polyharness.stores.configured import configured_stores, default_store, find_store, resolved_tie, shares_traces
from polyharness.stores.editions import PUBLISHED
from polyharness.stores.interface import PROBES, readable
from polyharness.stores.place import Place

_READERS = {
    "private": "everyone who can read that repo, which its forge says is private",
    "internal": "everyone with an account on its forge, which says that the repo is internal",
}


@dataclass(frozen=True)
class StoreView:
    name: str
    url: str
    kind: str
    default: bool
    share_traces: bool
    repos: list[str]
    """The patterns under `[repos]` that are tied to it."""


@dataclass(frozen=True)
class Setup:
    config_file: Path
    url: str | None
    name: str | None
    """None for the default store."""
    readers: str | None
    share_traces: bool
    auto_share: bool


@dataclass(frozen=True)
class Copied:
    source: str
    target: str
    copied: int
    """Entries: one for each writer of a session, tombstone or other object."""
    unchanged: int
    skipped: dict[str, str]
    """A reason for each key."""


def current_setup(home: Home) -> Setup:
    config = load_config(home)
    location = default_store(config)
    return Setup(
        home.config_file,
        location.url if location else None,
        None,
        None,
        shares_traces(config, location),
        config.auto_share,
    )


def check_store(home: Home, url: str, *, name: str | None = None, progress: Progress = SILENT) -> Setup:
    """What using the store would mean. Fails if it is public, cannot be reached or could lose work."""
    config, location = load_config(home), Location.parse(url)
    if location.kind == "git" and re.match(r"https?://[^/]*@", url.strip()):
        progress.notice(
            "The credentials in that URL are neither used nor saved. git's credential helper must have them."
        )
    progress.step("Checking the store")
    readers = _READERS.get(refuse_public(config, location, progress) or "") or _unchecked_readers(location)
    if (place := Place.of(home, location)) and not place.has_content():
        if place.was_seen():
            progress.notice("The store that was at that path is gone. This makes a new, empty one.")
    else:
        try:
            if caveat := _probe(home, location):
                progress.notice(caveat)
        except RefusedWriteError as error:
            progress.notice(f"You can read this store, but cannot share to it. {error.message} {error.hint}")
    return Setup(home.config_file, location.url, name, readers, shares_traces(config, location), config.auto_share)


def examine_store(home: Home, location: Location, progress: Progress = SILENT) -> str | None:
    """Raises unless the store is private and can be safely written. Returns what people should know of it."""
    refuse_public(load_config(home), location, progress)
    return _probe(home, location)


def _probe(home: Home, location: Location) -> str | None:
    store = open_store(home, location)
    store.entries(f"{SESSIONS}0000")  # A narrow listing is quick in any store.
    if (place := Place.of(home, location)) and place.is_unmade():
        return "There is no store there yet. Check the path: the first share makes one."
    return store.probe()


def use_store(home: Home, setup: Setup) -> None:
    location = Location.parse(setup.url or "")
    if (place := Place.of(home, location)) and not place.has_content():
        place.start_afresh()
        open_store(home, location).probe()  # The first write makes it.
    set_config_value(home, ["stores", setup.name, "url"] if setup.name else ["store"], setup.url)


def list_stores(home: Home) -> list[StoreView]:
    config = load_config(home)
    ties = {pattern: resolved_tie(config, repo.store) for pattern, repo in config.repo_tables() if repo.store}
    return [
        StoreView(
            name=name,
            url=location.url,
            kind=location.kind,
            default=location == default_store(config),
            share_traces=shares_traces(config, location),
            repos=[pattern for pattern, tied in ties.items() if tied == location],
        )
        for name, location in configured_stores(config).items()
    ]


def copy_store(home: Home, source: str, target: str, *, progress: Progress = SILENT) -> Copied:
    """Everything, of kinds that this version does not know too. Running it again copies only what is new."""
    config = load_config(home)
    places = find_store(config, source), find_store(config, target)
    if places[0] == places[1]:
        raise UsageError("The source and the target are the same store.", hint="Give two different ones.")
    refuse_public(config, places[1], progress)
    origin, destination = (open_store(home, place) for place in places)
    forgotten = list_contents(origin).forgotten | list_contents(destination).forgotten
    existing = {entry.key: entry for entry in destination.entries("")}
    entries = [e for e in origin.entries("") if not (e.key.startswith(SESSIONS) and session_of(e.key) in forgotten)]
    # What was published is made for one store: from its versions, and from the repos that it may hold.
    entries = [entry for entry in entries if not entry.key.startswith((PUBLISHED, PROBES))]
    if not entries:
        raise PolyError(f"The store {origin.url} is empty, or is not there.", hint="The source comes first.")
    copied, skipped = 0, {}
    for done, entry in enumerate(entries):
        progress.step("Copying", done=done, total=len(entries))
        try:
            copied += _copy_entry(origin, destination, readable(entry), existing.get(entry.key))
        except UnreachableStoreError:
            raise
        except PolyError as error:
            skipped[entry.key] = error.message
    if leftovers := list_contents(destination).leftovers:
        destination.delete(*(f"{SESSIONS}{id}/" for id in leftovers))
    return Copied(origin.url, destination.url, copied, len(entries) - copied - len(skipped), skipped)


def _copy_entry(origin: Store, destination: Store, entry: Entry, existing: Entry | None) -> bool:
    files = origin.files([entry])
    there = {file.name for file in destination.files([existing])} if existing else set()
    missing = [file for file in files if file.name not in there]
    if existing and not missing:
        return False
    if there - {file.name for file in files}:
        raise PolyError("Both stores have been written to under this key. Its writer's next share mends that.")
    contents = zip((file.name for file in missing), origin.read(missing), strict=True)
    destination.put(entry.key, entry.summary, contents, after=existing)
    return True


def _unchecked_readers(location: Location) -> str:
    place = {"git": "repo", "s3": "bucket", "file": "file"}[location.kind]
    return f"everyone who can read that {place}; poly cannot tell who that is, so make sure that it is private"
