"""A sync that asks only what has changed must end where one that lists everything does, or say that it may not have."""

import gzip
import random
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from unittest import mock

import pytest
from obstore.exceptions import PermissionDeniedError

from polyharness.base.files import remove_tree
from polyharness.base.home import Cached
from polyharness.base.progress import sent_to
from polyharness.cli.handoff.sharing import _show_synced
from polyharness.handoff import store_listing
from polyharness.handoff.layout import SESSIONS, TOMBSTONES, Listed
from polyharness.handoff.published import places_of
from polyharness.handoff.store_check import digests_of, read_check
from polyharness.handoff.store_listing import TRUSTED_SECONDS, StoreListing
from polyharness.handoff.team_sessions import team_sessions
from polyharness.lifecycle.sync import sync
from polyharness.memory.recall import recall
from polyharness.memory.store_copy import StoreCopy
from polyharness.memory.syncing import fetch_stores
from polyharness.stores import ConflictError, Location, open_store
from polyharness.stores.journal import Journal
from tests.support.memory import Notices, found
from tests.support.org import git
from tests.team.publishing import WRITER, Job, write_session

SAMPLES = Path(__file__).parents[2] / "fixtures/journal"
DAY = 86_400
CHECK = "journal/check.json.gz"


class KilledError(Exception):
    pass


def id_of(number):
    return f"{number * 37 % 256:02x}{number:014x}"


@contextmanager
def as_an_older_release():
    with mock.patch.object(Journal, "begin", return_value=None):
        yield


class Team:
    def __init__(self, person, url, sessions=12):
        self.person, self.url, self.location = person, url, Location.parse(url)
        self.job, self.reader, self.author = Job(person("job", url)), person("reader", url), person("author", url)
        self.store, self.ids, self.times = open_store(self.author.home, self.location), [], count(1_700_000_000)
        for _ in range(sessions):
            self.share()

    def share(self, id=None, text="Routine", store=None, **options):
        if id is None:
            self.ids.append(id := id_of(len(self.ids)))
        write_session(store or self.store, id, text, updated=next(self.times), **options)
        return id

    def forget(self, id, store=None):
        (store or self.store).mark(f"{TOMBSTONES}{id}/{next(self.times):016}")
        (store or self.store).delete(*places_of(id))

    def sync(self, **options):
        [synced] = self.reader.do(sync, self.reader.home, **options).stores
        assert synced.error is None
        return synced

    def truth(self):
        return Listed.of(self.store.versions(SESSIONS, TOMBSTONES)).revisions

    def known_to(self, one):
        def indexed(index):
            return sorted(index._database.execute("SELECT id, stamp FROM documents"))

        documents = StoreCopy.of(one.home, self.location).sessions.revisions()
        return list(team_sessions(one.home)), documents, one.do(recall, one.home, indexed)

    def assert_reader_equals_a_newcomer(self):
        newcomer = self.person(f"newcomer{next(self.times)}", self.url)
        newcomer.sync()
        assert self.known_to(self.reader) == self.known_to(newcomer)
        assert {row.id: row.revision for row in team_sessions(self.reader.home)} == self.truth()


@pytest.fixture
def team(person, memory_bucket, monkeypatch):
    """Its bucket counts as large, the job has run, and the reader is up to date."""
    monkeypatch.setattr(store_listing, "FEW_SESSIONS", 5)
    monkeypatch.setattr(store_listing, "_WORTH_A_FULL_LISTING", 1)
    team = Team(person, memory_bucket.url)
    memory_bucket.now += 60
    team.job.publish()
    team.sync()
    memory_bucket.now += 60
    memory_bucket.listed.clear()
    return team


def sessions_listed(bucket):
    return {path.split("/")[2] for path in bucket.listed if path.startswith("entries/sessions/")}


def marks_in(bucket):
    return sorted(path.split(".")[2].partition("-")[0] for path in bucket.objects if path.startswith("journal/marks/"))


class Chaos:
    """Writers, jobs and the reader interrupt each other between requests, and any of them can be killed there."""

    def __init__(self, team, bucket, seed):
        self.team, self.bucket, self.random = team, bucket, random.Random(seed)
        self.has_strangers = seed % 2
        self.unmarked, self.busy = [], []
        """The sessions that changed without a mark since the last check began, and who is at work."""
        self.homes = {name: team.person(name, team.url).home for name in ("ann", "bob", "job 1", "job 2")}
        self.homes["reader"] = team.reader.home

    def step(self):
        self.busy.append(name := self.random.choice([name for name in self.homes if name not in self.busy]))
        self.bucket.before_request = self.interrupt
        with suppress(KilledError, ConflictError):
            {"ann": self.write, "bob": self.write, "reader": self.read}.get(name, self.check)(self.homes[name])
        self.busy.pop()
        if not self.busy:
            self.bucket.before_request = lambda verb, path: None

    def interrupt(self, verb, path):
        if len(self.busy) < 3 and self.random.random() < 0.05 / len(self.busy):
            self.step()
        if self.random.random() < (0.06 if "marks/" in path or verb == "answer" else 0.005):
            raise KilledError

    def write(self, home):
        store, chance = open_store(home, self.team.location), self.random.random()
        started = sorted({key.split("/")[2] for key in self.bucket.objects if key.endswith(f"/{WRITER}")})
        id = self.random.choice([one for one in started if one in self.team.ids])
        if chance < 0.08:
            self.team.forget(id, store)
        elif chance < 0.16 and self.has_strangers:
            self.by_hand(id)
        else:
            writer = self.random.choice([WRITER, "1" * 16]) if chance < 0.6 else WRITER
            self.team.share(id if chance < 0.6 else None, f"Note {chance}", store, writer=writer)

    def by_hand(self, id):
        """What an older release does to a bucket, or someone with an S3 client."""
        self.unmarked.append((id, self.bucket.now))
        paths = [path for path in self.bucket.objects if path.startswith(f"entries/sessions/{id}/")]
        if self.random.random() < 0.5:
            written = self.random.choice([self.bucket.now, 0, 0])  # Some tools keep an object's old time.
            self.bucket.objects |= {path: (self.bucket.objects[path][0] + b" ", written) for path in paths}
        else:
            self.bucket.objects = {path: one for path, one in self.bucket.objects.items() if path not in paths}

    def check(self, home):
        covered, replace = list(self.unmarked), Journal.replace_check

        def replacing(journal, content, *, after):
            if (is_replaced := replace(journal, content, after=after)) and self.homes[self.busy[-1]] == home:
                self.unmarked = [one for one in self.unmarked if one not in covered]
            return is_replaced

        with mock.patch.object(Journal, "replace_check", replacing):
            StoreListing.checked(home, self.team.location)

    def read(self, home):
        StoreListing.of(home, self.team.location)


@pytest.mark.parametrize("seed", range(4))
def test_a_sync_that_follows_the_journal_ends_equal_to_a_fresh_one(team, memory_bucket, seed):
    chaos, followed = Chaos(team, memory_bucket, seed), 0
    for round in range(20):
        for _ in range(chaos.random.randrange(1, 4)):
            chaos.step()
        memory_bucket.now += chaos.random.choice([0, 5, 5, 600, DAY / 2])
        memory_bucket.skew = chaos.random.choice([0] * 8 + [-DAY, -100, 100, 9 * DAY])
        listing = StoreListing.of(team.reader.home, team.location)
        wrong = {id for id, _ in listing.revisions().items() ^ team.truth().items()}
        assert wrong <= ({id for id, _ in chaos.unmarked} if listing.complete_until else set())
        followed += bool(listing.complete_until)
        if round % 5 == 0:
            team.sync()
    memory_bucket.skew = 0
    team.sync()
    team.job.publish()
    synced = team.sync()
    assert (
        followed and synced.complete_until
    ) or chaos.has_strangers  # Nobody is taken for an older release by mistake.
    team.assert_reader_equals_a_newcomer()


@pytest.mark.parametrize("kind", ["store.poly", pytest.param("store.git", marks=pytest.mark.slow)])
def test_a_sync_with_a_file_or_a_folder_ends_equal_to_a_fresh_one(person, tmp_path, kind):
    team, chance = Team(person, str(tmp_path / kind), sessions=3), random.Random(1)
    for action in chance.sample(["new", "note", "forget", "delete", "pack", "publish", "nothing"], 7):
        id = chance.choice(sorted(team.truth()))
        if action in ("new", "note"):
            team.share(id if action == "note" else None, action)
        elif action in ("forget", "delete"):
            team.forget(id) if action == "forget" else team.store.delete(f"{SESSIONS}{id}/")
        elif action == "publish":
            team.job.publish()
        elif action == "pack" and kind == "store.git":
            team.share(id, action)
            git(team.url, "pack-refs", "--all")
        assert team.sync().complete_until is None
        assert {row.id: row.revision for row in team_sessions(team.reader.home)} == team.truth()
    team.assert_reader_equals_a_newcomer()


def test_only_the_sessions_that_changed_are_listed(team, memory_bucket):
    team.sync()
    assert sessions_listed(memory_bucket) == set()
    for _ in range(3):
        team.share(team.ids[0], "nutmeg")
    assert marks_in(memory_bucket) == ["done"]
    memory_bucket.listed.clear()
    team.sync()
    assert (sessions_listed(memory_bucket), found(team.reader.home, "nutmeg")) == ({team.ids[0]}, [team.ids[0]])

    new = team.share(text="cloves")
    team.job.publish()
    memory_bucket.listed.clear()
    team.sync()
    assert (sessions_listed(memory_bucket), marks_in(memory_bucket)) == (set(), [])
    assert found(team.reader.home, "cloves") == [new]


def test_a_check_does_not_take_a_reader_back_to_what_the_job_saw(team, memory_bucket):
    def overtake(verb, path):
        if (verb, path) == ("put", CHECK):
            team.share(team.ids[0], "nutmeg")
            team.sync()

    team.share(team.ids[0])
    memory_bucket.before_request = overtake
    StoreListing.checked(team.job.home, team.location)
    assert team.sync().complete_until
    team.assert_reader_equals_a_newcomer()


def test_what_an_older_release_shares_is_never_missed_in_silence(team, memory_bucket, capsys):
    with as_an_older_release():
        first = team.share(text="nutmeg")
    _show_synced(team.reader.sync())
    assert "older poly has shared since then may be missing" in " ".join(capsys.readouterr().out.split())
    with sent_to(notices := Notices()):
        fetch_stores(team.reader.home, [team.location])  # As a search does.
    assert "may be missing" in " ".join(notices.all)
    assert team.sync(full=True).complete_until is None
    assert found(team.reader.home, "nutmeg") == [first]

    with sent_to(notices := Notices()):
        team.job.publish()
    assert "shared a session with an older poly" in " ".join(notices.all)
    with as_an_older_release():
        second = team.share(text="cloves")
    assert team.sync().complete_until is None
    assert found(team.reader.home, "cloves") == [second]

    for _ in range(10):
        memory_bucket.now += DAY
        StoreListing.checked(team.job.home, team.location)
    assert team.sync().complete_until


def test_a_session_that_is_on_this_machine_is_current_whatever_wrote_it(team):
    id = team.ids[0]
    team.reader.resume(id)
    with as_an_older_release():
        team.share(id, "From an older release")
    assert team.sync().complete_until
    assert team.reader.notes() == ["From an older release"]


def test_a_small_bucket_is_listed_in_full(team, monkeypatch):
    monkeypatch.setattr(store_listing, "FEW_SESSIONS", 13)
    with as_an_older_release():
        team.share()
    assert (synced := team.sync(), synced.sessions, synced.complete_until)[1:] == (13, None)


@pytest.mark.parametrize("fault", ["job has stopped", "clock is behind", "damaged", "newer", "deleted", "cache"])
def test_a_journal_that_cannot_be_relied_on_is_not_followed(team, memory_bucket, fault):
    with as_an_older_release():
        team.share()
    content, written = memory_bucket.objects[CHECK]
    newer = gzip.compress(gzip.decompress(content).replace(b'"format":1', b'"format":2'))
    match fault:
        case "job has stopped":
            memory_bucket.now += TRUSTED_SECONDS
        case "clock is behind":
            memory_bucket.skew = -DAY
        case "damaged" | "newer":
            memory_bucket.objects[CHECK] = newer if fault == "newer" else content[:-9], written
        case "deleted":
            del memory_bucket.objects[CHECK]
        case "cache":
            (StoreCopy.of(team.reader.home, team.location).folder / "listed.sqlite").write_text("garbage")
    assert (synced := team.sync(), synced.sessions, synced.complete_until)[1:] == (13, None)


def test_a_write_that_lands_after_its_writer_died_is_seen(team, memory_bucket):
    def kill(verb, path):
        if verb == "put" and path.startswith("entries/"):
            raise KilledError

    memory_bucket.before_request = kill
    with pytest.raises(KilledError):
        team.share(team.ids[0])
    memory_bucket.before_request = lambda verb, path: None
    for _ in range(2):
        team.job.publish()
        team.sync()
    with as_an_older_release():
        team.share(team.ids[0], "nutmeg")
    assert team.sync().complete_until
    assert found(team.reader.home, "nutmeg") == [team.ids[0]]
    for _ in range(3):
        memory_bucket.now += DAY
        StoreListing.checked(team.job.home, team.location)
    assert marks_in(memory_bucket) == []


@pytest.mark.parametrize("job_ran", [False, True])
def test_a_bucket_that_is_restored_from_a_copy_is_followed_back(team, memory_bucket, job_ran):
    copy = dict(memory_bucket.objects)
    team.share(team.ids[0], "nutmeg")
    team.share()
    team.forget(team.ids[1])
    if job_ran:
        team.job.publish()
    team.sync()
    memory_bucket.objects = copy
    team.sync()
    team.assert_reader_equals_a_newcomer()


def test_a_check_that_is_restored_from_a_copy_is_as_old_as_it_was(team, memory_bucket):
    memory_bucket.now += 30
    StoreListing.checked(team.job.home, team.location)
    memory_bucket.now += 5 * DAY
    with as_an_older_release():
        team.share()
    memory_bucket.put(CHECK, memory_bucket.objects[CHECK][0])
    assert (synced := team.sync(), synced.sessions, synced.complete_until)[1:] == (13, None)


def test_the_job_erases_what_was_written_to_a_forgotten_session(team, memory_bucket):
    team.forget(id := team.ids[0])
    team.sync()
    team.share(id, "nutmeg")
    team.job.publish()
    assert team.sync().complete_until
    assert [path for path in memory_bucket.objects if f"{SESSIONS}{id}/" in path] == []


def test_a_bucket_may_refuse_a_request_for_a_check_that_is_not_there(person, memory_bucket):
    def refuse(verb, path):
        if verb == "get" and path not in memory_bucket.objects:
            raise PermissionDeniedError(path)

    memory_bucket.before_request = refuse
    team = Team(person, memory_bucket.url, sessions=2)
    assert team.sync().sessions == 2
    team.job.publish()
    assert CHECK in memory_bucket.objects


def test_a_cache_that_lost_its_sessions_gets_them_again(team):
    StoreCopy.of(team.reader.home, team.location).remove([team.ids[0]])
    remove_tree(team.reader.home.cached(Cached.TEAM_SESSIONS))
    assert team.sync().complete_until
    team.assert_reader_equals_a_newcomer()


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("format-*")), ids=lambda path: path.name)
def test_a_sample_journal_keeps_its_meaning(sample, person, memory_bucket):
    for path in filter(Path.is_file, sample.rglob("*")):
        memory_bucket.put(path.relative_to(sample).as_posix(), path.read_bytes())
    team = Team(person, memory_bucket.url, sessions=0)
    check, marks = read_check(team.store.journal).content, team.store.journal.marks()
    assert [(mark.session, mark.is_done) for mark in marks] == [(id_of(2), True), (id_of(3), False)]
    assert check.digests == digests_of({id: team.truth()[id] for id in (id_of(0), id_of(1))})
    assert (check.recent, check.unmarked_at) == (team.store.versions(f"{SESSIONS}{id_of(1)}/"), None)
    assert (check.began is None) == (sample.name == "format-1")
    assert team.sync().sessions == 4


@pytest.mark.slow
def test_a_real_bucket_has_a_journal(person, bucket, monkeypatch):
    monkeypatch.setattr(store_listing, "FEW_SESSIONS", 1)
    monkeypatch.setattr(store_listing, "_WORTH_A_FULL_LISTING", 1)
    monkeypatch.setattr(store_listing, "_WORTH_SPLITTING", 1)
    team = Team(person, bucket, sessions=3)
    team.job.publish()
    team.sync()
    for text in ("nutmeg", "cloves"):
        team.share(team.ids[0], text)
    assert [mark.session for mark in team.store.journal.marks()] == [team.ids[0]]
    assert team.sync().complete_until
    team.share()
    team.job.publish()
    assert team.store.journal.marks() == []
    assert team.sync().complete_until
    team.assert_reader_equals_a_newcomer()
