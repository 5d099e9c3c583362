"""Sessions that are damaged, too new or hostile."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from polyharness.base.errors import PolyError
from polyharness.base.files import remove_tree
from polyharness.stores import Location, open_store
from tests.support.org import git

pytestmark = pytest.mark.slow


def own_data(person):
    files = (path for folder in (person.home.sessions, person.home.workspaces) for path in folder.rglob("*"))
    return {path: path.read_bytes() for path in files if path.is_file() and path.suffix != ".lock"}


def tamper(person, url, part, change):
    """Rewrite the last stored file whose name has `part` in it."""
    store = open_store(person.home, Location.parse(url))
    [entry] = store.entries("sessions/")
    file = [file for file in store.files([entry]) if part in file.name][-1]
    store.put(entry.key, entry.summary, [(file.name, change(*store.read([file])))], after=entry)


@pytest.mark.parametrize(
    ("part", "change", "message"),
    [
        ("events/", lambda text: text[:-20], "cut short"),
        ("events/", lambda text: b"\xff" + text, "not a valid event"),
        ("events/", lambda text: text.replace(b'"v":1', b'"v":2'), "newer poly"),
        ("events/", lambda text: text.replace(b'"writer":"', b'"writer":"0'), "another writer"),
        ("events/", lambda text: text.replace(b'"session":"', b'"session":"0'), "another session"),
        ("events/", lambda text: text.replace(b'"folder":"ui"', b'"folder":"../../ui"'), "not a valid event"),
        ("events/", lambda text: text.replace(b'"name":"work"', b'"name":"../work"'), "not a valid event"),
        ("events/", lambda text: text.replace(b'"branch":"poly', b'"branch":"--orphan=poly'), "not a valid event"),
        ("events/", lambda text: text.replace(b'"url":"/', b'"url":"--upload-pack=/'), "not a git address"),
        ("events/", lambda text: text.replace(b'"url":"/', b'"url":"ext::sh -c /'), "not a git address"),
        ("parts/", lambda content: content[:-1], "does not match its hash"),
    ],
)
def test_a_bad_session_gets_a_message_and_leaves_nothing(alice, bob, store, part, change, message):
    alice.write({"new.py": "1\n"})
    link = alice.share().link
    tamper(alice, store, part, change)
    with pytest.raises(PolyError, match=message) as caught:
        bob.resume(link)
    assert caught.value.hint
    assert own_data(bob) == {}


def test_bad_news_changes_nothing_in_a_session_that_is_here(alice, bob, store):
    bob.resume(alice.share().link)
    before = own_data(bob)
    alice.note("Lost on the way")
    alice.share()
    tamper(alice, store, "events/", lambda text: text[:-5])
    with pytest.raises(PolyError, match="damaged"):
        bob.resume()
    assert own_data(bob) == before


def test_a_file_that_is_cut_or_corrupt_anywhere_is_refused_or_resumes_unharmed(alice, bob, tmp_path):
    alice.write({"new.py": "1\n"})
    alice.share(file=tmp_path / "good.poly")
    good, bad = (tmp_path / "good.poly").read_bytes(), tmp_path / "bad.poly"
    for length in (0, 10, 100, 4096, len(good) // 2, len(good) - 1):
        bad.write_bytes(good[:length])
        with pytest.raises(PolyError, match=r"damaged|not a poly session file|holds no session"):
            bob.resume(bad)
    used = [place for place, byte in enumerate(good) if byte]
    refused = 0
    for place in used[:: len(used) // 40]:
        bad.write_bytes(good[:place] + bytes([good[place] ^ 0xFF]) + good[place + 1 :])
        try:
            bob.resume(bad)
        except PolyError:
            refused += 1
            assert own_data(bob) == {}
        else:
            assert bob.read("new.py") == "1\n"
            remove_tree(bob.home.data)
    assert refused > 20


@pytest.mark.parametrize(
    ("statement", "message"),
    [("PRAGMA user_version = 2", "newer poly"), ("CREATE VIEW extra AS SELECT 1", "not those of a store")],
)
def test_a_newer_or_altered_file_is_refused(alice, bob, tmp_path, statement, message):
    alice.share(file=tmp_path / "work.poly")
    with closing(sqlite3.connect(tmp_path / "work.poly")) as database:
        database.execute(statement)
    with pytest.raises(PolyError, match=message):
        bob.resume(tmp_path / "work.poly")


def test_sharing_never_overwrites_some_other_file(alice, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(PolyError, match="not a poly session file"):
        alice.share(file=tmp_path / "notes.txt")
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_one_newer_session_does_not_hide_the_others(alice, bob, store):
    alice.share()
    header = json.dumps({"format": 2})
    newer = git(
        store, "commit-tree", "-m", "Update", "-m", header, git(store, "hash-object", "-wt", "tree", "/dev/null")
    )
    git(store, "update-ref", f"refs/poly/sessions/{'f' * 16}/{'e' * 16}", newer)
    [synced] = alice.sync().stores
    assert (synced.sessions, synced.unreadable) == (1, 1)
    with pytest.raises(PolyError, match="newer poly"):
        bob.resume(f"{store}#{'f' * 16}")


@pytest.mark.parametrize("victim", ["objects", "config", "refs/poly"])
def test_a_damaged_cache_is_rebuilt(alice, bob, victim):
    alice.share()
    [cache] = alice.home.cache.glob("stores/*.git")
    remove_tree(cache / victim) if Path(cache / victim).is_dir() else None
    (cache / victim).write_text("garbage [")
    alice.note("After the damage")
    bob.resume(alice.share().link)
    assert bob.notes() == ["After the damage"]
