import pytest

from polyharness.operations.sessions.reading import diff_session
from polyharness.operations.sessions.update import update_session
from tests.support.org import commit, git, write
from tests.support.sessions import open_session

pytestmark = pytest.mark.slow


@pytest.fixture
def local(machine, org):
    return open_session(machine, org.add("ui", {"a": "1\n", "b": "1\n"}), org.add("web"))


def states(local):
    return {update.repo: update.state for update in update_session(local)}


def test_commits_and_uncommitted_work_move_onto_the_new_base(local, org):
    ui = local.workspace / "ui"
    commit(ui, {"mine": "committed"})
    write(ui, {"a": "edited\n", "new": "untracked"})
    tip = org.push("ui", {"b": "theirs\n"})
    assert states(local) == {"ui": "moved", "web": "current"}
    assert git(ui, "rev-parse", "HEAD~1") == local.state().repos["ui"].base_sha == tip
    assert [file.path for file in diff_session(local, ["ui"])[0].files] == ["a", "mine", "new"]


def test_pushed_commits_are_merged_and_not_rewritten(local, org):
    ui = local.workspace / "ui"
    pushed = commit(ui, {"mine": "committed"})
    git(ui, "push", "origin", "HEAD")
    tip = org.push("ui", {"b": "theirs\n"})
    assert states(local)["ui"] == "moved"
    assert git(ui, "rev-parse", "HEAD^1", "HEAD^2").split() == [pushed, tip]


@pytest.mark.parametrize("change", [commit, write])
def test_a_conflict_changes_nothing_there_and_stops_no_other_repo(local, org, change):
    ui = local.workspace / "ui"
    change(ui, {"a": "mine\n"})
    before = git(ui, "rev-parse", "HEAD"), git(ui, "status", "--porcelain")
    org.push("ui", {"a": "theirs\n"})
    org.push("web", {"new": "file"})
    assert states(local) == {"ui": "failed", "web": "moved"}
    assert (git(ui, "rev-parse", "HEAD"), git(ui, "status", "--porcelain")) == before
    assert (ui / "a").read_text() == "mine\n"


def test_after_a_merge_by_hand_the_base_follows(local, org):
    ui = local.workspace / "ui"
    commit(ui, {"a": "mine\n"})
    tip = org.push("ui", {"a": "theirs\n"})
    assert states(local)["ui"] == "failed"
    git(ui, "merge", "--strategy=ours", "--no-edit", tip)
    assert states(local)["ui"] == "moved"
    assert local.state().repos["ui"].base_sha == tip
