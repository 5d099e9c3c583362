"""A base that was rewritten, and a submodule pin that nobody else can fetch."""

import pytest

from polyharness.base.errors import PolyError
from polyharness.delivery.landing.revert import revert
from polyharness.lifecycle.update import update_session
from tests.delivery.landing.conftest import Lander, Steps, reasons
from tests.support.org import commit, git

pytestmark = pytest.mark.slow

LEAK = {"customers.csv": "everyone\n"}


def leak(world):
    clone = world.clones / "ui"
    world.push("ui", LEAK)
    git(clone, "commit", "--quiet", "--amend", "--no-edit", "--author", "Coworker <coworker@git.example>")
    git(clone, "push", "--quiet", "--force", "origin", "HEAD:main", "HEAD:refs/heads/older")
    return git(clone, "rev-parse", "HEAD")


def purge(world):
    git(world.clones / "ui", "push", "--quiet", "--force", "origin", "HEAD~:main")


def history(change):
    return git(change.remote("ui"), "log", "--topo-order", "--name-only", "--format=", "main").split()


@pytest.fixture(params=["org", pytest.param("forge", marks=pytest.mark.exhaustive)])
def world(request):
    return request.getfixturevalue(request.param)


def pass_checks(change):
    change.green()
    if hasattr(change.world, "report"):
        change.report(ui="passed")


@pytest.mark.parametrize("how", ["before the push", "after the push", "merged in by address", "during the landing"])
def test_only_the_sessions_own_commits_reach_a_base_that_was_rewritten(machine, world, how):
    change = Lander(machine, world, ui=[])
    leak(world)
    if how == "merged in by address":
        change.commit("ui")
        git(change.path("ui"), "pull", "--quiet", "--no-rebase", "--no-edit", change.remote("ui"), "main")
    else:
        update_session(change.local)
        git(change.path("ui"), "fetch", "--quiet")
        change.commit("ui")
    if how != "before the push":
        pass_checks(change)
    if how != "during the landing":
        purge(world)
        git(change.path("ui"), "fetch", "--quiet")
        assert "was rewritten" in change.pr().repos[0].reason

    stopped = change.land(progress=Steps("Merging", lambda: purge(world)))

    assert ("no pull request" if how == "before the push" else "was rewritten") in reasons(stopped)["ui"]
    assert [one.state for one in update_session(change.local)] == ["moved"]
    pass_checks(change)
    assert change.land().state == "landed"
    assert history(change) == ["work.txt", "pyproject.toml"]


@pytest.mark.parametrize("then", ["pull", "rebase", "squash", "cherry-pick -x"])
def test_what_was_purged_stays_out_however_the_person_caught_up(machine, org, then):
    change = Lander(machine, org, ui=[])
    leaked = leak(org)
    update_session(change.local)
    change.commit("ui")
    git(org.clones / "ui", "reset", "--quiet", "--hard", "HEAD~")
    commit(org.clones / "ui", {"other.txt": "other\n"})
    git(org.clones / "ui", "push", "--quiet", "--force", "origin", "HEAD:main")
    git(checkout := change.path("ui"), "pull", "--quiet", "--no-rebase", "--no-edit", "origin", "main")
    if then != "pull":
        git(checkout, "rebase", "--quiet", "--force-rebase", "origin/main")
    if then == "squash":
        git(checkout, "reset", "--quiet", "--soft", "origin/main")
        git(checkout, "commit", "--quiet", "--message", "All of it")
        assert "bring back customers.csv" in change.pr().repos[0].reason
        return
    assert "was rewritten" in change.pr().repos[0].reason

    update_session(change.local)
    if then == "cherry-pick -x":
        git(checkout, "cherry-pick", "-x", leaked)

    assert change.green().land().state == "landed"
    assert ("customers.csv" in history(change), "work.txt" in history(change)) == (then == "cherry-pick -x", True)


def test_a_revert_does_not_bring_back_what_was_purged_since(machine, org):
    change = Lander(machine, org, ui=[])
    leak(org)
    update_session(change.local)
    change.commit("ui", {"customers.csv": None, "work.txt": ""})
    assert change.green().land().state == "landed"
    git(clone := org.clones / "ui", "reset", "--quiet", "--hard", "HEAD~")
    commit(clone, {"work.txt": ""})
    git(clone, "push", "--quiet", "--force", "origin", "HEAD:main")
    with pytest.raises(PolyError, match=r"a version of customers\.csv"):
        revert(change.local)


def test_a_pin_that_the_submodules_remote_lacks_stops_pr_and_land(machine, org):
    change, lib = Lander(machine, org, ui=[]), org.add("lib")
    git(change.path("ui"), "-c", "protocol.file.allow=always", "submodule", "--quiet", "add", "../lib.git", "lib")
    commit(inner := change.path("ui") / "lib", {"new.txt": ""})
    assert "pins its submodule lib at" in change.pr().repos[0].reason
    assert git(org.url("ui"), "branch", "--list", change.branch) == ""

    later = git(inner, "commit-tree", "-p", "HEAD", "-m", "Later", "HEAD^{tree}")
    git(inner, "push", "--quiet", "origin", f"{later}:refs/heads/topic")
    assert change.green().plan().state == "ready"

    git(lib, "branch", "--delete", "--force", "topic")
    assert "on no branch or tag" in reasons(change.land(accept=["ui"]))["ui"]
    assert change.merges("ui") == []
