import shutil

from polyharness.repos.address import Address
from polyharness.repos.mirrors import held_mirror
from tests.support.org import git


def test_a_mirror_follows_a_remote_that_was_made_again_with_another_hash(home, org, monkeypatch):
    with held_mirror(home, Address.parse(org.add("ui"))) as mirror:
        mirror.refresh()
        shutil.rmtree(org.url("ui"))
        shutil.rmtree(org.clones / "ui")
        monkeypatch.setenv("GIT_DEFAULT_HASH", "sha256")
        org.add("ui")
        monkeypatch.delenv("GIT_DEFAULT_HASH")
        mirror.refresh()
        assert mirror.find_commit("main") == git(org.clones / "ui", "rev-parse", "HEAD")


def test_on_a_disk_that_ignores_case_no_two_refs_share_a_file_and_each_is_still_found(home, org):
    with held_mirror(home, Address.parse(org.add("ui"))) as mirror:
        git(org.url("ui"), "branch", "fix")
        mirror.refresh()
        mirror.git.run("config", "core.ignoreCase", "true")  # As git does itself on such a disk.
        tips = {}
        for branch in ("fix", "Fix", "Main", "Team", "team/one", "other"):
            tips[branch] = org.push("ui", {"branch": branch})
            git(org.url("ui"), "branch", "--force", branch, tips[branch])
        mirror.refresh()
        assert git(mirror.path, "branch", "--format=%(refname:short)").split() == ["main", "other"]
        assert {branch: mirror.find_commit(branch) for branch in tips} == tips
