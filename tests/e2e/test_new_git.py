"""The main job on git 3.0's coming defaults, all at once: SHA-256, reftable and `safe.bareRepository=explicit`."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.support.new_git import use_new_git
from tests.support.org import commit, git, write
from tests.support.repo_state import raw_git, repo_state

pytestmark = [pytest.mark.slow, pytest.mark.contract]


@pytest.mark.exhaustive
def test_a_session_is_handed_over_landed_and_forgotten(machine, new_machine, org):
    bob = new_machine("bob")
    use_new_git(machine)
    use_new_git(bob)
    ui, store = org.add("ui", {"a.txt": "one\n"}), org.add_empty("../store")
    assert len(git(org.clones / "ui", "rev-parse", "HEAD")) == 64
    assert Path(store, "reftable").is_dir()
    assert subprocess.run(["git", "-C", ui, "log"], capture_output=True).returncode

    machine.configure(repos={"ui": {"test": "true"}})
    machine.poly("index", org.remotes)
    machine.poly("init", "--store", store)
    path = Path(machine.json("new", "work", "--repo", "ui", "--no-launch")["path"])
    git(path / "ui", "switch", "--quiet", "--create", "side")
    picked = commit(path / "ui", {"a.txt": "side\n"})
    git(path / "ui", "switch", "--quiet", "-")
    commit(path / "ui", {"a.txt": "mine\n"})
    raw_git(path / "ui", "cherry-pick", picked)
    machine.poly("note", f"Picking {picked}", cwd=path)
    assert "cherry-pick" in machine.poly("pr", "--yes", "--json", cwd=path, code=1).stdout
    link = machine.json("share", cwd=path)["link"]

    theirs = Path(bob.json("resume", link, "--trust", "--no-launch")["path"])
    assert repo_state(theirs / "ui") == repo_state(path / "ui")
    assert picked in bob.poly("show", cwd=theirs).stdout
    write(theirs / "ui", {"a.txt": "both\n"})
    git(theirs / "ui", "add", "a.txt")
    raw_git(theirs / "ui", "cherry-pick", "--continue")
    bob.poly("share", cwd=theirs)
    bob.poly("close", cwd=theirs)
    bob.poly("share", "-s", "work")

    org.push("ui", {"b.txt": "upstream\n"})
    machine.poly("resume", "work", "--trust", "--no-launch")
    machine.poly("update", cwd=path)
    machine.poly("verify", cwd=path)
    machine.poly("pr", "--yes", cwd=path)
    machine.poly("land", "--yes", cwd=path)
    assert git(org.remotes, f"--git-dir={ui}", "show", "main:a.txt") == "both"

    machine.poly("team", "publish")
    bob.poly("init", "--store", store)
    assert bob.json("sync")["stores"][0]["graph"]["repos"] == 1
    machine.poly("import", "--commits", "--yes")
    machine.poly("forget", "work", "--yes")
    assert bob.json("sync")["stores"][0]["sessions"] == 0


@pytest.mark.exhaustive
def test_the_demo_runs(machine):
    use_new_git(machine)
    demo = json.loads(machine.poly("demo", "--json").stdout)
    assert any("Landed 4 repos." in step["output"] for step in demo["steps"])
    assert Path(demo["folder"], "acme/ui.git/reftable").is_dir()


def test_a_repo_that_only_a_newer_git_can_read_is_explained(machine, new_machine, org):
    use_new_git(machine)
    url, older = org.add("ui"), new_machine("older")
    if subprocess.run(["git", "ls-remote", url], env=older.env, capture_output=True).returncode == 0:
        pytest.skip("this machine's own git reads reftables")
    for command in (["init", "--store", url], ["new", "work", "--repo", url, "--no-launch"]):
        assert "takes git 2.45 or newer" in older.poly(*command, code=1).stderr
