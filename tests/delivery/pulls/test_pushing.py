"""On plain git, which shares all of this with the forges."""

import subprocess

import pytest

from polyharness.delivery.pulls import upload
from polyharness.lifecycle.new import new_session
from tests.support.delivery import Change, states
from tests.support.fake_secrets import github_token
from tests.support.org import commit, git, write
from tests.support.tools import system_program


@pytest.fixture
def change(machine, org):
    return Change(machine, org, ui=[])


def pushed(change):
    return git(change.world.url("ui"), "for-each-ref", "--format=%(objectname)", f"refs/heads/{change.branch}")


def hook(change, name, script):
    path = change.path("ui") / ".git/hooks" / name
    write(path.parent, {name: f"#!/bin/sh\n{script}\n"})
    path.chmod(0o755)
    return path


def test_an_amended_commit_replaces_the_one_that_was_pushed(change):
    change.commit("ui")
    [result] = change.pr().repos
    assert (result.pr.branch, result.pr.number, result.head_sha) == (change.branch, None, pushed(change))
    git(change.path("ui"), "commit", "--quiet", "--amend", "--message", "Better words")
    change.pr()
    assert pushed(change) == change.head("ui")


def test_someone_elses_commits_are_never_overwritten(change):
    change.commit("ui")
    change.pr()
    theirs = change.coworker_pushes("ui")
    assert change.pr().repos[0].error is None
    assert "has newer commits" in change.notices.said[-1]

    change.commit("ui", message="Mine")
    [result] = change.pr().repos
    assert ("1 commit by Coworker" in result.reason, pushed(change)) == (True, theirs)

    git(change.path("ui"), *result.next_step.split("`")[1].split()[1:])
    change.pr()
    both = pushed(change)
    assert git(change.path("ui"), "rev-parse", f"{both}~") == theirs

    git(change.path("ui"), "reset", "--quiet", "--hard", "HEAD~2")
    change.commit("ui", message="Without theirs")
    assert (change.pr().state, pushed(change)) == ("failed", both)


def test_a_rebase_that_keeps_their_commits_is_pushed(change, org):
    change.commit("ui")
    change.pr()
    org.push("ui", {"news.txt": ""})
    change.coworker_pushes("ui")
    git(change.path("ui"), "pull", "--quiet", "--ff-only", "origin", change.branch)
    git(change.path("ui"), "pull", "--quiet", "--rebase", "origin", "main")
    change.pr()
    assert pushed(change) == change.head("ui")


def test_a_push_that_arrives_at_the_last_moment_is_not_overwritten(change, monkeypatch):
    change.commit("ui")
    change.pr()
    git(change.path("ui"), "commit", "--quiet", "--amend", "--message", "Better words")
    push, theirs = upload.push, []
    monkeypatch.setattr(upload, "push", lambda *a, **k: (theirs.append(change.coworker_pushes("ui")), push(*a, **k)))
    assert (change.pr().state, [pushed(change)]) == ("failed", theirs)


def test_a_deleted_branch_is_reported_and_pushed_again(change, org):
    change.commit("ui")
    change.pr()
    git(org.url("ui"), "branch", "--delete", "--force", change.branch)
    assert [(one.state, one.reason) for one in change.ci().repos] == [("failed", "its branch was deleted")]
    assert change.pr().done == {"ui": ["pushed the deleted branch again"]}

    git(org.url("ui"), "branch", "--move", "--force", change.branch, "main")
    assert (change.pr().repos[0].reason, pushed(change)) == ("merged", "")


def test_a_conflict_with_the_base_is_reported(change, org):
    change.commit("ui")
    org.push("ui", {"work.txt": "theirs"})
    [result] = change.pr().repos
    assert (result.state, result.reason, pushed(change)) == ("failed", "conflicts with main", change.head("ui"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_secret_is_not_committed(change, encoding):
    base = change.head("ui")
    write(change.path("ui"), {".gitattributes": "* -diff", "my key.txt": f"++ x\n{github_token()}\n".encode(encoding)})
    [result] = change.pr().repos
    assert "secret in my key.txt:2" in result.reason
    assert github_token() not in repr(result)
    assert (change.head("ui"), pushed(change)) == (base, "")
    change.pr(allow_secrets=["my *"])
    assert pushed(change) == change.head("ui") != base


def test_a_secret_in_an_earlier_commit_or_a_message_is_not_pushed(change):
    leak = change.commit("ui", {"key.txt": github_token()})
    change.commit("ui", {"key.txt": None}, f"Remove {github_token(seed=1)}")
    reason = change.pr().repos[0].reason
    assert f"key.txt:1 of {leak[:7]}" in reason
    assert "the message:1" in reason
    assert pushed(change) == ""


def test_a_secret_that_the_base_already_has_is_not_new(change, org):
    org.push("ui", {"fixture.txt": github_token()})
    change.commit("ui", {"copy.txt": github_token()})
    assert states(change.pr()) == {"ui": "no_checks"}


@pytest.mark.parametrize("name", ["pre-commit", "commit-msg", "pre-push"])
def test_hooks_can_refuse(change, name):
    change.edit("ui")
    path = hook(change, name, "echo the linter says no; exit 1")
    assert "the linter says no" in change.pr().repos[0].reason
    assert (pushed(change), git(change.path("ui"), "diff", "--cached")) == ("", "")
    path.unlink()
    change.pr()
    assert git(change.path("ui"), "show", f"{pushed(change)}:work.txt") == "edited"


def test_a_person_whom_git_does_not_know_is_told_what_to_set(change, machine):
    change.edit("ui")
    (machine.root / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    [result] = change.pr().repos
    assert ("does not know who you are" in result.reason, "user.email" in result.next_step) == (True, True)
    assert pushed(change) == ""


def test_commits_are_signed_and_signed_off_as_configured(change, machine):
    key = machine.root / "key"
    subprocess.run([system_program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    for setting in (("gpg.format", "ssh"), ("user.signingKey", key), ("commit.gpgSign", "true")):
        git(machine.root, "config", "--global", *setting)
    machine.configure(pull_requests={"sign_off": True})
    change.edit("ui")
    change.pr(message="Say it myself")
    commit = git(change.path("ui"), "cat-file", "commit", pushed(change))
    assert all(text in commit for text in ("SSH SIGNATURE", "\n\nSay it myself\n", "Signed-off-by: dev"))


def test_ignored_files_and_the_edits_of_a_link_stay_behind(change):
    git(change.path("ui"), "update-index", "--skip-worktree", "pyproject.toml")
    write(change.path("ui"), {".gitignore": "build/\n", "build/out": "", "pyproject.toml": "# linked"})
    assert change.pr().state == "no_checks"
    assert git(change.path("ui"), "diff", "--name-only", "origin/main", pushed(change)) == ".gitignore"


def test_a_checkout_in_the_middle_of_something_is_left_alone(change, org):
    change.commit("ui")
    git(change.path("ui"), "switch", "--quiet", "--create", "other", "HEAD~")
    change.commit("ui", message="Something else")
    assert "is on other, which lacks the work" in change.pr().repos[0].reason
    subprocess.run(["git", "-C", change.path("ui"), "merge", change.branch], capture_output=True)
    assert "in the middle of a merge" in change.pr().repos[0].reason
    assert pushed(change) == ""


def test_a_repo_that_joined_in_place_keeps_its_default_branch(change, machine, org):
    clone = org.clones / "ui"
    main = git(clone, "rev-parse", "main")
    change.local = new_session(machine.home, [], name="here", in_place=clone).session
    change.branch = change.local.state().branch
    write(clone, {"work.txt": "edited"})
    change.pr()
    assert git(clone, "rev-parse", "main") == git(org.url("ui"), "rev-parse", "main") == main
    assert git(clone, "rev-parse", change.branch) == pushed(change) != main


def test_work_in_a_nested_repo_is_not_passed_off_as_pushed(machine, org):
    change = Change(machine, org, ui=[])
    nested = change.path("ui") / "vendor"
    git(change.path("ui"), "init", "--quiet", "vendor")
    commit(nested, {"lib.txt": "first"}, "Add it")
    assert "is a git repo of its own" in change.pr().repos[0].reason

    git(change.path("ui"), "submodule", "add", org.add_empty("vendor"), "vendor")
    write(nested, {"lib.txt": "second"})
    assert "has uncommitted work" in change.pr().repos[0].reason
    commit(nested, {"lib.txt": "third"}, "Change it")
    git(nested, "push", "--quiet", org.url("vendor"), "HEAD:refs/heads/main")
    assert change.pr().done["ui"] == ["committed 2 files", "pushed"]


@pytest.mark.parametrize(
    ("name", "script"),
    [("pre-commit", "cp .git/token key.txt; git add key.txt"), ("commit-msg", 'cat .git/token >> "$1"')],
)
def test_a_secret_that_a_hook_adds_to_the_commit_is_not_pushed(change, name, script):
    change.edit("ui")
    write(change.path("ui"), {".git/token": github_token()})
    hook(change, name, script)
    assert ("looks like a secret" in change.pr().repos[0].reason, pushed(change)) == (True, "")
