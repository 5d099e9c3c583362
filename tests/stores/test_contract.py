"""What every store must do."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from polyharness.base.files import remove_tree
from polyharness.base.home import Home
from polyharness.stores import ConflictError, Location, open_store

pytestmark = pytest.mark.slow


@pytest.fixture
def connect(store_url, tmp_path):
    """The store as another machine sees it, with a cache of its own."""
    return lambda name: open_store(Home.at(tmp_path / name), Location.parse(store_url))


def contents(store, *prefixes):
    files = store.files(store.entries(*prefixes))
    return {f"{file.key}/{file.name}": content for file, content in zip(files, store.read(files), strict=True)}


def test_what_one_machine_puts_another_lists_and_reads(connect):
    writer, reader = connect("writer"), connect("reader")
    assert reader.entries("") == []
    summary = {"intent": "é\n\n# not a comment \x1b \udcff", "list": [1, None]}
    first = writer.put("sessions/ab12/w1", summary, [("a", b"one"), ("deep/b.bin", b"\0\xff"), ("c", b"")], after=None)
    writer.put("sessions/ab34/w1", {}, [], after=None)
    writer.put("sessions/ac56/w1", {}, [("a", b"other")], after=None)
    writer.put("lessons/w1", {}, [("x.json", b"{}")], after=None)

    assert [(entry.key, entry.summary) for entry in reader.entries("sessions/ab12/")] == [(first.key, summary)]
    assert [entry.key for entry in reader.entries("sessions/ab", "lessons/")] == [
        "lessons/w1",
        first.key,
        "sessions/ab34/w1",
    ]
    assert (len(reader.entries("")), reader.entries("sessions/0")) == (4, [])
    versions = reader.versions("sessions/ab1", "lessons/")
    assert (sorted(versions), versions[first.key]) == (["lessons/w1", first.key], first.version)
    for store in (reader, connect("stranger")):
        assert [entry.summary for entry in store.entries_at(versions)] == [{}, summary]

    writer.put(first.key, {"n": 2}, [("a", b"two"), ("d", b"new")], after=first)
    assert contents(reader, "sessions/") == {
        "sessions/ab12/w1/a": b"two",
        "sessions/ab12/w1/c": b"",
        "sessions/ab12/w1/d": b"new",
        "sessions/ab12/w1/deep/b.bin": b"\0\xff",
        "sessions/ac56/w1/a": b"other",
    }


def test_a_stale_write_is_refused_and_so_is_one_after_deletion(connect, tmp_path):
    one, two = connect("one"), connect("two")
    first = one.put("sessions/ab/w", {}, [("a", b"1")], after=None)
    one.put("sessions/abc/w", {}, [("a", b"kept")], after=None)
    with pytest.raises(ConflictError):
        two.put(first.key, {}, [("a", b"2")], after=None)
    second = two.put(first.key, {}, [("b", b"2")], after=two.entries("sessions/ab/")[0])
    with pytest.raises(ConflictError):
        one.put(first.key, {}, [("c", b"3")], after=first)
    remove_tree(tmp_path / "one")
    assert contents(one, "sessions/ab/") == {"sessions/ab/w/a": b"1", "sessions/ab/w/b": b"2"}

    one.delete("sessions/ab/")
    with pytest.raises(ConflictError):
        two.put(first.key, {}, [("d", b"4")], after=second)
    assert contents(two, "") == {"sessions/abc/w/a": b"kept"}


def test_a_probe_leaves_nothing_behind(connect):
    assert connect("one").probe() is None
    assert connect("two").entries("") == []


def test_a_write_that_fails_half_way_leaves_no_entry(connect):
    def files():
        yield "a", b"1"
        raise OSError("the disk failed")

    with pytest.raises(OSError, match="the disk failed"):
        connect("one").put("sessions/ab/w", {}, files(), after=None)
    assert connect("two").entries("") == []


@pytest.mark.parametrize("store_url", ["git", "file", pytest.param("s3", marks=pytest.mark.slow)], indirect=True)
def test_eight_writers_of_one_key_lose_nothing(connect):
    def write(number):
        store = connect(f"writer{number}")
        while True:
            try:
                return store.put("lessons/all", {}, [(f"{number}", b"x")], after=next(iter(store.entries("")), None))
            except ConflictError:
                continue

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(8)))
    assert sorted(contents(connect("reader"), "")) == [f"lessons/all/{number}" for number in range(8)]
