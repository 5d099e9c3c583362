"""Whatever a command takes out of a workspace comes back, or goes only by force."""

import os
import subprocess
import time

import pytest

from polyharness.base.errors import PolyError
from polyharness.base.files import remove_tree
from polyharness.handoff.kept import keep_of
from polyharness.lifecycle.checkpoints import list_checkpoints, resume_at
from polyharness.lifecycle.close import close_session
from polyharness.lifecycle.forget import forget, plan_forgetting
from polyharness.lifecycle.resume import resume
from polyharness.lifecycle.share import share
from polyharness.lifecycle.update import update_session
from polyharness.linking.api import set_up
from polyharness.machine.clean import clean
from polyharness.workspace.keeping import keep
from tests.handoff.people import everything_in
from tests.support.new_git import use_new_git
from tests.support.org import commit, git, write
from tests.support.repo_state import files_on_disk, whole_state
from tests.support.sessions import open_session

pytestmark = pytest.mark.slow

FILES = {
    ".gitignore": ".env\nsandpit/\nnode_modules/\ntarget/\ndist/\n__pycache__/\n",
    ".gitattributes": "*.txt text\n",
    "a.txt": "a\n",
}
UNSEEN_BY_GIT_STATUS = {
    "echo A=1 > .env": ".env",
    "git init -q sandpit/lab && git -C sandpit/lab commit -q --allow-empty -m Try": "sandpit/",
    "mkdir node_modules && echo mine > node_modules/notes": "node_modules/",
    "mkdir target && echo 'Signature: 8a477f597d28d172789f06886806bc55' > target/CACHEDIR.TAG": "target/",
    "git tag idea $(git commit-tree -m Idea HEAD^{tree})": "1 tag (idea)",
    "git notes add -m Remember": "refs/notes/commits",
    "git commit -q --allow-empty -m Undone --date @1000000000 && git reset -q HEAD~": "only the reflog",
    "git update-index --assume-unchanged a.txt && echo edit >> a.txt": "a.txt",
    "git config alias.mine status": "alias.mine",
    "echo true > .git/hooks/pre-push": "pre-push",
    "mkdir .git/future-feature && touch .git/future-feature/x": ".git/future-feature",
    "mkdir ../.idea && echo x > ../.idea/run.xml": ".idea",
}
BOTH_GITS = pytest.mark.parametrize(
    "local", ["own git", pytest.param("new git", marks=pytest.mark.contract)], indirect=True
)


@pytest.fixture
def local(machine, org, request):
    if getattr(request, "param", None) == "new git":
        use_new_git(machine)
    return open_session(machine, org.add("ui", FILES))


def shell(folder, command):
    subprocess.run(command, shell=True, cwd=folder, check=True)


def rewrite_main(org):
    git(org.clones / "ui", "commit", "--quiet", "--amend", "--message", "Rewritten")
    git(org.clones / "ui", "push", "--quiet", "--force", "origin", "HEAD")
    git(org.url("ui"), "--git-dir=.", "gc", "--quiet", "--prune=now")


@BOTH_GITS
def test_all_that_close_takes_is_named_kept_private_and_brought_back(local, machine, home, tmp_path):
    machine.configure(store=(store := str(tmp_path / "store.git")))
    share(local)
    workspace = local.workspace
    for command in UNSEEN_BY_GIT_STATUS:
        shell(workspace / "ui", command)
    before = whole_state(workspace / "ui"), files_on_disk(workspace)

    named = " ".join(close_session(local).kept)

    assert [word for word in UNSEEN_BY_GIT_STATUS.values() if word not in named] == []
    assert not workspace.exists()
    assert keep_of(local).folder.stat().st_mode & 0o077 == 0
    assert not any(word in everything_in(store) for word in (b"A=1", b"sandpit/", b"Remember"))
    assert {item.kind for item in clean(home, days=0).kept} == {"kept"}
    assert resume(home, local.id).restored == ["ui"]
    assert (whole_state(workspace / "ui"), files_on_disk(workspace)) == before
    assert keep_of(local).entries() == []


def test_what_an_install_made_is_not_kept(local, machine, home):
    machine.configure(repos={"ui": {"setup": "mkdir -p node_modules && echo x > node_modules/index.js"}})
    set_up(local)
    write(local.workspace / "ui", {"__pycache__/a.pyc": "x"})
    assert close_session(local).kept == []
    assert list(keep_of(local).folder.iterdir()) == []

    resume(home, local.id)
    set_up(local)
    write(local.workspace / "ui", {".env": "A=1"})
    close_session(local)
    (kept,) = keep_of(local).entries()
    assert list(files_on_disk(kept.files)) == ["ui/.env"]


@pytest.mark.parametrize("step", ["take_inventory", "_thin", "_rewrite"])
def test_a_command_that_dies_half_way_loses_nothing(local, home, monkeypatch, step):
    write(ui := local.workspace / "ui", {".env": "A=1"})
    before = whole_state(ui)
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):  # noqa: PT012 - either may be the one
        patched.setattr(keep, step, interrupt)
        close_session(local)
        resume(home, local.id)
    resume(home, local.id)
    assert whole_state(ui) == before


def interrupt(*_):
    raise KeyboardInterrupt


def test_a_removed_repo_comes_back_on_request(local, machine, org):
    write(ui := local.workspace / "ui", {".env": "A=1"})
    before = whole_state(ui)
    assert "--removed" in machine.poly("remove", "ui", "-s", "work").stderr
    assert resume(machine.home, local.id).repos == []
    assert resume(machine.home, local.id, removed=True).restored == ["ui"]
    assert whole_state(ui) == before


@BOTH_GITS
def test_closed_work_outlives_a_rewrite_of_its_base(local, home, org):
    commit(ui := local.workspace / "ui", {"b.py": "committed\n"})
    write(ui, {"a.txt": "edited\n"})
    before = whole_state(ui)
    close_session(local, force=True)
    rewrite_main(org)
    clean(home, days=0)
    assert list(home.mirrors.glob("*.git")) == []

    beside = resume_at(home, local.id, list_checkpoints(home, local.id)[-1].id)
    assert (beside.differences, (beside.repos[0].path / "a.txt").read_text()) == ([], "edited\n")
    assert resume(home, local.id).differences == []
    assert whole_state(ui) == before
    assert update_session(local)[0].state == "moved"
    assert git(ui, "log", "--format=%s").split() == ["Change", "Rewritten"]


def test_with_no_kept_checkout_the_mirror_stays_and_failing_that_the_files_come_back(local, home, org):
    commit(ui := local.workspace / "ui", {"b.py": "committed\n"})
    close_session(local, force=True)
    remove_tree(keep_of(local).folder)
    rewrite_main(org)
    assert [item.kind for item in clean(home, days=0).kept] == ["mirror"]
    assert [item.kind for item in clean(home, days=0, force=True).removed] == ["mirror"]

    (difference,) = resume(home, local.id).differences
    assert "is gone" in difference.reason
    assert git(ui, "status", "--porcelain") == "?? b.py"
    assert local.state().repos["ui"].base_sha == git(ui, "rev-parse", "HEAD")


def test_only_force_drops_the_only_copy(local, machine, home):
    write(local.workspace / "ui", {"new.py": "mine"})
    close_session(local, force=True)
    assert "only copy of ui (uncommitted changes" in machine.poly("forget", "work", code=2).stderr
    assert forget(home, plan_forgetting(home, "work")).kept
    resume(home, local.id)
    assert (local.workspace / "ui/new.py").read_text() == "mine"

    close_session(local, force=True)
    assert "kept" in {item["kind"] for item in machine.json("clean", "--force", "--yes")["removed"]}
    assert "last checkpoint" in forget(home, plan_forgetting(home, "work")).kept[0]
    machine.poly("forget", "work", "--force", "--yes")
    assert not local.folder.exists()


def test_a_file_over_the_limit_is_never_read_and_never_lost(local, machine, home, org, tmp_path):
    write(ui := local.workspace / "ui", {"dump.bin": "", "sandpit/model": "small"})
    git(ui, "add", "--force", "sandpit/model")
    for name in (names := ["dump.bin", "sandpit/model"]):
        os.truncate(ui / name, 10**12)  # A hole, which would take hours to read.
    machine.configure(store=str(tmp_path / "store.git"))

    assert {one.path: one.reason for one in share(local).withheld} == dict.fromkeys(
        names, "it is 1,000,000 MB, and the limit is 50 MB"
    )
    assert machine.json("diff", "-s", "work")["repos"][0]["oversized"] == names
    org.push("ui", {"sandpit/other": "", "a.txt": "theirs\n"})
    assert update_session(local)[0].state == "moved"
    with pytest.raises(PolyError, match="uncommitted changes in 2 files"):
        close_session(local)
    close_session(local, force=True)
    resume(home, local.id)
    assert {(ui / name).stat().st_size for name in names} == {10**12}


def test_too_many_files_are_refused_by_their_folder_and_still_kept(local, machine, home, tmp_path, monkeypatch):
    monkeypatch.setattr("polyharness.workspace.limits.MOST_UNTRACKED", 20)
    write(ui := local.workspace / "ui", {"new.py": "", **{f"data/raw/{n % 3}/{n}": "" for n in range(30)}})
    machine.configure(store=str(tmp_path / "store.git"))
    with pytest.raises(PolyError, match=r"31 untracked files.*30 of them are in .*/ui/data/raw\.$"):
        share(local)
    close_session(local, force=True)
    resume(home, local.id)
    assert len(list(ui.glob("data/raw/*/*"))) == 30


@pytest.mark.parametrize("folder", ["dist", "node_modules"])
def test_a_file_of_ones_own_is_kept_though_a_build_has_touched_it(local, machine, folder):
    machine.configure(
        repos={"ui": {"setup": f"mkdir -p {folder} && echo built > {folder}/b.js && chmod -R u+w {folder}"}}
    )
    set_up(local)
    time.sleep(0.02)  # The file system's clock is coarse.
    write(local.workspace / "ui", {f"{folder}/notes.txt": "mine"})
    time.sleep(0.02)
    set_up(local)
    assert close_session(local).kept == [f"ui ({folder}/)"]
