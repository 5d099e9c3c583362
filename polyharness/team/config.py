"""The team's config: publishing it, and each person's consent to it."""

import difflib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from polyharness.base import progress
from polyharness.base.actor import require_person
from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.base.packing import damaged
from polyharness.config import load_config
from polyharness.config.parsing import read_text
from polyharness.config.team import TeamConfig, load_accepted, save_accepted
from polyharness.memory.syncing import chosen_store
from polyharness.redaction import Redactor
from polyharness.repos.address import Address
from polyharness.repos.sources import Source
from polyharness.stores import Entry, Location
from polyharness.stores.editions import CONFIG, Editions, WritableEditions, open_editions

State = Literal["none", "offered", "accepted", "changed", "withdrawn"]
"""`changed`: an earlier version is in force. `withdrawn`: so is the accepted one, though the store has none."""

_FILE = "config.toml"
_LARGEST = 1_000_000


@dataclass(frozen=True)
class ConfigOffer:
    shared: TeamConfig
    changes: list[str]
    """Against what is accepted now. Each starts with `+ ` or `- `."""


def read_shared(home: Home, location: Location, path: Path) -> TeamConfig:
    if not path.is_file():
        raise PolyError(f"There is no file {path}.", hint="docs/reference/team.md shows a team's config.")
    shared = _parsed(location, read_text(path), path)
    if not shared.config.model_fields_set:  # It would undo every tie that keeps a repo out of the store.
        raise PolyError(f"{path} has no settings.", hint="To remove all of the team's settings, write `sources = []`.")
    if len(shared.text.encode()) > _LARGEST:
        raise PolyError(
            f"{path} is too large: the limit is 1 MB.",
            hint="Shorten it by naming repos with globs, as in `payments-*`.",
        )
    if secrets := Redactor.for_machine(home).secrets_in(shared.text):
        hint = "Everyone who can read the store would see it. Keep it in each person's own environment."
        raise PolyError(f"{path} has a secret at line {secrets[0].line}.", hint=hint)
    return shared


def publish_shared(editions: WritableEditions, shared: TeamConfig) -> None:
    editions.put(CONFIG, {}, [(_FILE, shared.text.encode())])


def fetch_shared(location: Location, editions: Editions) -> TeamConfig | None:
    what = f"The team's config in {location.url}"

    def read(entry: Entry) -> TeamConfig:
        content = b"".join(editions.store.read([file for file in editions.store.files([entry]) if file.name == _FILE]))
        if not 0 < len(content) <= _LARGEST:
            raise damaged(what, "--config FILE")
        try:
            return _parsed(location, content.decode(errors="replace"), what)
        except PolyError as error:
            hint = "If a newer poly published it, upgrade. Otherwise `poly team publish --config FILE` replaces it."
            raise PolyError(error.message, hint=hint) from error

    return editions.read_newest(CONFIG, read)


def follow_shared(home: Home, location: Location, editions: Editions) -> State:
    """Takes a new version only where the person's consent covers it."""
    shared, accepted = fetch_shared(location, editions), load_accepted(home)
    if shared is None:
        return "withdrawn" if accepted else "none"
    if accepted is None:
        return "offered"
    if shared.needs_consent_after(accepted):
        return "changed"
    if shared != accepted:
        save_accepted(home, shared)
    return "accepted"


def find_offer(home: Home) -> ConfigOffer:
    """What the default store holds now. Nothing changes until it is given to `accept`."""
    location = chosen_store(load_config(home), None)
    progress.step(f"Fetching from {location.url}")
    with open_editions(home, location) as editions:
        shared = fetch_shared(location, editions)
    if shared is None:
        raise PolyError(f"{location.url} has no team config.", hint="`poly team publish --config FILE` adds one.")
    before = accepted.settings() if (accepted := load_accepted(home)) else []
    lines = list(difflib.unified_diff(before, shared.settings(), n=0))[2:]
    return ConfigOffer(shared, [f"{line[0]} {line[1:]}" for line in lines if not line.startswith("@@")])


def accept(home: Home, offer: ConfigOffer) -> None:
    if offer.changes:
        require_person("accept the team's config, which runs commands and says where work may go")
    save_accepted(home, offer.shared)


def drop(home: Home) -> bool:
    """Returns whether one had been accepted."""
    was_accepted = home.team_config_file.exists()
    home.team_config_file.unlink(missing_ok=True)
    return was_accepted


def accepted_sources(home: Home) -> list[str]:
    if (accepted := load_accepted(home)) is None:
        raise PolyError("You have accepted no team config.", hint="Run `poly team accept` to review it.")
    if not accepted.config.sources:
        raise PolyError("The team's config lists no sources.", hint="Name your own, as in `poly index ~/src`.")
    return accepted.config.sources


def _parsed(location: Location, text: str, where: object) -> TeamConfig:
    shared = TeamConfig.parse(location.url, text, where)
    for source in shared.config.sources:
        try:
            Source.parse(source)
        except PolyError as error:
            raise PolyError(f"{where} has an invalid source. {error.message}", hint=error.hint) from error
    for name, library in shared.config.libraries.items():
        try:
            Address.parse(library.url)
        except PolyError as error:
            raise PolyError(f"{where} has an invalid library, {name}. {error.message}", hint=error.hint) from error
    return shared
