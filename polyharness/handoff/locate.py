"""From an id, a name, a link or a file to the session on this machine, fetched if need be."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.config import Config, load_config
from polyharness.handoff.binding import SessionLink
from polyharness.handoff.layout import ForgottenError, StoreContents, entries_of, list_contents
from polyharness.handoff.pull import exchange_held, pull
from polyharness.handoff.remotes import other_spelling
from polyharness.handoff.share_state import editing_share_state, read_share_state
from polyharness.handoff.summary import latest_summary
from polyharness.repos.address import Address
from polyharness.session.local import LocalSession, short_id
from polyharness.session.lookup import UnknownSessionError, find_session, local_session, suggest_session
from polyharness.stores import Entry, Location, UnreachableStoreError, open_store
from polyharness.stores.configured import as_configured, configured_stores, store_name
from polyharness.stores.interface import readable
from polyharness.stores.location import FILE_SUFFIX

_ID_PREFIX = re.compile("[0-9a-f]{4,32}")


@dataclass(frozen=True)
class Stored:
    id: str
    location: Location
    entries: list[Entry]


def fetch_session(home: Home, text: str, *, whole: bool) -> LocalSession:
    """With `whole`, its traces, snapshots and files come too. Otherwise only its state does."""
    if _link_or_file(text) is None:
        with suppress(UnknownSessionError):
            local = find_session(home, text)
            refresh_or_make_do(local, traces=whole, parts=whole)
            return local
    progress.step("Fetching the session")
    found = find_stored(home, text)
    local, entries = local_session(home, found.id), [readable(entry) for entry in found.entries]
    # A file that someone sent is no place to publish to, and may be gone by the time that more of it is wanted.
    was_sent = found.location.kind == "file" and store_name(load_config(home), found.location) is None
    whole = whole or was_sent
    with exchange_held(home, local.id):
        pull(local, open_store(home, found.location), entries, traces=whole, parts=whole, bind=not was_sent)
    return local


def find_stored(home: Home, text: str) -> Stored:
    config, link = load_config(home), _link_or_file(text)
    return _from_link(home, config, link) if link else _from_configured_stores(home, config, text)


def refresh(local: LocalSession, *, traces: bool, parts: bool) -> None:
    """Fetch what is new in the session's store, if it has one."""
    share_state = read_share_state(local)
    if share_state.location is None or share_state.forgotten:
        return
    store = open_store(local.home, as_configured(load_config(local.home), share_state.location))
    with exchange_held(local.home, local.id):
        try:
            pull(local, store, entries_of(store, local.id), traces=traces, parts=parts)
        except ForgottenError:
            with editing_share_state(local) as share_state:
                share_state.forgotten = True
            raise


def refresh_or_make_do(local: LocalSession, *, traces: bool, parts: bool) -> None:
    try:
        refresh(local, traces=traces, parts=parts)
    except (UnreachableStoreError, ForgottenError) as error:
        progress.notice(f"Using this machine's copy of the session. {error.message}")


def _link_or_file(text: str) -> SessionLink | None:
    if link := SessionLink.parse(text):
        return link
    path = Path(text).expanduser()
    if os.path.isfile(path) and (path.suffix or "/" in text or not _ID_PREFIX.fullmatch(text)):  # noqa: PTH113 - Path raises on a long name
        return SessionLink(Location.parse(str(path)), "")
    if "://" in text or "@" in text or text.endswith(".git"):
        raise PolyError("That link names no session.", hint="A link ends in `#` and the session's id; copy all of it.")
    if "/" in text or text.endswith(FILE_SUFFIX):
        raise PolyError(f"There is no file {text}.", hint="Give a session's id, its link, or a file from `poly share`.")
    return None


def _from_link(home: Home, config: Config, link: SessionLink) -> Stored:
    location = as_configured(config, link.store)
    try:
        contents = list_contents(open_store(home, location), link.id)
    except UnreachableStoreError as error:
        if location.kind != "git" or (other := other_spelling(Address.parse(location.url))) is None:
            raise
        try:
            contents = list_contents(open_store(home, location := Location.parse(other.url)), link.id)
        except UnreachableStoreError:
            raise error from None
    if found := _only(_matches(location, contents), "That names"):
        return found
    missing = f"has no session {short_id(link.id)}" if link.id else "holds no session"
    raise PolyError(f"{location.url} {missing}.", hint="Check it, or ask its author to run `poly share` again.")


def _from_configured_stores(home: Home, config: Config, text: str) -> Stored:
    stores, failures = configured_stores(config).values(), []
    for by_id in (True, False) if _ID_PREFIX.fullmatch(text.lower()) else (False,):
        matches = []
        for location in stores:
            try:
                contents = list_contents(open_store(home, location), text.lower() if by_id else "")
            except UnreachableStoreError as error:
                failures.append(error)
            else:
                matches += _matches(location, contents) if by_id else _named(location, contents, text)
        if found := _only(matches, f"{text} could be"):
            return found
        if failures:
            raise failures[0]
    if suggestion := suggest_session(home, text, otherwise="").strip():
        raise UnknownSessionError(f"There is no session {text}.", hint=f"{suggestion} `poly list` shows them all.")
    if not stores:
        hint = (
            "Give the link that `poly share` printed, or set the team's store with `poly init --store URL`. "
            "For an imported conversation, use `poly import --continue`."
        )
        raise UnknownSessionError(f"There is no session {text} on this machine, and no store is set.", hint=hint)
    hint = "Run `poly sync` and `poly list` to see the team's sessions. For an import, use `poly import --continue`."
    raise UnknownSessionError(f"There is no session {text} on this machine or in your stores.", hint=hint)


def _matches(location: Location, contents: StoreContents) -> list[Stored]:
    if contents.forgotten and not contents.sessions:
        raise ForgottenError(min(contents.forgotten), location.url)
    return [Stored(id, location, entries) for id, entries in contents.sessions.items()]


def _named(location: Location, contents: StoreContents, name: str) -> list[Stored]:
    return [
        Stored(id, location, entries)
        for id, entries in contents.sessions.items()
        if (summary := latest_summary(entries))
        and name.casefold() in (summary.name.casefold(), f"{summary.name}-{short_id(id)}".casefold())
    ]


def _only(matches: Iterable[Stored], subject: str) -> Stored | None:
    first_by_id = {found.id: found for found in reversed(list(matches))}
    if len(first_by_id) > 1:
        links = ", ".join(str(SessionLink(found.location, id)) for id, found in sorted(first_by_id.items())[:5])
        raise PolyError(f"{subject} {len(first_by_id)} sessions.", hint=f"Give the link of one, such as {links}.")
    return next(iter(first_by_id.values()), None)
