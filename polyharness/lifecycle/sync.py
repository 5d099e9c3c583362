"""Exchanging with every store: publish what waits, and fetch what others published."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.config import Config, load_config
from polyharness.git import Git
from polyharness.handoff.checkpoint import take_checkpoint
from polyharness.handoff.layout import ForgottenError
from polyharness.handoff.publish import publish_news
from polyharness.handoff.published import places_of
from polyharness.handoff.pull import exchange_held, pull
from polyharness.handoff.remotes import fresh_mirror
from polyharness.handoff.seal import WithheldPath
from polyharness.handoff.share_state import read_share_state
from polyharness.handoff.store_listing import StoreListing, what_may_be_missing
from polyharness.handoff.team_listing import update_listing
from polyharness.handoff.team_sessions import keep_only_stores
from polyharness.handoff.versions import OtherVersion, other_versions
from polyharness.libraries.following import LibraryView, fetch_libraries
from polyharness.lifecycle.forget import honour_tombstone
from polyharness.memory.syncing import sync_memory
from polyharness.repos.published.copy import GraphCopy, keep_only_copies
from polyharness.session.listing import session_ids
from polyharness.session.local import LocalSession
from polyharness.session.lookup import local_session
from polyharness.stores import Entry, Location
from polyharness.stores.configured import configured_stores, default_store
from polyharness.stores.editions import open_editions
from polyharness.stores.interface import readable
from polyharness.team.config import State, follow_shared
from polyharness.team.following import prepare_graph
from polyharness.team.graph import TeamGraph, fetch_graph
from polyharness.workspace.updating import fetch_bases


@dataclass
class SyncedStore:
    url: str
    sessions: int = 0
    unreadable: int = 0
    """Sessions that are damaged, or that a newer poly wrote."""
    complete_until: datetime | None = None
    """Set if a bucket's journal stood in for a full listing. What an older poly shared later may be missing."""
    graph: TeamGraph | None = None
    config: State | None = None
    """Where the team's config stands, for the default store."""
    error: PolyError | None = None


@dataclass
class SyncedSession:
    id: str
    name: str
    published: bool = False
    new_events: int = 0
    forgotten: bool = False
    withheld: list[WithheldPath] = field(default_factory=list)
    versions: list[OtherVersion] = field(default_factory=list)
    """Others' code, which only `poly resume` brings into the workspace."""
    error: PolyError | None = None


@dataclass(frozen=True)
class Synced:
    stores: list[SyncedStore]
    sessions: list[SyncedSession]
    """This machine's sessions that have something to report."""
    libraries: list[LibraryView]

    @property
    def succeeded(self) -> bool:
        return not any(one.error for some in (self.stores, self.sessions, self.libraries) for one in some)


def sync(home: Home, *, full: bool = False) -> Synced:
    """It changes no checkout's files. One bad store or session does not stop the rest.

    With `full` every session in each store is listed, even where there is a quicker way to learn what has changed.
    """
    config = load_config(home)
    sessions = {id: SyncedSession(id, id) for id in session_ids(home)}
    bound = {id: _publish(config, local_session(home, id), outcome) for id, outcome in sessions.items()}
    locations = list(dict.fromkeys([*configured_stores(config).values(), *filter(None, bound.values())]))
    if not (locations or config.libraries):
        raise PolyError(
            "No store is set, so there is nothing to sync with.", hint="Set one with `poly init --store URL`."
        )
    here = {location: [one for id, one in sessions.items() if bound[id] == location] for location in locations}
    libraries = fetch_libraries(home)
    stores = _fetch_all(home, config, here, full)
    prepare_graph(home)
    return Synced(stores, [one for one in sessions.values() if one != SyncedSession(one.id, one.name)], libraries)


def refresh_listing(home: Home) -> None:
    """Only the list of the team's sessions. Nothing is published."""
    for location in configured_stores(load_config(home)).values():
        progress.step(f"Fetching from {location.url}")
        try:
            with open_editions(home, location) as editions:
                update_listing(home, location, store_listing := StoreListing.of(home, location), editions)
            if store_listing.complete_until:
                progress.notice(what_may_be_missing(store_listing.complete_until))
        except PolyError as error:
            progress.notice(f"{error.message} Its sessions are listed as last seen.")


def _publish(config: Config, local: LocalSession, outcome: SyncedSession) -> Location | None:
    """Returns the session's store."""
    try:
        outcome.name, share_state = local.state().name, read_share_state(local)
        # A session that was finished before any store was set stays here until the person shares it.
        if share_state.failure or share_state.store_agreed or (config.auto_share and local.workspace):
            progress.step("Publishing")
            if local.workspace:
                take_checkpoint(local)
            if published := publish_news(config, local, progress.notice):
                outcome.published, outcome.withheld = True, published.withheld
    except PolyError as error:
        outcome.error = None if isinstance(error, ForgottenError) else error
    with suppress(PolyError):
        return read_share_state(local).location
    return None


def _fetch_all(home: Home, config: Config, here: dict[Location, list[SyncedSession]], full: bool) -> list[SyncedStore]:
    """Each store is listed once, for its sessions and for memory alike."""
    own, stores, listed = configured_stores(config).values(), [], {}
    for location, sessions in here.items():
        progress.step(f"Fetching from {location.url}")
        try:
            direct = [session.id for session in sessions]
            store_listing = listed[location] = StoreListing.of(home, location, full=full, direct=direct)
            _fetch(home, store_listing, sessions)
            unlisted = SyncedStore(location.url, store_listing.count)
            stores.append(_follow(home, config, location, store_listing) if location in own else unlisted)
            if store_listing.complete_until:
                stores[-1].complete_until = datetime.fromtimestamp(store_listing.complete_until, UTC)
        except PolyError as error:
            stores.append(SyncedStore(location.url, error=error))
    keep_only_stores(home, (location.key for location in own))
    keep_only_copies(home, (location.key for location in own))
    sync_memory(home, listed)
    return stores


def _fetch(home: Home, store_listing: StoreListing, here: list[SyncedSession]) -> None:
    stored = store_listing.entries(outcome.id for outcome in here)
    for outcome in here:
        try:
            _update(local_session(home, outcome.id), store_listing, stored.get(outcome.id, []), outcome)
        except PolyError as error:
            outcome.error = error
    if store_listing.leftovers:
        with suppress(PolyError):  # Someone who can only read the store leaves this to others.
            store_listing.store.delete(*(place for id in store_listing.leftovers for place in places_of(id)))
            store_listing.store.purge()


def _follow(home: Home, config: Config, location: Location, store_listing: StoreListing) -> SyncedStore:
    """What is fetched only from the stores in config. A fault in the graph or the config stops nothing else."""
    with open_editions(home, location) as editions:
        listed = update_listing(home, location, store_listing, editions)
        synced = SyncedStore(location.url, listed, store_listing.count - listed)
        try:
            fetch_graph(home, location, editions)
        except PolyError as error:
            progress.notice(f"{error.message} {error.hint} Until then, any earlier graph is used.")
        try:
            synced.config = follow_shared(home, location, editions) if location == default_store(config) else None
        except PolyError as error:
            progress.notice(f"{error.message} It is not used.")
    contents = GraphCopy.of(home, location.key).contents()
    synced.graph = TeamGraph.of(contents) if contents else None
    return synced


def _update(local: LocalSession, store_listing: StoreListing, entries: list[Entry], outcome: SyncedSession) -> None:
    if local.id in store_listing.forgotten:
        outcome.forgotten = True
        honour_tombstone(local)
        return
    before, is_open = len(local.state().events), local.workspace is not None
    with exchange_held(local.home, local.id):
        pull(local, store_listing.store, list(map(readable, entries)), traces=is_open, parts=is_open)
    session = local.state()
    outcome.new_events = len(session.events) - before
    if is_open:
        outcome.versions = other_versions(local, session)
    for name, checkout in local.checkouts(session).items():
        if not Git(checkout).commit_of((repo := session.repos[name]).base_sha):  # A coworker ran `poly update`.
            with fresh_mirror(local.home, repo) as mirror:
                fetch_bases(checkout, mirror, repo.default_branch, repo.lands_on)
