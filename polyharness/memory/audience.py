"""Who may see a document. The person sees all; a session's agents see what that session's own readers could.

An audience is a store's key, or one of the two below.
"""

from polyharness.base.errors import PolyError
from polyharness.config import Config
from polyharness.handoff.binding import agreed_store, store_for
from polyharness.handoff.share_state import read_share_state
from polyharness.session.local import LocalSession
from polyharness.session.state import Session
from polyharness.stores.configured import configured_stores, default_store

PRIVATE = "private"
"""Imports that were not shared, and sessions that are kept back, wait for agreement or belong to an unknown store."""
LOCAL = "local"
"""Sessions and lessons of a person who has no store."""

_CONSENT = "memory-allowed"


def audience_of(config: Config, local: LocalSession, session: Session) -> str:
    """Where the session goes when it is shared."""
    try:
        location = store_for(config, local, session)
    except PolyError:
        return PRIVATE
    return location.key if location else LOCAL


def present_audience(config: Config, local: LocalSession, session: Session) -> str:
    """Who may see its work now. What an agent finds goes into its own session's trace, and from there to the store."""
    if (audience := audience_of(config, local, session)) == LOCAL:
        return PRIVATE if read_share_state(local).private else LOCAL
    return audience if audience != PRIVATE and agreed_store(config, local, session) else PRIVATE


def default_audience(config: Config) -> str:
    return location.key if (location := default_store(config)) else LOCAL


def all_audiences(config: Config) -> list[str]:
    return [LOCAL, PRIVATE, *(location.key for location in configured_stores(config).values())]


def audiences_for_agents(config: Config, local: LocalSession | None, session: Session | None = None) -> list[str]:
    if config.search.agents_see_all or (local and (local.folder / _CONSENT).exists()):
        return all_audiences(config)
    own = audience_of(config, local, session or local.state()) if local else default_audience(config)
    return [] if own == PRIVATE else [own]


def let_agents_see_all(local: LocalSession) -> None:
    """For this session on this machine. It is kept beside the log, so that it never travels."""
    (local.folder / _CONSENT).touch()
