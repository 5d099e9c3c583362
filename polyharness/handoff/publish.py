"""Publishing a session: when a person asks, and in the background."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from polyharness.config import Config, load_config
from polyharness.errors import PolyError
from polyharness.handoff.binding import SessionLink, refuse_public, store_for
from polyharness.handoff.checkpoint import latest_checkpoint, own_snapshot
from polyharness.handoff.layout import ForgottenError
from polyharness.handoff.pull import exchange_held
from polyharness.handoff.push import push
from polyharness.handoff.seal import WithheldPath, seal
from polyharness.handoff.standing import editing_standing, read_standing
from polyharness.handoff.versions import Versions
from polyharness.home import Home
from polyharness.progress import SILENT, Progress
from polyharness.session.events.handoff import StoreBound
from polyharness.session.listing import session_ids
from polyharness.session.local import LocalSession, short_id
from polyharness.session.lookup import local_session
from polyharness.stores import Location, open_store
from polyharness.stores.configured import configured_stores, shares_traces


@dataclass(frozen=True)
class Published:
    link: str
    withheld: list[WithheldPath]


def publish(local: LocalSession, location: Location, *, include: Sequence[str] = ()) -> Published:
    """Snapshot and publish, and bind the session to `location`. A failure is kept, for a later try."""
    with exchange_held(local.home, local.id):
        with editing_standing(local) as standing:
            if standing.forgotten:
                raise ForgottenError(local.id, standing.store or location.url)
            # Until the outcome is known this counts as failed, so that a killed process is made up for.
            standing.attempted_at, standing.failure = time.time(), "It was interrupted."
            standing.private = False
        try:
            withheld = seal(local, include)
            bound = local.state().latest(StoreBound)
            if bound is None or Location.parse(bound.url) != location:
                local.record(StoreBound(url=location.url))
            latest = _own_latest_time(local)
            push(local, open_store(local.home, location), traces=shares_traces(load_config(local.home), location))
        except PolyError as error:
            with editing_standing(local) as standing:
                standing.failure, standing.forgotten = error.message, isinstance(error, ForgottenError)
            raise
        with editing_standing(local) as standing:
            standing.store, standing.store_agreed = location.url, True
            standing.published_time, standing.failure = latest, None
    return Published(str(SessionLink(location, local.id)), withheld)


def publish_if_due(local: LocalSession, final: bool = False) -> Published | PolyError | None:
    """Call it after each checkpoint, now and then while idle, and with `final` on exit. It raises no PolyError.

    None means that there is no store, that nothing is new, or that the last try was too recent.
    """
    try:
        config = load_config(local.home)
        waited = time.time() - read_standing(local).attempted_at
        if not config.auto_share or not (final or waited >= config.auto_share_seconds or waited < 0):
            return None
        published = publish_news(config, local)
    except PolyError as error:
        with suppress(PolyError), editing_standing(local) as standing:
            standing.attempted_at, standing.failure = time.time(), error.message
        return error
    if published:
        for other in _waiting(local.home):  # The network is back.
            with suppress(PolyError):
                publish_news(config, other)
    return published


def publish_news(config: Config, local: LocalSession) -> Published | None:
    """Publish if this machine has written something new, and the person has agreed to the session's store."""
    standing = read_standing(local)
    has_news = standing.failure or _own_latest_time(local) > standing.published_time
    if standing.private or standing.forgotten or not has_news:
        return None
    known = configured_stores(config).values()
    if not known and not standing.store_agreed:
        return None
    location = store_for(config, local, local.state())
    if location is None or not (standing.store_agreed or location in known):
        return None
    if not standing.store_agreed:
        refuse_public(config, location, SILENT)  # The store may have been written into config by hand.
    return publish(local, location)


def remind_to_share(local: LocalSession, progress: Progress) -> None:
    """Following a link is no consent to publish, so its sender would otherwise never learn what became of the work."""
    standing = read_standing(local)
    if standing.location is None or standing.store_agreed or standing.forgotten:
        return
    if standing.location not in configured_stores(load_config(local.home)).values():
        command = f"poly share -s {short_id(local.id)}"
        progress.notice(f"The others in this session see nothing of what you do in it until you run `{command}`.")


def shared_repos(local: LocalSession) -> set[str]:
    """The repos whose latest checkpoint is in the store with nothing withheld."""
    session, standing, found = local.state(), read_standing(local), set()
    for name, digest in latest_checkpoint(local, session).snapshots.items():
        snapshot, versions = own_snapshot(local, digest), Versions.of(local, session, session.repos[name])
        version = versions.unchanged_since(snapshot)
        if version is None or snapshot.left_out or versions.withheld_files(snapshot):
            continue
        if version.writer != local.writer or (not version.withheld and version.time <= standing.published_time):
            found.add(name)
    return found if standing.store and not standing.forgotten else set()


def _waiting(home: Home) -> list[LocalSession]:
    """Sessions whose last publication failed, some time ago."""
    found = []
    for local in (local_session(home, id) for id in session_ids(home)):
        with suppress(PolyError):
            standing = read_standing(local)
            if standing.failure and time.time() - standing.attempted_at >= load_config(home).auto_share_seconds:
                found.append(local)
    return found


def _own_latest_time(local: LocalSession) -> int:
    streams = (local.log.state_stream(local.writer), local.log.trace_stream(local.writer))
    return max((last.time for stream in streams if (last := stream.last())), default=0)
