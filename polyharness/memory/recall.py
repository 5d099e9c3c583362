"""The index of this machine, brought up to date with the files whenever it is read. An unchanged one costs a `stat`."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import TypeVar

from polyharness.base import progress
from polyharness.base.database import delete_database
from polyharness.base.errors import PolyError
from polyharness.base.files import locked
from polyharness.base.home import Cached, Home
from polyharness.base.line_cache import LineCache
from polyharness.base.text import plural
from polyharness.config import Config, load_config
from polyharness.git import head_commit
from polyharness.handoff.share_state import read_share_state
from polyharness.memory.audience import PRIVATE, all_audiences, present_audience
from polyharness.memory.document import Document, derived_id
from polyharness.memory.embedding import Model
from polyharness.memory.imports.archive import Archive, archives_in, conversation_log, imports_folder
from polyharness.memory.index.database import use_index
from polyharness.memory.index.reader import SESSIONS, IndexReader
from polyharness.memory.index.writer import IndexWriter
from polyharness.memory.lessons.book import LESSONS, index_lessons, lessons_stamp, read_lessons
from polyharness.memory.sessions import session_document, trace_passages
from polyharness.memory.store_copy import StoreCopy
from polyharness.session.footprint import unrecorded_footprints
from polyharness.session.listing import session_ids
from polyharness.session.local import LocalSession
from polyharness.session.log import Log
from polyharness.session.lookup import local_session
from polyharness.stores.agreements import agreements_stamp
from polyharness.stores.configured import configured_stores

Result = TypeVar("Result")

_EMBEDDED_PER_SEARCH = 500


def index_file(home: Home) -> Path:
    return home.cached(Cached.MEMORY) / "search.sqlite"


def recall(
    home: Home, read: Callable[[IndexReader], Result], *, model: Model | None = None, embed_all: bool = False
) -> Result:
    """With a `model`, documents that have no vectors get them: all, or as many as a search can wait for."""

    def update(index: IndexWriter) -> None:
        refresh(index, home)
        if model and (left := index.embed(model, most=None if embed_all else _EMBEDDED_PER_SEARCH)):
            progress.notice(f"{plural(left, 'document')} can so far be found by keywords only. `poly sync` fixes that.")

    return use_index(index_file(home), update, read)


def erase(home: Home) -> None:
    """Take whatever has left the files out of the index too, leaving none of its words on disk."""

    def update(index: IndexWriter) -> None:
        refresh(index, home)
        index.scrub()

    for catalogue in home.cached(Cached.MEMORY).glob("lessons-*.sqlite"):
        with locked(catalogue.with_suffix(".lock")):
            delete_database(catalogue)
    if index_file(home).exists():
        use_index(index_file(home), update, lambda index: None)


def refresh(index: IndexWriter, home: Home) -> None:
    config = load_config(home)
    copies = {location.key: StoreCopy.of(home, location) for location in configured_stores(config).values()}
    _refresh_sessions(index, home, config, set().union(*(copy.forgotten() for copy in copies.values())))

    stamps = index.collections()
    audiences = all_audiences(config)
    if stamps.pop(LESSONS, None) != (stamp := lessons_stamp(home, config, audiences) or ""):
        index_lessons(index, read_lessons(home, config, audiences).values())
        index.set_stamp(LESSONS, stamp)

    for audience, copy in copies.items():
        collection = f"{audience}/{copy.sessions.path.name}"
        with _leaving_out():
            if (indexed := stamps.pop(collection, "")) != (stamp := copy.sessions.stamp()):
                progress.step("Updating the search index")
                _refresh_lines(index, collection, copy.sessions, audience, since=indexed)
                index.set_stamp(collection, stamp)

    folders = {PRIVATE: imports_folder(home)} | {key: copy.folder for key, copy in copies.items()}
    for audience, archive in ((one, archive) for one, folder in folders.items() for archive in archives_in(folder)):
        collection = f"{audience}/{archive.path.name}"
        with _leaving_out(), suppress(FileNotFoundError):
            if stamps.pop(collection, None) != (stamp := archive.stamp()):
                progress.step("Updating the search index")
                _refresh_archive(index, home, collection, archive, audience)
                index.set_stamp(collection, stamp)
    for collection in stamps:
        index.drop(collection)


def _refresh_sessions(index: IndexWriter, home: Home, config: Config, forgotten: set[str]) -> None:
    gone = index.stamps(SESSIONS)
    routing = ascii((config.store, config.stores, config.repo_tables(), agreements_stamp(home)))
    for local in (local_session(home, id) for id in session_ids(home) if id not in forgotten):
        with _leaving_out(), suppress(FileNotFoundError):
            if (share_state := read_share_state(local)).forgotten:
                continue
            stamp = derived_id(
                routing, f"{share_state.store} {share_state.private} {share_state.also_agreed} {_extent(local)}"
            )
            if gone.pop(local.id, None) != stamp:
                session = local.state()
                document = session_document(session, unrecorded_footprints(local, session))
                audience = present_audience(config, local, session)
                _add_traces(index, index.put(SESSIONS, document, stamp=stamp, audience=audience), local.log)
    index.remove(SESSIONS, gone)


def _refresh_archive(index: IndexWriter, home: Home, collection: str, archive: Archive, audience: str) -> None:
    gone = index.stamps(collection)
    for document, line in archive.lines():
        if gone.pop(document.key, None) != (stamp := hashlib.sha256(line).hexdigest()[:16]):
            number = index.put(collection, document, stamp=stamp, audience=audience)
            if document.kind == "conversation" and audience == PRIVATE:
                _add_traces(index, number, conversation_log(home, document.id))
    index.remove(collection, gone)


def _refresh_lines(index: IndexWriter, collection: str, cache: LineCache, audience: str, *, since: str) -> None:
    ids = cache.changed_since(since)
    gone = index.stamps(collection, ids)
    changed = {id: stamp for id, stamp in cache.stamps(ids).items() if gone.pop(id, None) != stamp}
    for id, line in cache.lines(changed):
        index.put(collection, Document.model_validate_json(line.content), stamp=changed[id], audience=audience)
    index.remove(collection, gone)


def _add_traces(index: IndexWriter, number: int, log: Log) -> None:
    for writer in log.writers():
        stream, done = log.trace_stream(writer), index.traced(number, writer)
        if (last := stream.last()) and last.seq > done:
            # An agent may be appending. What comes after `last` is left for the next time.
            events = islice(stream.events(after=done), last.seq - done)
            index.add_trace(number, writer, trace_passages(events), up_to=last.seq)


def _extent(local: LocalSession) -> str:
    """Logs only grow. A checkout's HEAD shows the commits that were made by hand."""
    checkouts = sorted(found.parent for found in local.workspace.glob("*/.git")) if local.workspace else []
    size = sum(log.stat().st_size for log in local.folder.glob("writers/*/*/*.jsonl"))
    return f"{size} {[head_commit(checkout) for checkout in checkouts]}"


@contextmanager
def _leaving_out() -> Iterator[None]:
    """One damaged session or import must not stop the search of all others."""
    try:
        yield
    except PolyError as error:
        progress.notice(f"Not searched: {error.message} {error.hint or ''}")
