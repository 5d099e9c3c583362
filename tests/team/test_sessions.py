import gzip
from unittest import mock

import pytest

from polyharness.handoff.team_sessions import team_sessions
from polyharness.lifecycle.forget import forget, plan_forgetting
from polyharness.lifecycle.new import new_session
from polyharness.memory import store_copy
from polyharness.memory.embedding import Model
from polyharness.stores import Location, open_store
from tests.support.memory import found, import_records, install_model, record
from tests.support.stores import editions_to_write
from tests.team.publishing import Job, notices_of_sync, stored

pytestmark = pytest.mark.slow


@pytest.fixture
def author(person, org):
    author = person("author")
    author.start(org.add("ui"))
    author.note("Pay in cloves from Zanzibar")
    author.share()
    return author


def forget_it(author):
    author.do(forget, author.home, author.do(plan_forgetting, author.home, author.local.id))


def test_a_newcomer_and_a_fresh_job_read_no_log_and_embed_nothing(org, store_url, person):
    author, newcomer, first, second = (person(name, store_url) for name in ("author", "newcomer", "first", "second"))
    for one in (newcomer, first, second):
        install_model(one.machine)
    author.start(org.add("ui"))
    author.note("Customers could not finish paying for their orders")
    author.share()
    assert Job(first).publish().vectors

    unused = mock.Mock(side_effect=AssertionError)
    store = type(open_store(author.home, Location.parse(store_url)))
    with mock.patch.object(store_copy, "stored_events", unused), mock.patch.object(Model, "embed", unused):
        assert Job(second).publish(force=True).sessions == 1
        with mock.patch.object(store, "entries_at", autospec=True, side_effect=store.entries_at) as summaries:
            assert newcomer.sync().stores[0].sessions == 1
    assert not any(key.startswith("sessions/") for call in summaries.call_args_list for key in call.args[1])
    assert newcomer.do(found, newcomer.home, "checkout is broken", abstain=False) == [author.local.id]
    assert [(row.name, row.repos[0].name) for row in team_sessions(newcomer.home)] == [("work", "ui")]


def test_work_since_the_edition_is_found_and_an_unchanged_edition_stays(author, job, newcomer, store):
    job.publish()
    before = stored(job, store)
    job.publish()
    assert stored(job, store) == before
    author.note("Or in nutmeg")
    author.share()
    newcomer.sync()
    assert found(newcomer.home, "nutmeg") == [author.local.id]


def test_only_the_stores_own_sessions_are_published(job, org, store):
    job.machine.configure(auto_share=False)
    job.person.do(new_session, job.home, [org.add("ui")], intent="Acquire Zanzibar")
    import_records(job.machine, record("1", "Salaries in Zanzibar"))
    assert (job.publish().sessions, stored(job, store)) == (0, {})


def test_forgetting_erases_the_published_copy_and_an_old_edition_brings_nothing_back(author, job, newcomer, store):
    job.publish()
    old = {name.partition("/edition/")[2]: gzip.compress(text) for name, text in stored(job, store).items()}
    forget_it(author)
    assert stored(job, store) == {}

    with editions_to_write(job.home, store) as editions:
        editions.put(f"sessions/{author.local.id[0]}", {}, old.items())
    newcomer.sync()
    assert (found(newcomer.home, "zanzibar"), list(team_sessions(newcomer.home))) == ([], [])
    job.publish()
    assert stored(job, store) == {}


def test_a_session_that_is_forgotten_while_the_job_runs_is_not_left_behind(author, job, store):
    def forgetting_meanwhile(copy, ids, model, read=store_copy.StoreCopy.lines_with_vectors):
        forget_it(author)
        return read(copy, ids, model)

    git = str(job.machine.root / "store.git")  # A file store takes no second writer during a write.
    for one in (author, job):
        one.machine.configure(store=git)
    author.share(store=git)
    with mock.patch.object(store_copy.StoreCopy, "lines_with_vectors", forgetting_meanwhile):
        assert job.publish().sessions == 1
    assert stored(job, git) == {}


@pytest.mark.parametrize("content", [b"not gzip", gzip.compress(b'{"id": 7}\n[')], ids=["not gzip", "not sessions"])
def test_a_damaged_edition_only_costs_time(author, newcomer, store, content):
    id = author.local.id
    with editions_to_write(author.home, store) as editions:
        editions.put(
            f"sessions/{id[0]}", {}, [(f"{kind}/{id[:2]}.0.jsonl.gz", content) for kind in ("listing", "search")]
        )
    assert ("read one by one" in notices_of_sync(newcomer)) == (content == b"not gzip")
    assert (found(newcomer.home, "zanzibar"), [row.id for row in team_sessions(newcomer.home)]) == ([id], [id])
