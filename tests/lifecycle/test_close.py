import pytest

from polyharness.base.errors import PolyError
from polyharness.lifecycle.close import close_session
from polyharness.lifecycle.membership import add_repo, remove_repos
from polyharness.lifecycle.new import new_session
from polyharness.lifecycle.update import update_session
from polyharness.reports.reading import diff_session
from polyharness.supervisor.prompting import agent_status, run_prompt
from tests.support.org import commit, git, write
from tests.support.scripted_agent import ScriptedAgent, rule
from tests.support.sessions import open_session

pytestmark = pytest.mark.slow


def leave_a_file(ui):
    write(ui, {"new": "file"})


def leave_a_commit(ui):
    commit(ui, {"new": "file"})


def leave_a_stash(ui):
    write(ui, {"new": "file"})
    git(ui, "stash", "--include-untracked")


def leave_another_branch(ui):
    git(ui, "switch", "--create", "idea")
    commit(ui, {"new": "file"})
    git(ui, "switch", "-")


def leave_a_detached_commit(ui):
    git(ui, "switch", "--detach")
    commit(ui, {"new": "file"})


def leave_a_loose_file(ui):
    write(ui.parent, {"design.md": "thoughts", ".env": "mine"})


@pytest.mark.parametrize(
    ("leave", "named"),
    [
        (leave_a_file, "uncommitted changes in 1 file"),
        (leave_a_commit, "1 unpushed commit on poly/work"),
        (leave_a_stash, "1 stash"),
        (leave_another_branch, "1 unpushed commit on idea"),
        (leave_a_detached_commit, "1 unpushed commit on a detached HEAD"),
        (leave_a_loose_file, ".env, design.md"),
    ],
)
def test_work_that_exists_nowhere_else_is_not_deleted_unless_forced(machine, org, leave, named):
    local = open_session(machine, org.add("ui"))
    workspace = local.workspace
    leave(workspace / "ui")
    with pytest.raises(PolyError, match=named):
        close_session(local)
    assert (workspace / "ui").is_dir()
    assert not local.state().closed
    close_session(local, force=True)
    assert not workspace.exists()


def test_pushed_work_can_be_closed_and_the_log_stays(machine, org):
    local = open_session(machine, org.add("ui"))
    commit(local.workspace / "ui", {"new": "file"})
    git(local.workspace / "ui", "push", "origin", "HEAD")
    close_session(local)
    assert list(machine.home.workspaces.iterdir()) == []
    assert local.state().closed


def test_a_persons_own_checkout_survives_closing(home, org):
    org.add("ui")
    write(org.clones / "ui", {"draft": "mine"})
    close_session(new_session(home, in_place=org.clones / "ui").session, force=True)
    assert (org.clones / "ui/draft").read_text() == "mine"


def test_a_repo_comes_and_goes_but_its_work_is_guarded(machine, org):
    local = open_session(machine, org.add("ui"))
    added = add_repo(local, org.add("web"))
    assert git(added.path, "branch", "--show-current") == local.state().branch
    with pytest.raises(PolyError, match="already in this session"):
        add_repo(local, org.url("web"))
    leave_a_file(added.path)
    with pytest.raises(PolyError, match="web has uncommitted changes"):
        remove_repos(local, ["ui", "web"])
    assert (local.workspace / "ui").exists()
    remove_repos(local, ["web", "web"], force=True)
    assert list(local.state().repos) == [path.name for path in local.workspace.iterdir()] == ["ui"]


def test_nothing_is_moved_or_deleted_under_a_working_agent(machine, org):
    ScriptedAgent(machine, rule({"wait_for": "never"}))
    local = open_session(machine, org.add("ui"))
    run_prompt(local, "Take your time", repos=["ui"], detach=True)
    for act in (lambda: close_session(local), lambda: remove_repos(local, ["ui"])):
        with pytest.raises(PolyError, match="still working: ui"):
            act()
    assert "still working" in update_session(local)[0].error.message
    assert agent_status(local).jobs
    close_session(local, force=True)
    assert not agent_status(local).jobs


def test_the_diff_of_a_closed_session_comes_from_its_last_checkpoint(machine, org):
    local = open_session(machine, org.add("ui"))
    write(local.workspace / "ui", {"new": "kept\n"})
    close_session(local, force=True)
    (diff,) = diff_session(local)
    assert "+kept" in diff.patch
    assert [(file.path, file.added) for file in diff.files] == [("new", 1)]
