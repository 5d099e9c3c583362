"""A job adds what has changed to an edition of sessions, and a reader fetches only that."""

from contextlib import contextmanager
from unittest import mock

import pytest

from polyharness.base.files import remove_tree
from polyharness.base.home import Cached
from polyharness.handoff.published import places_of
from polyharness.handoff.team_sessions import team_sessions
from polyharness.memory.store_copy import StoreCopy
from polyharness.stores import Location, open_store
from tests.support.memory import found
from tests.team.publishing import WRITER, Job, stored, write_session

FEW = 8


def id_of(number):
    """All in one edition."""
    return f"a{number:015x}"


class Team:
    def __init__(self, person, url):
        self.url, self.job, self.reader = url, Job(person("job", url)), person("reader", url)
        self.store = open_store(person("author", url).home, Location.parse(url))
        for number in range(FEW):
            self.share(number, "Routine")
        self.job.publish()

    def share(self, number, text):
        write_session(self.store, id_of(number), text, updated=1.7e9 + number)

    def bury(self, number):
        """All that a `poly forget` has done if it is killed at once."""
        self.store.mark(f"forgotten/{id_of(number)}/{WRITER}")

    def published(self):
        return {name.partition("/edition/")[2]: text for name, text in stored(self.job, self.url).items()}

    @contextmanager
    def reads(self):
        names, kind = [], type(self.store)

        def read(store, files, read=kind.read):
            names.extend(file.name.partition(".")[0] for file in files)
            return read(store, files)

        with mock.patch.object(kind, "read", read):
            yield names


@pytest.fixture
def team(person, store):
    return Team(person, store)


def on(*kinds):
    return pytest.mark.parametrize("store_url", kinds, indirect=True)


SLOW_KINDS = [pytest.param(kind, marks=pytest.mark.slow) for kind in ("git", "s3")]


@on("file", *SLOW_KINDS)
def test_only_news_is_published_and_fetched(person, store_url):
    team = Team(person, store_url)
    team.reader.sync()
    for count, (number, word) in enumerate([(FEW, "nutmeg"), (0, "cloves")], start=1):
        before = stored(team.job, store_url)
        team.share(number, word)
        team.job.publish()
        after = stored(team.job, store_url)
        assert before.items() < after.items()
        assert [after[name].count(b"\n") for name in after.keys() - before.keys()] == [1, 1]
        with team.reads() as names:
            team.reader.sync()
        assert names == [f"listing/added-{count}", f"search/added-{count}"]
        assert found(team.reader.home, word) == [id_of(number)]

    newcomer = person("newcomer", store_url)
    with team.reads() as names:
        newcomer.sync()
    assert not any(name.startswith("events/") for name in names)
    assert found(newcomer.home, "cloves") == [id_of(0)]
    assert [row.intent for row in team_sessions(newcomer.home)] == ["nutmeg", *["Routine"] * (FEW - 1), "cloves"]


def test_an_edition_that_has_grown_by_a_quarter_is_replaced(team):
    counts = []
    for number in range(FEW, FEW + 3):
        team.share(number, "More")
        team.job.publish()
        counts.append(len(team.published()))
    assert counts == [4, 6, 2]


@pytest.mark.parametrize("how", ["tombstone", "deletion"])
def test_an_added_session_that_goes_leaves_the_store_and_every_cache(team, how):
    team.share(FEW, "Zanzibar")
    team.job.publish()
    team.reader.sync()
    team.bury(FEW) if how == "tombstone" else team.store.delete(f"sessions/{id_of(FEW)}/")
    team.share(0, "Other news")
    team.job.publish()
    assert not any(b"Zanzibar" in text for text in team.published().values())
    team.reader.sync()
    for home in (team.job.home, team.reader.home):
        assert not any(b"anzibar" in path.read_bytes() for path in home.cache.rglob("*") if path.is_file())
    assert len(list(team_sessions(team.reader.home))) == FEW


@on(*SLOW_KINDS)
def test_an_addition_does_not_bring_back_an_edition_that_is_withdrawn_meanwhile(person, store_url):
    def forgetting_meanwhile(copy, ids, model, read=StoreCopy.lines_with_vectors):
        if ids == [id_of(FEW)]:
            team.bury(FEW)
            team.store.delete(*places_of(id_of(FEW)))
        return read(copy, ids, model)

    team = Team(person, store_url)
    team.share(FEW, "Zanzibar")
    with mock.patch.object(StoreCopy, "lines_with_vectors", forgetting_meanwhile):
        team.job.publish()
    assert (team.published(), team.store.unfinished("published/")) == ({}, [])


def test_a_job_adds_nothing_to_an_edition_whose_content_it_does_not_know(team, person):
    team.share(FEW, "Zanzibar")
    Job(person("other")).publish()
    team.store.delete(f"sessions/{id_of(FEW)}/")
    team.share(0, "Other news")
    team.job.publish()
    assert sorted(team.published()) == ["listing/a0.0.jsonl.gz", "search/a0.0.jsonl.gz"]
    assert not any(b"Zanzibar" in text for text in team.published().values())


def test_a_reader_that_loses_its_copy_reads_the_additions_again(team):
    team.share(FEW, "nutmeg")
    team.job.publish()
    team.reader.sync()
    remove_tree(team.reader.home.cached(Cached.STORE_SEARCH))
    with team.reads() as names:
        team.reader.sync()
    assert names == ["search/added-1", "search/a0"]


def test_a_sync_deletes_the_caches_that_an_earlier_release_kept_sessions_in(team):
    home, location = team.reader.home, Location.parse(team.url)
    listing = home.cached(Cached.TEAM_SESSIONS) / f"{location.key}.jsonl"
    files = [listing, StoreCopy.of(home, location).folder / "sessions-ff.jsonl"]
    for file in files:
        file.parent.mkdir(parents=True)
        file.write_text('{"format": 1, "source": ""}\n{"id": "ff", "kind": "session", "title": "Zanzibar"}\n')
    team.reader.sync()
    assert ([file for file in files if file.exists()], found(home, "zanzibar")) == ([], [])
