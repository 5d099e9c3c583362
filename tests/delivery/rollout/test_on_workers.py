"""A rollout whose changes and tests run with another home. test_cluster.py sends one through Dask."""

import pytest

from polyharness.base.errors import PolyError
from polyharness.cluster.client import Answer, ClusterLostError
from polyharness.delivery.rollout import on_workers
from polyharness.delivery.rollout.running import advance
from polyharness.delivery.rollout.starting import RolloutRequest, adjust, plan_rollout, start_rollout
from polyharness.delivery.rollout.steering import required_table
from polyharness.session.events.rollout import RolloutSet
from polyharness.verify.status import experiments_folder
from polyharness.workspace.changes import working_tree
from tests.support.fake_secrets import github_token
from tests.support.org import git, write
from tests.support.rollouts import Fleet, consumer, rows, states
from tests.support.units import ON, in_process


@pytest.fixture
def worker(new_machine, monkeypatch):
    return in_process(new_machine("worker"), monkeypatch)


def roll(fleet, package=None, script=None, on=ON, repos=None, **settings):
    request = RolloutRequest(package, script, None, repos or (None if package else ["app"]))
    fleet.local = start_rollout(fleet.machine.home, plan_rollout(fleet.machine.home, request))
    adjust(fleet.local, RolloutSet(**settings))
    return advance(fleet.local, on=on)


def test_a_bump_is_made_and_tested_by_workers_and_pushed_from_here(machine, org, worker):
    fleet = Fleet(machine, org, app="render")
    assert states(roll(fleet, "ui@2.0.0")) == {"app": "ready"}
    assert len(worker.tasks) == 2
    assert states(fleet.approve()) == {"app": "open"}
    assert '"ui": "^2.0.0"' in fleet.pushed("app", "package.json")
    assert not list(experiments_folder(fleet.local).glob("*/stand-*"))
    assert not list(worker.machine.home.cache.glob("units/changes/*"))


def test_a_workers_patch_gives_the_tree_that_this_machine_would_make(machine, org, worker):
    files = consumer("app", **{".gitattributes": "*.bat text eol=crlf\n", "run.bat": "a\n", "gone": "", "dir/x": ""})
    fleet = Fleet(machine, org, app=files)
    script = (
        r"printf 'b \r\n' >> run.bat; printf '\0\377' > 'a picture'; printf '\351\n' >> app.js; chmod +x test.sh; "
        "rm -r gone dir; ln -s app.js dir; git branch --show-current | cut -c1-2 > branch; echo $POLY_REPO > name"
    )
    trees = []
    for on in (None, ON):
        assert states(roll(fleet, script=f"{script} # {on}", on=on, test=False)) == {"app": "ready"}
        trees.append(working_tree(fleet.path("app")))
    assert (trees[0], len(worker.tasks)) == (trees[1], 1)
    assert (fleet.path("app") / "run.bat").read_bytes() == b"a\r\nb \r\n"
    assert not (fleet.path("app") / "gone").exists()


def test_a_script_that_fails_or_changes_nothing_says_so_with_a_log_on_this_machine(machine, org, worker):
    fleet = Fleet(machine, org, app="render", web="render")
    found = rows(roll(fleet, script='test $POLY_REPO = web || { echo "no luck"; exit 3; }', repos=["app", "web"]))
    assert (found["app"].state, found["web"].state) == ("failed", "unchanged")
    assert found["app"].error.message.startswith("On w1: ")
    (log,) = machine.home.cache.glob("logs/rollout-*/app.log")
    assert (str(log) in found["app"].error.hint, "no luck" in log.read_text()) == (True, True)


@pytest.mark.parametrize("script", ["sh ~/codemod", f"sh -c 'touch new' {github_token()}"], ids=["file", "secret"])
def test_a_script_with_a_file_or_a_secret_of_this_machine_runs_here(machine, org, worker, script):
    write(machine.root, {"codemod": "touch new"})
    fleet = Fleet(machine, org, app="render")
    assert states(roll(fleet, script=script, test=False)) == {"app": "ready"}
    assert (worker.tasks, (fleet.path("app") / "new").exists()) == ([], True)


def test_a_change_to_a_file_in_git_lfs_is_refused(machine, org, worker):
    fleet = Fleet(machine, org, app=consumer("app", **{".gitattributes": "*.png filter=lfs\n"}))
    assert "It changes a.png, which Git LFS" in rows(roll(fleet, script="echo x > a.png"))["app"].error.message


@pytest.mark.parametrize("path", ["other", "../outside", ".git/hooks/pre-commit"])
def test_a_patch_that_is_not_the_change_that_it_names_is_refused(machine, org, worker, path):
    worker.forge = lambda result: result.update(patch=result["patch"].replace("/new", f"/{path}"))
    row = rows(roll(Fleet(machine, org, app="render"), script="echo x > new"))["app"]
    assert (row.state, "does not produce the change that the worker reported" in row.error.message) == ("failed", True)
    assert not list(machine.home.workspaces.rglob("outside"))


def test_repos_stay_queued_when_the_cluster_is_lost(machine, org, worker, monkeypatch):
    def lost(url, work, tasks):
        yield from (Answer(task.name, "", ClusterLostError("It was lost.")) for task in tasks)

    fleet = Fleet(machine, org, app="render")
    monkeypatch.setattr(on_workers, "run_on", lost)
    with pytest.raises(PolyError, match="It was lost"):
        roll(fleet, "ui@2.0.0")
    assert states(required_table(fleet.local)) == {"app": "queued"}


def test_the_patch_is_applied_to_the_commit_that_the_worker_had(machine, org, worker):
    fleet = Fleet(machine, org, app="render")
    base = git(org.url("app"), "rev-parse", "HEAD")
    worker.forge = lambda result: org.push("app", {"app.js": "moved on"})
    assert states(roll(fleet, script="echo x >> app.js", test=False)) == {"app": "ready"}
    assert fleet.local.state().repos["app"].base_sha == base


def test_a_bad_address_leaves_no_session(machine):
    assert "not the address" in machine.poly("rollout", "ui@2.0.0", "--on", "nowhere", code=2).stderr
    assert not list(machine.home.data.glob("sessions/*"))
