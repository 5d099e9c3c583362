from pathlib import Path

import pytest

from polyharness.base.errors import PolyError
from polyharness.git import Git
from polyharness.handoff.attachments import attach_file
from polyharness.lifecycle.close import close_session
from polyharness.lifecycle.membership import add_repo
from polyharness.redaction import ScannerError
from polyharness.session.events.handoff import SnapshotShared
from polyharness.session.events.memory import FileReviewed, FootprintRecorded
from polyharness.session.events.trace import Edit, ToolCalled
from polyharness.session.events.verification import Verified
from polyharness.session.lookup import local_session
from polyharness.workspace.changes import working_tree
from polyharness.workspace.hunks import hunks_between
from polyharness.workspace.snapshot import withhold
from tests.handoff.people import everything_in
from tests.support.fake_secrets import github_token
from tests.support.org import commit, git
from tests.support.repo_state import raw_git, repo_state

pytestmark = pytest.mark.slow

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
    with pytest.raises(PolyError, match="its name looks like a secret"):
        alice.do(attach_file, alice.local, alice.path() / "README.md", name=TOKEN)
    assert alice.do(attach_file, alice.local, tmp_path / "log.txt", allow_secrets=True).size == len(TOKEN)


def test_a_secret_in_the_name_of_a_file_or_branch_stays_here(alice, bob, store):
    alice.write({f"log-{TOKEN}.txt": "x\n", "fine.py": "1\n"})
    git(alice.path(), "checkout", "--quiet", "-b", f"try-{TOKEN}")

    shared = alice.share()

    assert [one.path for one in shared.withheld] == [".git/HEAD", "log-[redacted].txt"]
    assert TOKEN.encode() not in everything_in(store)
    bob.resume(shared.link)
    assert git(bob.path(), "status", "--short") == "?? fine.py"
    bob.write({"fine.py": "2\n"})
    bob.share()
    alice.resume()
    assert (alice.read("fine.py"), alice.read(f"log-{TOKEN}.txt")) == ("2\n", "x\n")
    assert alice.share(include=["ui/log-*"]).withheld == []


@pytest.mark.parametrize("place", ["name", "author"])
def test_a_secret_that_only_an_unpushed_commit_spells_stays_here(alice, store, place):
    if place == "name":
        git(alice.path(), "mv", "button.py", TOKEN)
        git(alice.path(), "commit", "--quiet", "-m", "Move")
        git(alice.path(), "mv", TOKEN, "button.py")
    git(alice.path(), "commit", "--allow-empty", "-m", "Done", f"--author={TOKEN if place == 'author' else 'a'} <a@b>")
    assert "unpushed commits are withheld" in alice.share().withheld[0].reason
    assert TOKEN.encode() not in everything_in(store)


def test_a_value_that_is_known_for_a_secret_only_later_is_not_published(alice, bob, store):
    alice.note("Use plumtreehouse for the database")
    alice.write({".gitignore": ".env\n", ".env": "DB_PASSWORD=plumtreehouse\n"})
    alice.local = local_session(alice.home, alice.local.id)
    bob.resume(alice.share().link)
    assert bob.notes() == ["Use [redacted] for the database"]
    assert b"plumtreehouse" not in everything_in(store)
    assert alice.sync().succeeded
    assert alice.local.log.writers() == [alice.local.writer]


def test_nothing_that_is_derived_from_a_withheld_file_is_published(alice, bob, store):
    host = "billing_host: ledger-seven.corp.example"
    content, turn = f"{host}\nDB_PASSWORD=Summer2024!x\n", "ab" * 4
    alice.write({"conf/local.yml": content, "retry.py": "retries = exponential_backoff(5)\n"})
    tree, blob = working_tree(alice.path()), git(alice.path(), "hash-object", "conf/local.yml")
    hashes = {hunk.path: [hunk.fingerprint, *hunk.samples] for hunk in hunks_between(Git(alice.path()), "HEAD", tree)}
    path = str(alice.path() / "conf/local.yml")
    alice.local.record(
        ToolCalled(turn=turn, call="1", title="Write", paths=[path], edits=[Edit(path=path, new="an: earlier draft")]),
        ToolCalled(turn=turn, call="2", title="Run", tool="execute", input="git diff", output=f"+{host}\n+retries"),
        ToolCalled(turn=turn, call="3", title="Run", tool="execute", input="cat .env", output="REGION=far-north"),
        Verified(repo="ui", verdict="pass", reason="", trees={"ui": tree}),
        FileReviewed(repo="ui", path="conf/local.yml", blob=blob),
        FootprintRecorded(repo="ui", fingerprints=hashes["conf/local.yml"][:1]),  # As the last release would.
    )
    alice.note(f"I wrote `{host}`, and Summer2024!x gets you in")

    bob.resume(alice.share().link)

    [version] = alice.local.state().every(SnapshotShared)
    derived = [host, "Summer2024!x", "earlier draft", "far-north", tree, blob, version.source]
    published = everything_in(store)
    assert [one for one in (*derived, *hashes["conf/local.yml"]) if one.encode() in published] == []
    assert bob.notes() == ["I wrote `[redacted]`, and [redacted] gets you in"]
    assert b"+retries" in published
    assert [one for event in bob.local.state().every(FootprintRecorded) for one in event.fingerprints] == hashes[
        "retry.py"
    ]


def test_withheld_commits_are_not_named_even_after_the_session_is_closed(alice, store):
    sha = commit(alice.path(), {"oops.py": f"key = '{TOKEN}'\n"})
    alice.share()
    alice.do(close_session, alice.local, force=True)
    alice.note("Closed")
    assert alice.sync().succeeded
    assert sha.encode() not in everything_in(store)
    assert [event.commits for event in alice.local.state().every(FootprintRecorded)] == [[sha]]


def test_what_is_included_in_a_file_does_not_reach_a_store_unasked(alice, bob, org, store, tmp_path):
    alice.write({"key.py": TOKEN})
    with pytest.raises(PolyError, match="would also reach"):
        alice.share(file=tmp_path / "alice.poly", include=["ui"])

    bob.start(org.add("api"))
    bob.write({"key.py": TOKEN}, "api")
    assert bob.share(file=tmp_path / "bob.poly", include=["api"]).withheld == []
    bob.machine.configure(store=store)
    bob.sync()
    assert not Path(store).exists()


def test_a_file_never_brings_along_an_earlier_session(alice, org, tmp_path):
    for _ in range(2):
        alice.share(file=tmp_path / "work.poly")
    alice.start(org.add("api"), name="next")
    with pytest.raises(PolyError, match="contains another session"):
        alice.share(file=tmp_path / "work.poly")


def test_what_no_snapshot_carries_is_named_to_both_people(alice, bob, org):
    alice.do(add_repo, alice.local, org.add("docs", {"a.md": "1\n"}), read_only=True)
    alice.write({"a.md": "2\n"}, "docs")
    alice.write({"button.py": "stashed\n"})
    git(alice.path(), "stash")
    (alice.path() / "empty/inner").mkdir(parents=True)
    (alice.local.workspace / "PLAN.md").touch()
    alice.write({".gitignore": ".pdm-build/\n", ".pdm-build/METADATA": "an install wrote this\n"})
    expected = {(".", "PLAN.md"), ("docs", "a.md"), ("ui", "empty/"), ("ui", ".git/refs/stash")}

    shared, events = alice.share(), len(alice.local.state().events)

    assert {(one.repo, one.path) for one in shared.left_out} == expected
    assert {(one.repo, one.path) for one in bob.resume(shared.link).differences} == expected
    alice.share()
    assert len(alice.local.state().events) == events
