"""The person's own git set-up: maintenance branches, identity, remotes of any name, and old line ends."""

import os
import subprocess

import pytest

from polyharness.delivery.landing.api import land
from polyharness.delivery.pulls.api import open_pull_requests
from polyharness.indexing.api import index
from polyharness.lifecycle.close import close_session
from polyharness.lifecycle.new import new_session
from polyharness.lifecycle.update import update_session
from polyharness.repos.known import find_repo
from polyharness.verify.api import verify
from polyharness.workspace.changes import changed_files
from polyharness.workspace.checkout import read_status
from polyharness.workspace.keeping.git_extras import git_extras
from tests.delivery.landing.conftest import Lander
from tests.support.delivery import CHEAP
from tests.support.org import commit, git, pyproject, write
from tests.support.rollouts import Fleet, consumer
from tests.support.sessions import open_session

pytestmark = pytest.mark.slow


def on_branch(org, name, branch, files, tag=None):
    """Someone else commits to a branch, which starts at main if it is new."""
    clone = org.clones / name
    git(clone, "switch", "--quiet", *([] if git(clone, "branch", "--list", branch) else ["--create"]), branch)
    sha = org.push(name, files, tag=tag)
    git(clone, "switch", "--quiet", "main")
    return sha


def files_on(org, name, branch):
    return set(git(org.url(name), "ls-tree", "--name-only", branch).split()) - {"pyproject.toml"}


def landed(local):
    assert [one.error for one in open_pull_requests(local).repos] == [None]
    verify(local)
    return land(local).state == "landed"


def clone_of(machine, url, folder, *options):
    git(machine.root, "clone", "--quiet", *options, url, folder)
    return machine.root / folder


@pytest.fixture
def svc(machine, org):
    machine.configure(repos={"*": CHEAP})
    org.add("svc")
    on_branch(org, "svc", "release/1.x", {"old": ""}, tag="v1.0.1")
    org.push("svc", {"new": ""})
    return org.url("svc")


@pytest.mark.parametrize("revision", ["release/1.x", pytest.param("v1.0.1", marks=pytest.mark.exhaustive)])
def test_a_hotfix_is_updated_from_its_branch_and_lands_on_it(machine, org, svc, revision):
    local = open_session(machine, f"{svc}@{revision}")
    commit(local.workspace / "svc", {"fix": ""})
    tip = on_branch(org, "svc", "release/1.x", {"older": ""})
    assert [(one.base_sha, one.branch) for one in update_session(local)] == [(tip, "release/1.x")]
    assert landed(local)
    assert (files_on(org, "svc", "release/1.x"), files_on(org, "svc", "main")) == ({"old", "older", "fix"}, {"new"})


def test_work_after_a_merge_lands_on_the_branch_that_it_was_moved_to(machine, org, svc):
    local = open_session(machine, svc)
    commit(local.workspace / "svc", {"first": ""})
    assert landed(local)
    git(svc, "branch", "next", "main")
    update_session(local, base="next")
    commit(local.workspace / "svc", {"second": ""})
    assert landed(local)
    assert [files_on(org, "svc", one) - {"new", "first"} for one in ("main", "next")] == [set(), {"second"}]


def test_a_branch_that_was_named_is_followed_though_main_holds_all_of_it(machine, org):
    git(org.add("svc"), "branch", "1.x", "main")
    org.push("svc", {"new": ""})
    local = open_session(machine, f"{org.url('svc')}@origin/1.x")
    assert [one.state for one in update_session(local)] == ["current"]
    commit(local.workspace / "svc", {"fix": ""})
    open_pull_requests(local)
    assert local.state().repo("svc").lands_on == "1.x"
    assert update_session(local, base="main")[0].error.message == "Its pull request merges into 1.x."


def test_a_branch_in_doubt_or_gone_is_asked_for(machine, org, svc):
    git(svc, "branch", "release/1.0", "release/1.x")
    local = open_session(machine, f"{svc}@v1.0.1")
    commit(path := local.workspace / "svc", {"fix": ""})
    assert "--base BRANCH" in update_session(local)[0].error.hint
    assert update_session(local, base="release/1.0")[0].state == "current"
    git(svc, "branch", "--delete", "--force", "release/1.0")
    assert "no longer has" in update_session(local)[0].error.message
    assert "release/1.x" in update_session(local, base="release/1x")[0].error.hint
    assert update_session(local, base="main")[0].state == "moved"
    assert git(path, "ls-files").split() == ["fix", "new", "pyproject.toml"]


@pytest.mark.parametrize(
    ("switch", "base"),
    [
        (["release/1.x"], "release/1.x"),
        (["--create", "fix", "--no-track", "upstream/release/1.x"], "release/1.x"),
        (["--create", "fix"], "main"),
    ],
)
def test_a_clone_that_joins_in_place_proposes_to_the_line_that_it_is_on(machine, org, svc, switch, base):
    clone = clone_of(machine, svc, "svc", "--origin", "upstream")
    git(clone, "switch", "--quiet", *switch)
    before = git(svc, "rev-parse", "release/1.x")
    local = new_session(machine.home, in_place=clone).session
    write(clone, {"pyproject.toml": pyproject("svc", "1.0.2")})
    (result,) = open_pull_requests(local).repos
    assert (local.state().repo("svc").lands_on, git(svc, "rev-parse", "release/1.x")) == (base, before)
    assert git(clone, "rev-parse", f"upstream/{result.pr.branch}") == git(svc, "rev-parse", result.pr.branch)
    assert git(svc, "rev-list", "--count", f"{base}..{result.pr.branch}") == "1"


def test_a_clone_stands_for_its_remote_of_any_name(machine, org, svc):
    git(machine.root, "config", "--global", "safe.bareRepository", "explicit")
    clone = clone_of(machine, svc, "src/svc", "--origin", "upstream")
    index(machine.home, [str(clone.parent)])
    local = open_session(machine, "svc")
    write(local.workspace / "svc", {"fix": ""})
    assert landed(local)
    assert git(clone, "branch", "--format=%(refname:short)") == "main"
    assert "fix" in git(machine.root, "--git-dir", svc, "ls-tree", "main")

    git(clone, "remote", "add", "a-fork", org.add("fork"))
    assert find_repo(machine.home, str(clone)).address.url == svc
    git(clone, "config", "checkout.defaultRemote", "a-fork")
    assert find_repo(machine.home, str(clone)).address.url == org.url("fork")


def test_every_commit_and_tag_is_made_as_the_persons_clone_would_make_it(machine, org, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("GIT_AUTHOR", "GIT_COMMITTER"))]:
        monkeypatch.delenv(name)
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", machine.root / "key"], check=True)
    signing = f"signingKey = {machine.root}/key\n[gpg]\nformat = ssh\n[commit]\ngpgSign\n[tag]\ngpgSign = true\n"
    write(machine.root, {"work.inc": f'[user]\nemail = me@work.example\nname = "A \\"B\\" #C"\n{signing}'})
    git(machine.root, "config", "--global", "includeIf.gitdir:~/work/.path", "~/work.inc")

    class Indexed:
        url = org.url

        def add(self, name, needs):
            clone = clone_of(machine, org.add(name, needs=needs), f"work/{name}")
            index(machine.home, [str(clone)])
            return name

    release = 'git tag -m Out "v$POLY_VERSION" && git push origin "v$POLY_VERSION"'
    change = Lander(machine, Indexed(), release=release, ui=[], app=["ui"]).release("ui")  # As an agent would.
    change.edit("ui")
    assert change.green().land().state == "landed"
    for name, count in (("ui", 3), ("app", 2)):
        commits = git(org.url(name), "rev-list", "--min-parents=1", "main").split()
        texts = [git(org.url(name), "cat-file", "-p", one) for one in commits]
        seen = [(text.count('A "B" #C <me@work.example>'), "SSH SIGNATURE" in text) for text in texts]
        assert seen == [(2, True)] * count
    tag = git(org.url("ui"), "cat-file", "-p", "v2.0.0")
    assert ("<me@work.example>" in tag, "SSH SIGNATURE" in tag) == (True, True)


def test_a_clones_own_settings_are_read_again_and_the_checkouts_own_win(machine, org):
    clone = clone_of(machine, org.add("svc"), "svc")
    git(clone, "config", "user.email", "old@work.example")
    local = open_session(machine, str(clone))
    path = local.workspace / "svc"
    assert (git(path, "config", "user.email"), git_extras(path)) == ("old@work.example", {})
    index(machine.home, [str(clone)])
    git(clone, "config", "user.email", "new@work.example")
    git(clone, "config", "user.name", "In the clone")
    git(path, "config", "user.name", "In the checkout")
    write(path, {"fix": ""})
    open_pull_requests(local)
    assert git(path, "log", "-1", "--format=%an %ae") == "In the checkout new@work.example"


def test_the_remote_is_reached_with_the_clones_own_ssh_command(machine, org, svc):
    git(machine.root, "config", "--global", "core.sshCommand", "false")
    write(machine.root, {"work-ssh": 'for last; do :; done\nexec sh -c "git ${last#git-}"\n'})
    own = ("--config", f"core.sshCommand=sh {machine.root}/work-ssh", "--config", "ssh.variant=simple")
    index(machine.home, [str(clone_of(machine, f"ssh://git.example{svc}", "svc", *own))])
    org.push("svc", {"newer": ""})
    local = open_session(machine, "svc")
    assert (local.workspace / "svc/newer").exists()
    commit(local.workspace / "svc", {"fix": ""})
    tip = org.push("svc", {"newest": ""})
    assert [one.base_sha for one in update_session(local)] == [tip]
    assert landed(local)
    assert "fix" in files_on(org, "svc", "main")


OLD_LINE_ENDS = {"run.bat": b"echo 1\r\necho 2\r\n", "mixed.bat": b"echo 1\r\necho 2\n"}


def with_old_line_ends(org, name):
    org.push(name, OLD_LINE_ENDS)
    write(clone := org.clones / name, {".gitattributes": "*.bat text eol=crlf\n"})
    git(clone, "add", ".gitattributes")
    git(clone, "commit", "--quiet", "--message", "Set line ends")
    git(clone, "push", "--quiet", "origin", "HEAD")


def test_a_file_that_only_git_would_rewrite_is_no_change(machine, org):
    org.add("svc")
    with_old_line_ends(org, "svc")
    local = open_session(machine, org.url("svc"))
    path, base = local.workspace / "svc", local.state().repo("svc").base_sha
    for name in OLD_LINE_ENDS:
        os.utime(path / name, (1, 1))
    assert git(path, "diff", "--name-only").split() == ["mixed.bat", "run.bat"]
    assert (read_status(path).uncommitted, changed_files(path, base)) == ([], [])
    write(path, {"run.bat": b"echo 3\r\n"})
    assert [file.path for file in changed_files(path, base)] == read_status(path).uncommitted == ["run.bat"]
    write(path, {"run.bat": OLD_LINE_ENDS["run.bat"]})
    close_session(local)


def test_a_rollout_pushes_only_the_file_that_it_changed(machine, org):
    fleet = Fleet(machine, org, app=consumer("app"))
    with_old_line_ends(org, "app")
    fleet.start(script="touch *.bat", test=False)
    fleet.approve()
    assert git(org.url("app"), "diff", "--name-only", "main", fleet.local.state().branch) == "package.json"


@pytest.mark.exhaustive
def test_a_landing_commits_only_the_file_that_it_changed(machine, org):
    change = Lander(machine, org, ui=[], app=["ui"]).release("ui")
    with_old_line_ends(org, "app")
    update_session(change.local)
    assert change.green().land().state == "landed"
    assert git(org.url("app"), "diff", "--name-only", "main^", "main") == "pyproject.toml"
