import pytest

from polyharness.base.files import remove_tree
from polyharness.base.home import Cached
from polyharness.base.progress import sent_to
from polyharness.lifecycle.forget import forget, plan_forgetting
from polyharness.lifecycle.share import share
from polyharness.memory.imported import share_import, unshare_import
from polyharness.memory.index.filters import Filters
from polyharness.memory.lesson_writing import LessonAuthor, add_lesson
from polyharness.memory.recall import index_file
from polyharness.memory.syncing import sync_memory
from polyharness.session.events.work import NoteAdded, SessionClosed
from polyharness.stores import Location, open_store
from tests.support.memory import Notices, found, import_records, record, share_a_store
from tests.support.org import write
from tests.support.sessions import open_session
from tests.support.stores import ALL_AGREED, acting_as

pytestmark = pytest.mark.slow


@pytest.fixture
def bob(new_machine):
    return new_machine("bob")


@pytest.fixture
def store(machine, bob):
    return Location.parse(share_a_store(machine, bob))


@pytest.fixture
def shared(machine, org, store):
    local = open_session(machine, org.add("api"), intent="Acquire Zanzibar quietly")
    write(local.workspace / "api", {"mergers/spice_trade.py": "x"})
    share(local)
    return local


def test_a_coworkers_session_is_found_without_being_fetched_and_follows_the_store(bob, shared):
    assert found(bob.home, "zanzibar") == found(bob.home, "spice trade") == [shared.id]
    assert not list(bob.home.sessions.glob("*"))
    shared.record(NoteAdded(note_kind="decision", text="Pay in cloves."))
    share(shared)
    assert found(bob.home, "cloves") == []
    sync_memory(bob.home)
    assert found(bob.home, "cloves") == [shared.id]


def test_every_kind_of_store_carries_sessions_lessons_and_imports(machine, home, org, store_url, coworker):
    bob = coworker("bob")
    for one in (machine, bob):
        one.configure(store=store_url, repos=ALL_AGREED)
    share(local := open_session(machine, org.add("api"), intent="Shard the ledger"))
    lesson = add_lesson(LessonAuthor(home), "The ledger is append-only")
    import_records(machine, record("1", "Audit the ledger"))
    for _ in range(2):
        share_import(home, "records", Location.parse(store_url))
    with acting_as(bob) as theirs:
        assert sorted(found(theirs, "ledger")) == sorted([local.id, lesson.id, "1"])


def test_ones_own_session_is_found_once_and_as_it_is_here(home, shared):
    assert found(home, "zanzibar") == [shared.id]
    shared.record(SessionClosed())
    assert found(home, "zanzibar", filters=Filters(state="open")) == []


def test_search_works_offline_and_rebuilds_from_the_store(bob, shared, store, tmp_path):
    assert found(bob.home, "zanzibar") == [shared.id]
    remove_tree(bob.home.cache / "memory")
    assert found(bob.home, "zanzibar") == [shared.id]

    bob.configure(search={"fetch_minutes": 1e-9})
    (shared.home.data.parent / "store.git/HEAD").unlink()
    index_file(bob.home).unlink()
    with sent_to(notices := Notices()):
        assert found(bob.home, "zanzibar") == [shared.id]
    assert "Cannot reach the store" in notices.all[0]


def test_a_damaged_copy_is_fetched_again(bob, shared):
    sync_memory(bob.home)
    next(bob.home.cached(Cached.STORE_SEARCH).glob("*/sessions.sqlite")).write_text("garbage")
    sync_memory(bob.home)
    assert found(bob.home, "zanzibar") == [shared.id]


def test_a_forgotten_session_leaves_every_index_and_its_file(machine, bob, shared):
    assert found(machine.home, "zanzibar") == found(bob.home, "zanzibar") == [shared.id]
    forget(machine.home, plan_forgetting(machine.home, shared.id))
    sync_memory(bob.home)
    for home in (machine.home, bob.home):
        files = [path for path in (home.cache / "memory").rglob("*") if path.is_file()]
        assert not any(b"anzibar" in path.read_bytes() for path in files)
        assert found(home, "zanzibar") == []


def test_one_damaged_session_does_not_hide_the_others(bob, shared, store):
    key = f"sessions/{'a' * 16}/{'b' * 16}"
    open_store(bob.home, store).put(key, {}, [("events/1-1-1.jsonl", b"garbage\n")], after=None)
    with sent_to(notices := Notices()):
        assert found(bob.home, "zanzibar") == [shared.id]
    assert "a" * 16 in notices.all[0]


def test_an_import_is_private_until_it_is_shared_and_can_be_taken_back(machine, home, bob, store, tmp_path):
    machine.configure(repos={"acme/payroll": {"store": str(tmp_path / "other.git")}})
    import_records(machine, record("1", "Shard the ledger"), record("2", "Ledger of salaries", repo="acme/payroll"))
    sync_memory(home)
    assert found(bob.home, "ledger") == []

    assert share_import(home, "records", store).withheld == 1
    sync_memory(bob.home)
    assert (found(bob.home, "ledger"), sorted(found(home, "ledger"))) == (["1"], ["1", "2"])

    import_records(machine, record("1", "Shard the ledger by year"))
    share_import(home, "records", store)
    assert len(open_store(home, store).entries("imports/")) == 1

    unshare_import(home, "records", store)
    sync_memory(bob.home)
    assert found(bob.home, "ledger") == []
