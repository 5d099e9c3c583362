"""Setting a store up, and looking at it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from polyharness.base import progress
from polyharness.base.actor import require_person
from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.base.text import listed
from polyharness.config import Config, load_config, set_config_value
from polyharness.config.patterns import matching
from polyharness.config.sharing import StoreSettings
from polyharness.handoff.layout import SESSIONS
from polyharness.stores import Location, RefusedWriteError, open_store
from polyharness.stores.admission import Admission
from polyharness.stores.agreements import agreed_repos, revoke, stores_with_agreements
from polyharness.stores.configured import (
    DEFAULT,
    configured_stores,
    default_store,
    find_store,
    resolved_tie,
    shares_traces,
)
from polyharness.stores.location import StorePath

_PUBLIC = "public"
"""The name that a default store gets under `[stores]`, where it can be said to be public."""


@dataclass(frozen=True)
class StoreView:
    name: str
    url: str
    kind: str
    default: bool
    share_traces: bool
    repos: list[str]
    """The patterns under `[repos]` that are tied to it."""
    agreed: list[str]
    """The other patterns whose repos may go there, and the repos that the person has shared there."""


@dataclass(frozen=True)
class Revoked:
    repos: list[str]
    still_agreed: list[str]
    """Those of them that config agrees to."""


@dataclass(frozen=True)
class StoreSetup:
    config_file: Path
    url: str | None
    name: str | None
    """None for the default store."""
    readers: str | None
    share_traces: bool
    auto_share: bool
    public: bool = False


def current_setup(home: Home) -> StoreSetup:
    config = load_config(home)
    location = default_store(config)
    return StoreSetup(
        home.config_file,
        location.url if location else None,
        None,
        None,
        shares_traces(config, location),
        config.auto_share,
    )


def check_store(home: Home, url: str, *, name: str | None = None, public: bool = False) -> StoreSetup:
    """What using the store would mean. Fails if it is public, cannot be reached or could lose work."""
    config, location = load_config(home), Location.parse(url)
    if location.kind == "git" and re.match(r"https?://[^/]*@", url.strip()):
        progress.notice(
            "The credentials in that URL are neither used nor saved. git's credential helper must have them."
        )
    progress.step("Checking the store")
    meant = {_PUBLIC: StoreSettings(url=location.url, public=True)} if public else {}
    readers = Admission(home, config.model_copy(update={"stores": config.stores | meant}), location).readers()
    if (place := StorePath.of(home, location)) and not place.has_content():
        if place.was_seen():
            progress.notice("The store that was at that path is gone. This makes a new, empty one.")
    else:
        try:
            if caveat := _probe(home, location):
                progress.notice(caveat)
        except RefusedWriteError as error:
            progress.notice(f"You can read this store, but cannot share to it. {error.message} {error.hint}")
    return StoreSetup(
        home.config_file, location.url, name, readers, shares_traces(config, location), config.auto_share, public
    )


def examine_store(home: Home, location: Location) -> str | None:
    """Raises unless the store is private and can be safely written. Returns what people should know of it."""
    Admission(home, load_config(home), location).readers()
    return _probe(home, location)


def _probe(home: Home, location: Location) -> str | None:
    store = open_store(home, location)
    store.entries(f"{SESSIONS}0000")  # A narrow listing is quick in any store.
    if (place := StorePath.of(home, location)) and place.is_unmade():
        return "There is no store there yet. Check the path: the first share makes one."
    return store.probe()


def use_store(home: Home, setup: StoreSetup) -> None:
    config, location = load_config(home), Location.parse(setup.url or "")
    name = setup.name or DEFAULT
    is_agreed_to = any(name in (table.store, *table.share_to) for _, table in config.repo_tables())
    if setup.public or (is_agreed_to and resolved_tie(config, name) != location):
        require_person(f"agree that work may go to {location.url}")
    if (place := StorePath.of(home, location)) and not place.has_content():
        place.start_afresh()
        open_store(home, location).probe()  # The first write makes it.
    if table := setup.name or (setup.public and (_table_of(config, location) or _PUBLIC)):
        before = config.stores.get(table)
        if before and before.public and Location.parse(before.url) != location:
            set_config_value(home, ["stores", table, "public"], False)  # That was said of another store.
        set_config_value(home, ["stores", table, "url"], setup.url)
        if setup.public:
            set_config_value(home, ["stores", table, "public"], True)
    if not setup.name:
        set_config_value(home, ["store"], setup.url)


def _table_of(config: Config, location: Location) -> str | None:
    return next((name for name, table in config.stores.items() if Location.parse(table.url) == location), None)


def list_stores(home: Home) -> list[StoreView]:
    config = load_config(home)
    ties = {pattern: resolved_tie(config, repo.store) for pattern, repo in config.repo_tables() if repo.store}
    for pattern, table in config.repo_tables():
        if table.store and not resolved_tie(config, table.store):
            hint = f"Its work stays here until you run `poly init --store URL --name {table.store}`."
            progress.notice(f"{pattern} is tied to the store {table.store}, which your config does not have. {hint}")
    return [
        StoreView(
            name=name,
            url=location.url,
            kind=location.kind,
            default=location == default_store(config),
            share_traces=shares_traces(config, location),
            repos=[pattern for pattern, tied in ties.items() if tied == location],
            agreed=[
                *(
                    pattern
                    for pattern, table in config.repo_tables()
                    if pattern not in ties and location in (resolved_tie(config, one) for one in table.share_to)
                ),
                *sorted(repo.name for repo in agreed_repos(home, location).values()),
            ],
        )
        for name, location in configured_stores(config).items()
    ]


def revoke_repos(home: Home, names: Sequence[str], store: str | None = None) -> Revoked:
    """From now on their work waits for another `poly share`. What a store has of them stays there."""
    config, revoked, kept = load_config(home), [], []
    for location in [find_store(config, store)] if store else stores_with_agreements(home):
        agreed = [repo for repo in agreed_repos(home, location).values() if any(matching(names, repo))]
        revoke(home, location, agreed)
        revoked += [repo.name for repo in agreed]
        kept += [repo.name for repo in agreed if Admission(home, config, location).is_agreed(repo)]
    if not revoked:
        hint = "`poly store list` shows what you have shared. If your config shares it, change `share_to` there."
        raise PolyError(f"You have shared no repo that matches {listed(names)}.", hint=hint)
    return Revoked(sorted(set(revoked)), sorted(set(kept)))
