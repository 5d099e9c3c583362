"""Erasing a session from its store, for good."""

from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.home import Cached, Home
from polyharness.config import load_config
from polyharness.handoff.layout import TOMBSTONES, list_contents
from polyharness.handoff.locate import find_stored
from polyharness.handoff.published import places_of
from polyharness.handoff.pull import exchange_held
from polyharness.handoff.share_state import editing_share_state, read_share_state
from polyharness.handoff.summary import latest_summary
from polyharness.handoff.team_sessions import drop_team_session
from polyharness.lifecycle.only_copies import only_copies
from polyharness.memory.syncing import drop_from_memory
from polyharness.session.draft import discard
from polyharness.session.events.handoff import StoreBound
from polyharness.session.local import LocalSession, new_id, short_id
from polyharness.session.lookup import UnknownSessionError, find_session, local_session
from polyharness.session.occupancy import checkouts_moving
from polyharness.stores import Location, open_store
from polyharness.stores.configured import as_configured, configured_stores
from polyharness.supervisor.prompting import stop_agents

_IN_ANY_CASE = (
    "Copies on coworkers' machines, and files from `poly share --file`. poly never publishes them to this store again.",
    "Its summary in sessions that reference it, lessons drawn from it, and its branches and pull requests.",
)


@dataclass(frozen=True)
class Doomed:
    id: str
    name: str
    stores: list[Location]
    only_copies: list[str] = field(default_factory=list)
    """Work that no remote has, of a session that has no workspace."""


@dataclass(frozen=True)
class Forgotten:
    id: str
    name: str
    stores: list[str]
    workspace: Path | None
    """Kept, since it may hold work that exists nowhere else."""
    may_remain: list[str]
    kept: list[str]
    """Work of which this machine has the only copy, and for whose sake the session stays here."""
    only_hidden: list[str]
    """The stores that keep what is deleted. poly no longer shows the session, but it is not erased from them."""


def plan_forgetting(home: Home, source: str | None) -> Doomed:
    """What `forget` would erase. A session that is damaged can still be named by its id or link."""
    config = load_config(home)
    try:
        local, stores = find_session(home, source), []
        id, name = local.id, short_id(local.id)
    except UnknownSessionError:
        found = find_stored(home, source or "")
        summary = latest_summary(found.entries)
        local, stores = local_session(home, found.id), [found.location]
        id, name = found.id, summary.name if summary else short_id(found.id)
    if local.folder.exists():
        stores += filter(None, [read_share_state(local).location])
        with suppress(PolyError):
            session = local.state()
            name = session.name
            # A log is other people's data, so only the stores that this person uses are taken from it.
            bound = [(event, Location.parse(event.url)) for event in session.every(StoreBound)]
            known = configured_stores(config).values()
            stores += [place for event, place in bound if place in known or event.writer == local.writer]
    places = list(dict.fromkeys(as_configured(config, store) for store in stores))
    return Doomed(id, name, places, [] if local.workspace else only_copies(local))


def forget(home: Home, doomed: Doomed, *, force: bool = False) -> Forgotten:
    """The tombstone comes first, so running this again finishes the job, and no later publication undoes it.

    This machine's copy stays while it has a workspace or, unless `force` is set, the only copy of any work.
    """
    local = local_session(home, doomed.id)
    if local.folder.exists():
        with editing_share_state(local) as share_state:
            share_state.forgotten = True
        stop_agents(local)
    left = {}
    with exchange_held(home, doomed.id):
        for location in doomed.stores:
            progress.step(f"Erasing it from {location.url}")
            store = open_store(home, location)
            if not list_contents(store, f"{doomed.id}/").forgotten:
                store.mark(f"{TOMBSTONES}{doomed.id}/{new_id()}")
            store.delete(*places_of(doomed.id))
            left[location.url] = store.purge()
    # A resume that is under way is about to give it a workspace, which must not be left without its log.
    with nullcontext() if local.workspace else checkouts_moving(local), exchange_held(home, doomed.id):
        unsaved = [] if (workspace := local.workspace) or force else only_copies(local)
        if workspace is None and not unsaved:
            discard(local.folder)
    _drop_from_caches(local)
    remains = [
        *dict.fromkeys(one.text for one in left.values()),
        *(_IN_ANY_CASE if doomed.stores else ()),
    ]
    if workspace:
        steps = f"`poly close -s {short_id(local.id)}` and then `poly forget {short_id(local.id)}`"
        remains.insert(0, f"Its workspace and log on this machine. To remove them, run {steps}.")
    if unsaved:
        id = short_id(local.id)
        steps = f"`poly resume {id}` restores that, and `poly forget {id} --force` erases it"
        remains.insert(0, f"Its log on this machine, with the only copy of {'; '.join(unsaved)}. {steps}.")
    only_hidden = [url for url, one in left.items() if one.is_everything]
    return Forgotten(doomed.id, doomed.name, list(left), workspace, remains, unsaved, only_hidden)


def honour_tombstone(local: LocalSession) -> None:
    """Someone else forgot the session. A mere copy goes; one that this machine has worked in stays, unpublished."""
    with editing_share_state(local) as share_state:
        share_state.forgotten = True
    if local.workspace is None and local.writer not in local.log.writers():
        discard(local.folder)
    _drop_from_caches(local)


def _drop_from_caches(local: LocalSession) -> None:
    drop_team_session(local.home, local.id)
    drop_from_memory(local.home, local.id)
    (local.home.cached(Cached.LISTING) / f"{local.id}.json").unlink(missing_ok=True)
