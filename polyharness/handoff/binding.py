"""Which store a session belongs to, and the link that names it there."""

import re
from dataclasses import dataclass
from typing import Self

from polyharness.config import Config
from polyharness.config.patterns import NamedRepo
from polyharness.errors import PolyError
from polyharness.handoff.standing import Standing, read_standing
from polyharness.handoff.team_sessions import link_in
from polyharness.progress import Progress
from polyharness.repos.address import Address
from polyharness.session.events.rollout import TargetsAdded
from polyharness.session.local import LocalSession
from polyharness.session.state import Session
from polyharness.stores import Location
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


def link_of(local: LocalSession) -> str | None:
    """None until the session is in a store."""
    return link_in(local.folder)


def repos_named(session: Session) -> list[NamedRepo]:
    """Every repo that the session tells of. A rollout's log names its targets before any is checked out."""
    targets = [NamedRepo(*target) for event in session.every(TargetsAdded) for target in event.repos.items()]
    return list(dict.fromkeys([*(NamedRepo(repo.name, repo.url) for repo in session.repos.values()), *targets]))


def store_for(config: Config, local: LocalSession, session: Session, chosen: Location | None = None) -> Location | None:
    """Where to publish: `chosen`, the store that the session is bound to, or else the one that its repos allow."""
    required = required_store(config, repos_named(session))
    standing = read_standing(local)
    location = chosen or standing.location or _meant_for(config, standing) or required or default_store(config)
    if required and location and location != required:
        raise PolyError(
            f"Config ties a repo of this session to {required.url}, so it cannot be shared to {location.url}.",
            hint=f"Share it there with `poly share --store {store_name(config, required) or required.url}`.",
        )
    return location and as_configured(config, location)


def refuse_public(config: Config, location: Location, progress: Progress) -> str | None:
    """The store's visibility, if a forge can tell."""
    if location.kind != "git" or (address := Address.parse(location.url)).host is None:
        return None
    from polyharness.forges import forge_for

    try:
        forge = forge_for(config, address.host, progress=progress)
        visibility = forge.remote(address.path).describe().visibility if forge else None
    except PolyError as error:
        progress.notice(f"Cannot ask the forge whether the store is public. {error.message}")
        return None
    if visibility == "public":
        raise PolyError(
            f"{location.url} is public, and sessions reveal code and conversations.",
            hint="Make that repo private, or use another.",
        )
    return visibility


def _meant_for(config: Config, standing: Standing) -> Location | None:
    if standing.meant_for is None:
        return None
    if store_name(config, location := Location.parse(standing.meant_for)) is None:
        raise PolyError(
            f"The session belongs to the store {location.url}, which is not in your config.",
            hint="Say where it should go, with `poly share --store URL`.",
        )
    return location
