"""Keeping memory in step with the stores."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.files import locked
from polyharness.base.home import Cached, Home
from polyharness.config import Config, load_config
from polyharness.handoff.store_listing import StoreListing, what_may_be_missing
from polyharness.memory.audience import PRIVATE
from polyharness.memory.embedding import load_model
from polyharness.memory.imports.sharing import fetch_imports
from polyharness.memory.index.reader import IndexReader
from polyharness.memory.lessons.book import move_lesson, read_own_lessons
from polyharness.memory.lessons.exchange import exchange_lessons, may_go, meant_for
from polyharness.memory.recall import erase, recall
from polyharness.memory.store_copy import StoreCopy
from polyharness.redaction import Redactor
from polyharness.stores import Location
from polyharness.stores.admission import Admission
from polyharness.stores.configured import configured_stores, default_store, find_store
from polyharness.stores.editions import open_editions


def sync_memory(home: Home, listed: Mapping[Location, StoreListing] | None = None) -> None:
    """Exchange lessons with every store, and index its sessions and imports. A store that fails is named."""
    config = load_config(home)
    fetch_stores(home, configured_stores(config).values(), listed)
    # Loading the model takes longer than most syncs do.
    if recall(home, IndexReader.lacks_vectors) and (model := load_model(home, config.search)):
        recall(home, lambda index: None, model=model, embed_all=True)


def fetch_if_due(home: Home, config: Config) -> None:
    """So that nobody has to remember `poly sync` before a search."""
    if seconds := 60 * config.search.fetch_minutes:
        stores = configured_stores(config).values()
        fetch_stores(home, [one for one in stores if StoreCopy.of(home, one).seconds_since_asked() > seconds])


def drop_from_memory(home: Home, session_id: str) -> None:
    """After a session was forgotten. None of its words stay in the index's file."""
    for folder in home.cached(Cached.STORE_SEARCH).glob("*/"):
        with locked(folder / "lock"):
            StoreCopy(folder).remove([session_id])
    erase(home)


def send_lessons(home: Home, location: Location) -> None:
    admission = Admission(home, load_config(home), location)
    _release_lessons(admission)
    if exchange_lessons(admission, before_sending=Redactor.for_machine(home).check_scanner):
        erase(home)


def _release_lessons(admission: Admission) -> None:
    """Those that were kept private only until the person agreed to their repos."""
    home = admission.home
    for lesson in read_own_lessons(home, PRIVATE).values():
        first = lesson.history[0]
        with suppress(PolyError):
            if meant_for(home, admission.config, first) == admission.location and may_go(admission, first):
                move_lesson(home, lesson, admission.location.key)


def chosen_store(config: Config, name: str | None) -> Location:
    """One that config names, since memory reads no others."""
    location = find_store(config, name) if name else default_store(config)
    if location is None or location not in configured_stores(config).values():
        raise PolyError(
            f"Your config has no store{f' {name}' if name else ''}.", hint="Set one with `poly init --store URL`."
        )
    return location


def fetch_stores(
    home: Home, locations: Iterable[Location], listed: Mapping[Location, StoreListing] | None = None
) -> None:
    something_left = False
    for location in locations:
        copy = StoreCopy.of(home, location)
        with locked(copy.folder / "lock"):
            copy.note_asking()
            try:
                store_listing = (listed or {}).get(location) or StoreListing.of(home, location)
                if listed is None and store_listing.complete_until:  # Whoever listed it has said so.
                    progress.notice(what_may_be_missing(store_listing.complete_until))
                with open_editions(home, location) as editions:
                    something_left |= copy.update_sessions(store_listing, editions)
                something_left |= fetch_imports(store_listing.store, copy.folder)
                send_lessons(home, location)
            except PolyError as error:
                progress.notice(f"{error.message} Search uses what was last fetched from that store.")
    if something_left:
        erase(home)
