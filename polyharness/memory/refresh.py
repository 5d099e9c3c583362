"""Bringing the index up to date with the files that are the truth. Unchanged files cost one `stat` each."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

from polyharness.errors import PolyError
from polyharness.home import Home
from polyharness.memory.audience import PRIVATE, audience_of
from polyharness.memory.imports.archive import Archive, archives_in, conversation_log, imports_folder
from polyharness.memory.index.writer import IndexWriter
from polyharness.memory.sessions import session_document, trace_passages
from polyharness.progress import Progress
from polyharness.session.footprint import unrecorded_footprints
from polyharness.session.listing import session_ids
from polyharness.session.log import Log
from polyharness.session.lookup import local_session

SESSIONS = "sessions"
IMPORTS = "imports/"


def refresh(index: IndexWriter, home: Home, progress: Progress) -> None:
    _refresh_sessions(index, home, progress)
    archives = {IMPORTS + archive.path.name: (archive, PRIVATE) for archive in archives_in(imports_folder(home))}
    stamps = index.collections()
    for collection in stamps.keys() - archives.keys():
        index.drop(collection)
    for collection, (archive, audience) in archives.items():
        with _leaving_out(progress):
            if stamps.get(collection) != (stamp := archive.stamp()):
                progress.step("Updating the search index")
                _refresh_archive(index, home, collection, archive, audience)
                index.set_stamp(collection, stamp)


def _refresh_sessions(index: IndexWriter, home: Home, progress: Progress) -> None:
    indexed = index.stamps(SESSIONS)
    present = {id: _stamp(home.sessions / id) for id in session_ids(home)}
    index.remove(SESSIONS, indexed.keys() - present.keys())
    for id, stamp in present.items():
        if indexed.get(id) != stamp:
            with _leaving_out(progress):
                local = local_session(home, id)
                session = local.state()
                document = session_document(session, unrecorded_footprints(local, session))
                number = index.put(SESSIONS, document, stamp=stamp, audience=audience_of(local, session))
                _add_traces(index, number, local.log)


def _refresh_archive(index: IndexWriter, home: Home, collection: str, archive: Archive, audience: str) -> None:
    gone = index.stamps(collection)
    for document, line in archive.lines():
        if gone.pop(document.key, None) != (stamp := hashlib.sha256(line).hexdigest()[:16]):
            number = index.put(collection, document, stamp=stamp, audience=audience)
            if document.kind == "conversation" and audience == PRIVATE:
                _add_traces(index, number, conversation_log(home, document.id))
    index.remove(collection, gone)


def _add_traces(index: IndexWriter, number: int, log: Log) -> None:
    for writer in log.writers():
        stream, done = log.trace_stream(writer), index.traced(number, writer)
        if (last := stream.last()) and last.seq > done:
            # An agent may be appending. What comes after `last` is left for the next time.
            events = islice(stream.events(after=done), last.seq - done)
            index.add_trace(number, writer, trace_passages(events), up_to=last.seq)


def _stamp(folder: Path) -> str:
    """Logs only grow, so their size tells."""
    with suppress(FileNotFoundError):
        return str(sum(segment.stat().st_size for segment in folder.glob("writers/*/*/*.jsonl")))
    return ""


@contextmanager
def _leaving_out(progress: Progress) -> Iterator[None]:
    """One damaged session or import must not stop the search of all others."""
    try:
        yield
    except PolyError as error:
        progress.notice(f"Not searched: {error.message} {error.hint or ''}")
