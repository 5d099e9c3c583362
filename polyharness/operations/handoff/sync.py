"""Exchanging with every store: publish what waits, and fetch what others published."""

from contextlib import suppress
from dataclasses import dataclass, field

from polyharness.config import Config, load_config
from polyharness.errors import PolyError
from polyharness.git import Git
from polyharness.handoff.binding import Link
from polyharness.handoff.checkpoint import take_checkpoint
from polyharness.handoff.layout import SESSIONS, Contents, ForgottenError, list_contents
from polyharness.handoff.publish import publish_news
from polyharness.handoff.pull import exchange_held, pull
from polyharness.handoff.remotes import fresh_mirror
from polyharness.handoff.seal import WithheldPath
from polyharness.handoff.standing import read_standing
from polyharness.handoff.summary import latest_summary
from polyharness.handoff.team import TeamSession, keep_only_stores, save_team_sessions
from polyharness.handoff.versions import OtherVersion, other_versions
from polyharness.home import Home
from polyharness.operations.handoff.forget import honour_tombstone
from polyharness.operations.memory.syncing import sync_memory
from polyharness.progress import SILENT, Progress
from polyharness.session.listing import ListedRepo, session_ids
from polyharness.session.local import LocalSession
from polyharness.session.lookup import local_session
from polyharness.stores import Location, Store, open_store
from polyharness.stores.configured import configured_stores
from polyharness.stores.interface import readable
from polyharness.workspace.updating import fetch_from_mirror


@dataclass
class SyncedStore:
    url: str
    sessions: int = 0
    unreadable: int = 0
    """Sessions that are damaged, or that a newer poly wrote."""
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

    @property
    def succeeded(self) -> bool:
        return not any(one.error for one in self.stores) and not any(one.error for one in self.sessions)


def sync(home: Home, *, progress: Progress = SILENT) -> Synced:
    """It changes no checkout's files. One bad store or session does not stop the rest."""
    config = load_config(home)
    sessions = {id: SyncedSession(id, id) for id in session_ids(home)}
    bound = {id: _publish(config, local_session(home, id), outcome, progress) for id, outcome in sessions.items()}
    own = list(configured_stores(config).values())
    locations = list(dict.fromkeys([*own, *filter(None, bound.values())]))
    if not locations:
        raise PolyError(
            "No store is set, so there is nothing to sync with.", hint="Set one with `poly init --store URL`."
        )
    stores = []
    for location in locations:
        progress.step(f"Fetching from {location.url}")
        here = [outcome for id, outcome in sessions.items() if bound[id] == location]
        try:
            stores.append(_fetch(home, location, here, is_own=location in own))
        except PolyError as error:
            stores.append(SyncedStore(location.url, error=error))
    keep_only_stores(home, (location.key for location in own))
    sync_memory(home, progress=progress)
    return Synced(stores, [one for one in sessions.values() if one != SyncedSession(one.id, one.name)])


def refresh_listing(home: Home, *, progress: Progress = SILENT) -> None:
    """Only the list of the team's sessions. Nothing is published."""
    for location in configured_stores(load_config(home)).values():
        progress.step(f"Fetching from {location.url}")
        try:
            save_team_sessions(home, location.key, _team_rows(location, list_contents(open_store(home, location))))
        except PolyError as error:
            progress.notice(f"{error.message} Its sessions are listed as last seen.")


def _publish(config: Config, local: LocalSession, outcome: SyncedSession, progress: Progress) -> Location | None:
    """Returns the session's store."""
    try:
        outcome.name, standing = local.state().name, read_standing(local)
        # A session that was finished before any store was set stays here until the person shares it.
        if standing.failure or standing.store_agreed or (config.auto_share and local.workspace):
            progress.step("Publishing")
            if local.workspace:
                take_checkpoint(local)
            if published := publish_news(config, local):
                outcome.published, outcome.withheld = True, published.withheld
    except PolyError as error:
        outcome.error = None if isinstance(error, ForgottenError) else error
    with suppress(PolyError):
        return read_standing(local).location
    return None


def _fetch(home: Home, location: Location, here: list[SyncedSession], *, is_own: bool) -> SyncedStore:
    store = open_store(home, location)
    contents = list_contents(store)
    rows = _team_rows(location, contents)
    if is_own:
        save_team_sessions(home, location.key, rows)
    for outcome in here:
        try:
            _update(local_session(home, outcome.id), store, contents, outcome)
        except PolyError as error:
            outcome.error = error
    if contents.leftovers:
        with suppress(PolyError):  # Someone who can only read the store leaves this to others.
            store.delete(*(f"{SESSIONS}{id}/" for id in contents.leftovers))
    return SyncedStore(location.url, len(rows), len(contents.sessions) - len(rows))


def _update(local: LocalSession, store: Store, contents: Contents, outcome: SyncedSession) -> None:
    if local.id in contents.forgotten:
        outcome.forgotten = True
        honour_tombstone(local)
        return
    before, is_open = len(local.state().events), local.workspace is not None
    with exchange_held(local.home, local.id):
        pull(local, store, list(map(readable, contents.sessions.get(local.id, []))), traces=is_open, parts=is_open)
    session = local.state()
    outcome.new_events = len(session.events) - before
    if is_open:
        outcome.versions = other_versions(local, session)
    for name, checkout in local.checkouts(session).items():
        if not Git(checkout).commit_of((repo := session.repos[name]).base_sha):  # A coworker ran `poly update`.
            with fresh_mirror(local.home, repo) as mirror:
                fetch_from_mirror(checkout, mirror, repo.default_branch)


def _team_rows(location: Location, contents: Contents) -> list[TeamSession]:
    return [
        TeamSession(
            id=id,
            link=str(Link(location, id)),
            repos=[ListedRepo(repo.name, None, repo.url, repo.branch, repo.base_sha) for repo in summary.repos],
            **summary.model_dump(
                include={"name", "intent", "summary", "state", "author", "updated", "references", "ci"}
            ),
        )
        for id, entries in contents.sessions.items()
        if (summary := latest_summary(entries))
    ]
