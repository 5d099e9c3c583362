"""Publishing a session: when a person asks, and in the background."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.config import Config, load_config
from polyharness.config.patterns import NamedRepo
from polyharness.handoff.binding import SessionLink, admission_of, repos_named, store_for
from polyharness.handoff.checkpoint import latest_checkpoint, own_snapshot
from polyharness.handoff.layout import ForgottenError
from polyharness.handoff.pull import exchange_held
from polyharness.handoff.push import push
from polyharness.handoff.seal import WithheldPath, seal
from polyharness.handoff.share_state import editing_share_state, keep_private, read_share_state
from polyharness.handoff.versions import Versions
from polyharness.session.events.handoff import StoreBound
from polyharness.session.listing import session_ids
from polyharness.session.local import LocalSession, short_id
from polyharness.session.lookup import local_session
from polyharness.session.state import Session
from polyharness.stores import Location
from polyharness.stores.admission import Admission, Ask, NotAgreedError
from polyharness.stores.agreements import identity_of, remember
from polyharness.stores.configured import configured_stores, shares_traces
from polyharness.stores.location import StorePath
from polyharness.workspace.earlier import earlier_files

Tell = Callable[[str], None]


@dataclass(frozen=True)
class Published:
    link: str
    withheld: list[WithheldPath]
    readers: str
    agreed: list[str] = field(default_factory=list)
    """The repos that went to this store for the first time."""


def publish(
    local: LocalSession,
    location: Location,
    *,
    ask: Ask | None = None,
    include: Sequence[str] = (),
    is_chosen: bool = False,
) -> Published:
    """Snapshot and publish, and bind the session to `location`. A failure is kept, for a later try.

    `ask` puts repos that are new to the store to the person, and their answer holds for later sessions too.
    If `location` `is_chosen` by the person, that later try goes nowhere else.
    """
    config = load_config(local.home)
    with exchange_held(local.home, local.id):
        if (share_state := read_share_state(local)).forgotten:
            raise ForgottenError(local.id, share_state.store or location.url)
        if share_state.location == location and (place := StorePath.of(local.home, location)):
            place.note_seen()
        admission = admission_of(config, local, session := local.state(), location)
        if new := [repo for repo in repos_named(session) if not admission.is_agreed(repo)]:
            admission.open(repos_named(session), ask)
            _keep_agreement(admission, session, new)
        with editing_share_state(local) as share_state:
            # Until the outcome is known this counts as failed, so that a killed process is made up for.
            share_state.attempted_at, share_state.failure = time.time(), "It was interrupted."
            share_state.private, share_state.awaiting, share_state.told = False, None, None
            share_state.meant_for = location.url if is_chosen else share_state.meant_for
        progress.step("Sharing")
        try:
            withheld, latest = _send(local, admission, include)
        except PolyError as error:
            _note_failure(local, error)
            raise
        with editing_share_state(local) as share_state:
            share_state.store, share_state.store_agreed = location.url, True
            share_state.also_agreed = [*admission.also_agreed]
            share_state.published_time, share_state.failure = latest, None
    return Published(str(SessionLink(location, local.id)), withheld, admission.readers(), [repo.name for repo in new])


def _keep_agreement(admission: Admission, session: Session, repos: Sequence[NamedRepo]) -> None:
    """For good, but for a repo that is only mentioned: the person has not asked to go on sharing that."""
    present = {repo.url for repo in session.repos.values()}
    remember(admission.home, admission.location, [repo for repo in repos if repo.url in present])
    admission.also_agreed = [*admission.also_agreed, *(identity_of(repo) for repo in repos if repo.url not in present)]
    admission.reread_agreements()


def _send(local: LocalSession, admission: Admission, include: Sequence[str]) -> tuple[list[WithheldPath], int]:
    """Returns what was withheld, and the time of this writer's last event that went."""
    location = admission.location
    admission.open(repos_named(local.state()))
    withheld = seal(local, include)
    bound = local.state().latest(StoreBound)
    if bound is None or Location.parse(bound.url) != location:
        local.record(StoreBound(url=location.url))
    latest = _own_latest_time(local)
    push(local, lambda session: admission.open(repos_named(session)), traces=shares_traces(admission.config, location))
    return withheld, latest


def _note_failure(local: LocalSession, error: PolyError) -> None:
    with editing_share_state(local) as share_state:
        share_state.attempted_at = time.time()
        share_state.forgotten = share_state.forgotten or isinstance(error, ForgottenError)
        if isinstance(error, NotAgreedError):
            share_state.awaiting, share_state.failure = error.message, None
        else:
            share_state.failure = error.message


def publish_if_due(local: LocalSession, final: bool = False, tell: Tell | None = None) -> Published | PolyError | None:
    """Call it after each checkpoint, now and then while idle, and with `final` on exit. It raises no PolyError.

    None means that there is no store, that nothing is new, that the last try was too recent, or that it waits for the
    person to agree. That last is said through `tell`, once.
    """
    try:
        config = load_config(local.home)
        waited = time.time() - read_share_state(local).attempted_at
        if not config.auto_share or not (final or waited >= config.auto_share_seconds or waited < 0):
            return None
        published = publish_news(config, local, tell)
    except PolyError as error:
        with suppress(PolyError):
            _note_failure(local, error)
        return error
    if published:
        for other in _waiting(local.home):  # The network is back.
            with suppress(PolyError):
                publish_news(config, other)
    return published


def publish_news(config: Config, local: LocalSession, tell: Tell | None = None) -> Published | None:
    """Publish if this machine has written something new, and the person has agreed to the session's store."""
    share_state = read_share_state(local)
    has_news = share_state.failure or _own_latest_time(local) > share_state.published_time
    if share_state.private or share_state.forgotten or not has_news:
        return None
    known = configured_stores(config).values()
    if not known and not share_state.store_agreed:
        return None
    location = store_for(config, local, local.state())
    if location is None or not (share_state.store_agreed or location in known):
        return None
    # An agent's `git add --all` is not the person's word.
    if any(earlier_files(path, tracked=True) for path in local.checkouts(local.state()).values()):
        keep_private(local, reason := "Files that were in your clone before the session have been added to git.")
        if tell:
            tell(f"{reason} Nothing more is published until you run `poly share -s {short_id(local.id)}`.")
        return None
    try:
        return publish(local, location)
    except NotAgreedError as error:
        _note_failure(local, error)
        if tell and share_state.told != error.message:
            with editing_share_state(local) as share_state:
                share_state.told = error.message
            command = f"poly share -s {short_id(local.id)}"
            tell(f"{error.message} Until you run `{command}`, new work in this session stays on this machine.")
        return None


def remind_to_share(local: LocalSession) -> None:
    """Following a link is no consent to publish, so its sender would otherwise never learn what became of the work."""
    share_state = read_share_state(local)
    if share_state.location is None or share_state.store_agreed or share_state.forgotten:
        return
    if share_state.location not in configured_stores(load_config(local.home)).values():
        command = f"poly share -s {short_id(local.id)}"
        progress.notice(f"The others in this session see nothing of what you do in it until you run `{command}`.")


def shared_repos(local: LocalSession) -> set[str]:
    """The repos whose latest checkpoint is in the store with nothing withheld."""
    session, share_state, found = local.state(), read_share_state(local), set()
    for name, digest in latest_checkpoint(local, session).snapshots.items():
        snapshot, versions = own_snapshot(local, digest), Versions.of(local, session, session.repos[name])
        version = versions.unchanged_since(snapshot)
        if version is None or snapshot.left_out or versions.withheld_files(snapshot):
            continue
        if version.writer != local.writer or (not version.withheld and version.time <= share_state.published_time):
            found.add(name)
    return found if share_state.store and not share_state.forgotten else set()


def _waiting(home: Home) -> list[LocalSession]:
    """Sessions whose last publication failed, some time ago."""
    found = []
    for local in (local_session(home, id) for id in session_ids(home)):
        with suppress(PolyError):
            share_state = read_share_state(local)
            if share_state.failure and time.time() - share_state.attempted_at >= load_config(home).auto_share_seconds:
                found.append(local)
    return found


def _own_latest_time(local: LocalSession) -> int:
    streams = (local.log.state_stream(local.writer), local.log.trace_stream(local.writer))
    return max((last.time for stream in streams if (last := stream.last())), default=0)
