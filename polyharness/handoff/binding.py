"""Which store a session belongs to, and the link that names it there."""

import re
from dataclasses import dataclass
from typing import Self

from polyharness.base.errors import PolyError
from polyharness.config import Config
from polyharness.config.patterns import NamedRepo
from polyharness.handoff.share_state import ShareState, read_share_state
from polyharness.session.events.handoff import CheckpointTaken
from polyharness.session.events.rollout import TargetsAdded
from polyharness.session.events.work import RepoAdded, RepoRemoved
from polyharness.session.local import LocalSession
from polyharness.session.state import Session, fold
from polyharness.stores import Location
from polyharness.stores.admission import Admission
from polyharness.stores.agreements import identity_of
from polyharness.stores.configured import as_configured, default_store, required_store, store_name

_LINK = re.compile(r"(.+)#([0-9a-f]{4,32})")


@dataclass(frozen=True)
class SessionLink:
    store: Location
    id: str

    @classmethod
    def parse(cls, text: str) -> Self | None:
        found = _LINK.fullmatch(text.strip().strip("<>"))
        return cls(Location.parse(found[1]), found[2]) if found else None

    def __str__(self) -> str:
        return f"{self.store.url}#{self.id}"


def repos_named(session: Session) -> list[NamedRepo]:
    """Every repo that the session's log tells of: its own, a rollout's targets, and any that was worked in and left."""
    repos = [NamedRepo(repo.name, repo.url) for repo in session.repos.values()]
    untouched: dict[str, NamedRepo] = {}
    for event in session.events:
        match event:
            case RepoAdded():
                untouched[event.repo] = NamedRepo(event.repo, event.url)
            case RepoRemoved():
                untouched.pop(event.repo, None)
            case TargetsAdded():
                repos += (NamedRepo(*target) for target in event.repos.items())
            case CheckpointTaken():
                continue
            case _:
                repos += untouched.values()
                untouched.clear()
    return list(dict.fromkeys(repos))


def store_for(config: Config, local: LocalSession, session: Session, chosen: Location | None = None) -> Location | None:
    """Where to publish: `chosen`, the store that the session is bound to, or else the one that its repos allow."""
    required = required_store(config, repos_named(session))
    share_state = read_share_state(local)
    location = chosen or share_state.location or _meant_for(config, share_state) or required or default_store(config)
    if required and location and location != required:
        stays = f" What {location.url} has of it stays there until you run `poly forget`." * share_state.store_agreed
        raise PolyError(
            f"Config ties a repo of this session to {required.url}, so it cannot be shared to {location.url}.",
            hint=f"Share it there with `poly share --store {store_name(config, required) or required.url}`.{stays}",
        )
    return location and as_configured(config, location)


def admission_of(config: Config, local: LocalSession, session: Session, location: Location) -> Admission:
    return Admission(local.home, config, location, agreed_for_session(local, session, location))


def agreed_for_session(local: LocalSession, session: Session, location: Location) -> list[str]:
    """Where nothing is recorded, the session goes on with the repos that it has already published there."""
    share_state = read_share_state(local)
    if share_state.location != location or not share_state.store_agreed:
        return []
    if share_state.also_agreed is not None:
        return share_state.also_agreed
    published = fold(event for event in session.events if event.time <= share_state.published_time)
    return [identity_of(repo) for repo in repos_named(published)]


def agreed_store(config: Config, local: LocalSession, session: Session) -> Location | None:
    """The session's store, if all that the session holds may go there with no further word from the person."""
    share_state = read_share_state(local)
    if share_state.private or share_state.forgotten or (location := store_for(config, local, session)) is None:
        return None
    if share_state.location == location and local.writer not in local.log.writers():
        return location  # It is a copy of what the store has.
    is_agreed = admission_of(config, local, session, location).is_agreed
    return location if all(map(is_agreed, repos_named(session))) else None


def _meant_for(config: Config, share_state: ShareState) -> Location | None:
    if share_state.meant_for is None:
        return None
    if store_name(config, location := Location.parse(share_state.meant_for)) is None:
        raise PolyError(
            f"The session belongs to the store {location.url}, which is not in your config.",
            hint="Choose a store for it with `poly share --store URL`.",
        )
    return location
