"""The scheduled job, and what a store holds after it."""

import gzip
import hashlib
import json

from polyharness.base.progress import sent_to
from polyharness.handoff.layout import STATE, as_chunks
from polyharness.handoff.summary import Summary
from polyharness.indexing.api import index
from polyharness.lifecycle.sync import sync
from polyharness.session.events import Author
from polyharness.session.events.work import NoteAdded, SessionStarted
from polyharness.stores import Location, open_store
from polyharness.team.config import accept, find_offer
from polyharness.team.publish import publish
from tests.support.memory import Notices
from tests.support.stores import editions_to_write

WRITER = "0" * 16


class Job:
    """The machine of the scheduled job."""

    def __init__(self, person):
        self.person, self.home, self.machine = person, person.home, person.machine

    def index(self, *sources):
        self.person.do(index, self.home, list(map(str, sources)))

    def publish(self, config=None, **options):
        if config is not None:
            options["config_file"] = self.machine.root / "team.toml"
            options["config_file"].write_text(config)
        return self.person.do(publish, self.home, **options)


def write_session(store, id, text, *, updated=1.7e9, writer=WRITER):
    """Starts the session, or adds a note to it. It has no repos, so this is far quicker than `poly share`."""
    key = f"sessions/{id}/{writer}"
    earlier = next(iter(store.entries(key)), None)
    seq = len(store.files([earlier])) + 1 if earlier else 1
    time = 1_700_000_000_000_000 + seq + (writer != WRITER)
    envelope = {"writer": writer, "time": time, "author": Author(person="dev"), "seq": seq}
    event = (
        NoteAdded(note_kind="decision", text=text, **envelope)
        if earlier or writer != WRITER
        else SessionStarted(session=id, name="work", branch="poly/work", intent=text, **envelope)
    )
    summary = Summary(name="work", intent=text, author="dev", state="open", updated=updated)
    files = as_chunks(STATE, seq - 1, [(event, event.model_dump_json().encode())])
    store.put(key, summary.model_dump(), files, after=earlier)


def agree(person):
    accept(person.home, offer := find_offer(person.home))
    return offer.changes


def stored(person, url, prefix="published/"):
    """Each file's text, by its name."""
    store = open_store(person.home, Location.parse(url))
    files = store.files(store.entries(prefix))
    contents = zip(files, store.read(files), strict=True)
    return {f"{f.key}/{f.name}": gzip.decompress(data) if f.name.endswith(".gz") else data for f, data in contents}


def put_graph(person, url, repos, *, summary=None, indexed_at=1.8e9, **files):
    """As anyone who can write to the store could. `repos` has a line of the list, and of the facts, for each."""
    lines = [json.dumps(own).encode() for _, own in repos]
    usual = {"name": "ui", "url": "https://git.example/acme/ui.git", "sha": "a" * 40, "default_branch": "main"}
    listed = [
        json.dumps(usual | {"facts": hashlib.sha256(line).hexdigest()} | fields).encode()
        for (fields, _), line in zip(repos, lines, strict=True)
    ]
    whole = {
        "about.json": json.dumps({"indexed_at": indexed_at, "gaps": []}).encode(),
        "repos.0.jsonl.gz": gzip.compress(b"\n".join(listed)),
        "facts/00.0.jsonl.gz": gzip.compress(b"\n".join(lines)),
    }
    with editions_to_write(person.home, url) as editions:
        editions.put("graph", summary or {}, (whole | files).items())


def notices_of_sync(person):
    notices = Notices()
    with sent_to(notices):
        assert person.do(sync, person.home).succeeded
    return " ".join(notices.all)
