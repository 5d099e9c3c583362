import os

import pytest

from polyharness.lifecycle.update import update_session
from polyharness.reports.reading import diff_session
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


@pytest.mark.parametrize("other_work", [{}, {"b": "edited\n"}])
def test_a_file_that_a_link_rewrote_and_put_back_is_not_taken_for_an_edit(local, org, other_work):
    ui = local.workspace / "ui"
    write(ui, other_work)
    os.utime(ui / "a", (1, 1))
    org.push("ui", {"a": "theirs\n"})
    assert states(local)["ui"] == "moved"
    assert (ui / "a").read_text() == "theirs\n"
    assert (ui / "b").read_text() == other_work.get("b", "1\n")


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


def test_an_edit_that_assume_unchanged_hides_is_named_with_the_way_out(local, org):
    ui = local.workspace / "ui"
    git(ui, "update-index", "--assume-unchanged", "a")
    write(ui, {"a": "mine\n1\n"})
    org.push("ui", {"a": "1\ntheirs\n"})

    assert "`git update-index --no-assume-unchanged -- a`" in update_session(local)[0].error.hint

    git(ui, "update-index", "--no-assume-unchanged", "--", "a")
    assert states(local)["ui"] == "moved"
    assert (ui / "a").read_text() == "mine\n1\ntheirs\n"


def test_after_a_merge_by_hand_the_base_follows(local, org):
    ui = local.workspace / "ui"
    commit(ui, {"a": "mine\n"})
    tip = org.push("ui", {"a": "theirs\n"})
    assert states(local)["ui"] == "failed"
    git(ui, "merge", "--strategy=ours", "--no-edit", tip)
    assert states(local)["ui"] == "moved"
    assert local.state().repos["ui"].base_sha == tip


def test_what_is_only_staged_and_what_is_ignored_survive(local, org):
    ui = local.workspace / "ui"
    commit(ui, {"local.cfg": "committed by mistake"})
    git(ui, "rm", "--quiet", "--cached", "local.cfg")
    commit(ui, {".gitignore": "*.cfg\n"})
    write(ui, {"a": "staged\n", "local.cfg": "mine", "planned": "x"})
    git(ui, "add", "a")
    git(ui, "add", "--intent-to-add", "planned")
    write(ui, {"a": "1\n"})
    before = git(ui, "status", "--porcelain", "--ignored")
    org.push("ui", {"b": "theirs\n"})
    assert states(local)["ui"] == "moved"
    assert git(ui, "status", "--porcelain", "--ignored") == before
    assert (git(ui, "show", ":a"), (ui / "local.cfg").read_text(), (ui / "b").read_text()) == (
        "staged",
        "mine",
        "theirs\n",
    )


@pytest.mark.parametrize("theirs", ["local/settings", "local", "local/settings/inner"])
def test_an_ignored_file_in_the_way_is_never_overwritten(local, org, theirs):
    write(ui := local.workspace / "ui", {".git/info/exclude": "local\n", "local/settings": "mine"})
    org.push("ui", {theirs: "theirs"})
    assert "overwrite files that git does not track here: local/settings" in update_session(local)[0].error.message
    assert (ui / "local/settings").read_text() == "mine"


@pytest.mark.parametrize("work", ["unpushed", "pushed", "merged by hand"])
def test_a_purged_commit_is_never_replayed(machine, org, work):
    org.add("ui", {"a": "1\n"})
    clean = git(org.clones / "ui", "rev-parse", "HEAD")
    if work != "merged by hand":
        org.push("ui", {"customers.csv": "private"}, "Leak")
    local = open_session(machine, org.url("ui"))
    commit(ui := local.workspace / "ui", {"mine": "1"}, "Mine")
    if work == "pushed":
        git(ui, "push", "origin", "HEAD")
    if work == "merged by hand":
        org.push("ui", {"customers.csv": "private"}, "Leak")
        git(ui, "pull", "--no-rebase", "--no-edit", "origin", "main")
    git(org.url("ui"), "update-ref", "refs/heads/main", clean)
    assert states(local) == {"ui": "moved"}
    assert git(ui, "log", "--format=%s").split() == ["Mine", "Start"]
    assert not (ui / "customers.csv").exists()


def test_a_sparse_checkout_stays_sparse_and_a_submodule_follows_its_pin(machine, org):
    org.add("part", {"x": "1"})
    org.add("ui", {"in/a": "1", "out/a": "1"})
    git(
        org.clones / "ui", "-c", "protocol.file.allow=always", "submodule", "add", "--quiet", org.url("part"), "in/part"
    )
    org.push("ui", {})
    local = open_session(machine, org.url("ui"))
    git(ui := local.workspace / "ui", "-c", "protocol.file.allow=always", "submodule", "update", "--init")
    git(ui, "sparse-checkout", "set", "in")
    org.push("part", {"x": "2"})
    git(org.clones / "ui/in/part", "pull")
    org.push("ui", {"in/b": "1", "out/a": "2", "out/b": "1"})
    assert states(local) == {"ui": "moved"}
    assert git(ui, "status", "--porcelain") == ""
    assert ((ui / "in/part/x").read_text(), (ui / "in/b").exists(), (ui / "out").exists()) == ("2", True, False)
