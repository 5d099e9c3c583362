"""Jobs and readers that use one store at the same time."""

from unittest import mock

import pytest

from tests.support.stores import editions_to_write


def on(*kinds):
    return pytest.mark.parametrize("store_url", kinds, indirect=True)


BUCKET = pytest.param("s3", marks=pytest.mark.slow)


@pytest.fixture
def opened(machine, store_url):
    return lambda: editions_to_write(machine.home, store_url)


def publish(opened, text):
    with opened() as editions:
        editions.put("graph", {}, [("text", text)])


def texts(editions, *entries):
    return list(editions.store.read(editions.store.files(entries)))


def kept(opened):
    with opened() as editions:
        return texts(editions, *editions.store.entries("published/"))


@on("file", pytest.param("git", marks=pytest.mark.slow))
def test_of_two_jobs_that_overlap_the_later_edition_stays(opened):
    publish(opened, b"old")
    with opened() as slow:
        slow.put("graph", {}, [("text", b"slow")])
        publish(opened, b"quick")
    assert kept(opened) == [b"quick"]


@on(BUCKET)
def test_a_job_that_ends_spares_what_a_later_one_is_uploading(opened, monkeypatch):
    def files(first):
        yield "text", b"new"
        first.delete_outdated()

    monkeypatch.setattr("polyharness.stores.bucket._AT_ONCE", 1)  # So the file is up before the next is asked for.
    publish(opened, b"old")
    with opened() as first, opened() as second:
        first.put("graph", {}, [("text", b"first")])
        second.put("graph", {}, files(first))
    assert kept(opened) == [b"new"]


@on("file")
def test_a_job_whose_clock_is_behind_still_replaces_the_edition(opened):
    publish(opened, b"old")
    with mock.patch("polyharness.stores.editions.time", time_ns=lambda: 5):
        publish(opened, b"new")
    assert kept(opened) == [b"new"]


@on(BUCKET)
def test_a_reader_whose_edition_is_replaced_takes_the_next(opened):
    publish(opened, b"old")
    with opened() as reader:
        reader.newest("graph")
        publish(opened, b"new")
        assert reader.read_newest("graph", lambda entry: texts(reader, entry)) == [b"new"]
