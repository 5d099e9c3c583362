from pathlib import Path

import pytest

from polyharness.errors import PolyError
from polyharness.operations.attachments import attach_file
from polyharness.redaction import ScannerError
from polyharness.workspace.snapshot import withhold
from tests.handoff.people import everything_in
from tests.support.fake_secrets import github_token
from tests.support.org import commit, git
from tests.support.repo_state import raw_git, repo_state

TOKEN = github_token()


def test_files_with_a_new_secret_stay_here_wherever_it_hides(alice, bob, store):
    alice.write({"staged.py": f"key = '{TOKEN}'\n"})
    git(alice.path(), "add", "staged.py")
    alice.write({"staged.py": "key = None\n", "button.py": f"# {TOKEN}\n", "fine.py": "1\n"})
    alice.write({"wide.txt": TOKEN.encode("utf-16"), "binary": b"\0" + TOKEN.encode(), "twin": b"\0" + TOKEN.encode()})

    shared = alice.share()

    assert [one.path for one in shared.withheld] == ["binary", "button.py", "staged.py", "twin", "wide.txt"]
    assert TOKEN.encode() not in everything_in(store)
    assert alice.share().withheld == shared.withheld == bob.resume(shared.link).withheld
    assert git(bob.path(), "status", "--short") == "?? fine.py"


@pytest.mark.parametrize("place", ["file", "message"])
def test_a_secret_in_an_unpushed_commit_withholds_the_commits_but_not_the_work(alice, bob, store, place):
    commit(alice.path(), {"oops.py": TOKEN if place == "file" else ""}, f"Use {TOKEN}" if place == "message" else "Add")
    commit(alice.path(), {"oops.py": None, "button.py": "blue\n"})
    shared = alice.share()
    assert "unpushed commits are withheld" in shared.withheld[0].reason
    assert TOKEN.encode() not in everything_in(store)
    [repo] = bob.resume(shared.link).repos
    assert (repo.head_sha, bob.read("button.py")) == (repo.base_sha, "blue\n")


def test_a_secret_in_the_commit_being_merged_is_not_carried_by_the_merge(alice, store):
    git(alice.path(), "checkout", "--quiet", "-b", "side")
    commit(alice.path(), {"button.py": "side\n"}, f"Side {TOKEN}")
    git(alice.path(), "checkout", "--quiet", "-")
    commit(alice.path(), {"button.py": "work\n"})
    raw_git(alice.path(), "cherry-pick", "side")
    assert alice.share().withheld
    assert TOKEN.encode() not in everything_in(store)


def test_the_person_can_override_and_is_asked_again_when_the_file_changes(alice, bob):
    commit(alice.path(), {"fixture.py": TOKEN})
    alice.write({"other.py": github_token(1)})
    alice.share()
    assert [one.path for one in alice.share(include=["ui/fixture.py"]).withheld] == ["other.py"]
    bob.resume(alice.share(include=["ui"]).link)
    assert repo_state(bob.path()) == repo_state(alice.path())
    alice.write({"other.py": github_token(2)})
    assert [one.path for one in alice.share().withheld] == ["other.py"]


def test_a_secret_that_the_remote_already_has_is_not_new(alice, org):
    alice.start(org.add("old", {"a.py": f"{TOKEN}\n", "b.py": f"{github_token(1)}\n"}))
    alice.write({"a.py": f"{TOKEN}\nmore\n", "b.py": None, "moved.py": f"{github_token(1)}\nmore\n"}, "old")
    assert alice.share().withheld == []
    commit(alice.path("old"), {"pushed.py": github_token(2)})
    git(alice.path("old"), "push", "--quiet", "origin", "HEAD")
    assert alice.share().withheld == []


def test_a_very_large_file_is_withheld(alice, monkeypatch):
    monkeypatch.setattr(withhold, "LARGEST_SHARED_FILE", 1000)
    alice.write({"dump.sql": "x" * 1001})
    assert [one.path for one in alice.share().withheld] == ["dump.sql"]


def test_if_the_scanner_fails_nothing_is_published(alice, store, monkeypatch):
    def broken():
        raise RuntimeError("no rules")

    monkeypatch.setattr("polyharness.redaction.scanner._scanner", broken)
    with pytest.raises(ScannerError):
        alice.share()
    assert not Path(store).exists()


def test_a_file_with_a_secret_is_attached_only_on_request(alice, tmp_path):
    (tmp_path / "log.txt").write_text(TOKEN)
    with pytest.raises(PolyError, match="line 1 looks like a secret"):
        alice.do(attach_file, alice.local, tmp_path / "log.txt")
    assert alice.do(attach_file, alice.local, tmp_path / "log.txt", allow_secrets=True).size == len(TOKEN)
