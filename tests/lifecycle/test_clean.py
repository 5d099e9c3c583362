import gc
import os
import time

import pytest

from polyharness.base.files import locked
from polyharness.base.home import Cached
from polyharness.cli.main import run
from polyharness.lifecycle.close import close_session
from polyharness.lifecycle.new import new_session
from polyharness.machine.clean import clean
from polyharness.repos.address import Address
from polyharness.repos.mirrors import held_mirror
from polyharness.session.events.work import SessionClosed
from polyharness.session.occupancy import workspace_in_use
from polyharness.stores import Location, open_store
from polyharness.verify.status import experiments_folder
from tests.support.org import commit, git, write
from tests.support.sessions import open_session

pytestmark = pytest.mark.slow


def make_old(path, days=40):
    then = time.time() - days * 86_400
    for entry in (path, *path.rglob("*")):
        os.utime(entry, (then, then))


def names(items):
    return sorted((item.kind, item.name.partition("-")[0]) for item in items)


@pytest.fixture
def closed_by_a_coworker(machine, org):
    local = open_session(machine, org.add("ui"))
    local.record(SessionClosed())
    return local


def test_only_old_mirrors_of_no_open_session_go(machine, home, org):
    close_session(open_session(machine, org.add("old"), org.add("recent"), org.add("busy"), name="done"))
    local = open_session(machine, org.add("current"))
    make_old(home.mirrors)
    with held_mirror(home, Address.parse(org.url("recent"))):
        pass

    with held_mirror(home, Address.parse(org.url("busy"))) as busy:
        make_old(busy.path)
        planned = clean(home, days=30, dry_run=True)
        assert len(list(home.mirrors.glob("*.git"))) == 4
        done = clean(home, days=30)

    assert (names(done.removed), names(done.kept)) == ([("mirror", "old")], [("mirror", "busy")])
    assert (planned.removed, planned.bytes) == (done.removed, done.removed[0].bytes)
    assert sorted(path.name.partition("-")[0] for path in home.mirrors.glob("*.git")) == ["busy", "current", "recent"]
    git(local.workspace / "current", "fsck")


def test_a_closed_workspace_goes_and_its_log_stays(home, closed_by_a_coworker):
    assert names(clean(home, days=30).removed) == [("workspace", "work")]
    assert list(home.workspaces.iterdir()) == []
    assert closed_by_a_coworker.state().intent == "Change the button"


@pytest.mark.parametrize(
    ("work", "reason"),
    [
        (lambda folder: write(folder, {"ui/new.py": "x"}), "uncommitted changes in 1 file"),
        (lambda folder: commit(folder / "ui", {"new.py": "x"}), "1 unpushed commit"),
        (lambda folder: write(folder, {"notes.md": "x"}), "belong to no repo: notes.md"),
    ],
)
def test_work_that_exists_nowhere_else_stays(home, closed_by_a_coworker, work, reason):
    work(closed_by_a_coworker.workspace)
    (kept,) = clean(home, days=30).kept
    assert reason in kept.reason
    assert closed_by_a_coworker.workspace


def test_a_persons_own_checkout_outlives_the_workspace_that_it_joined(home, org):
    org.add("ui")
    write(org.clones / "ui", {"mine.py": "x"})
    new_session(home, name="work", in_place=org.clones / "ui").session.record(SessionClosed())
    assert names(clean(home, days=30).removed) == [("workspace", "work")]
    assert (org.clones / "ui/mine.py").read_text() == "x"


def test_environments_and_logs_go_when_old_and_not_in_use(machine, home, org):
    local = open_session(machine, org.add("ui"))
    write(experiments_folder(local), {"ui/stand-1/big": "x" * 100_000})
    write(home.cache, {f"logs/land-{local.id}/ui.log": "x"})
    write(home.workspaces, {".draft-4194305-00/half": "x", f".draft-{os.getpid()}-00/half": "x"})
    assert names(clean(home, days=30).removed) == [("leftover", "of an interrupted command")]

    make_old(home.cache)
    with workspace_in_use(local):
        assert names(clean(home, days=30).kept) == [("environments", "work"), ("log", "work")]
    done = clean(home, days=30)

    assert names(done.removed) == [("environments", "work"), ("log", "work")]
    assert 100_000 < done.bytes < 200_000
    assert not experiments_folder(local).exists()
    assert (home.workspaces / f".draft-{os.getpid()}-00/half").exists()


def test_every_part_of_the_cache_that_grows_is_freed(machine, home, org, tmp_path):
    machine.configure(store=str(tmp_path / "store.git"))
    current, local = Location.parse(str(tmp_path / "store.git")).key, open_session(machine, org.add("ui"))
    going = [
        home.logs_of("rollout", local.id),
        home.cached(Cached.SCRATCH_CHECKOUTS) / f"{local.id}-a1",
        home.cached(Cached.DEPENDS_ON) / "ui.js-0a1b",
        home.cached(Cached.STORES) / "0a1b.git",
        home.cached(Cached.STORE_SEARCH) / "0a1b",
    ]
    staying = [home.cached(Cached.STORE_SEARCH) / current, home.cached(Cached.INDEX)]
    for folder in (*going, *staying):
        write(folder, {"file": "x", "lock": ""})
    write(home.cached(Cached.STORES), {"2c3d.sqlite": "x"})
    going.append(home.cached(Cached.STORES) / "2c3d.sqlite")
    assert clean(home, days=30).removed == []

    make_old(home.cache)
    with locked(home.cached(Cached.DEPENDS_ON) / "ui.js-0a1b.lock", shared=True):
        assert [item.name for item in clean(home, days=0, dry_run=True).kept] == ["ui.js-0a1b"]
    make_old(home.cached(Cached.DEPENDS_ON))

    assert {item.path for item in clean(home, days=30).removed} == set(going)
    assert [path for path in (*going, *staying) if path.exists()] == staying


def test_a_stores_cache_stays_while_the_store_is_open_and_is_fetched_again(home, tmp_path):
    git(tmp_path, "init", "--bare", "store.git")
    location = Location.parse(str(tmp_path / "store.git"))
    open_store(home, location).entries("sessions/")
    make_old(home.cache)
    store = open_store(home, location)
    assert [item.kind for item in clean(home, days=0).kept] == ["store"]
    del store
    gc.collect()

    assert clean(home, days=30).removed == []
    assert [item.kind for item in clean(home, days=0).removed] == ["store"]
    assert open_store(home, location).entries("sessions/") == []


def test_the_command_deletes_only_after_a_yes(closed_by_a_coworker, capsys):
    assert run(["clean", "--dry-run"]) == 0
    assert "This would free" in capsys.readouterr().out
    assert run(["clean"]) == 2
    assert "--yes" in capsys.readouterr().err
    assert closed_by_a_coworker.workspace
    assert run(["clean", "--yes"]) == 0
    assert "Freed" in capsys.readouterr().out
    assert closed_by_a_coworker.workspace is None
    assert run(["clean"]) == 0
