"""Handoff is exact, or says where it is not. `POLY_TEST_STATES=120` tries more states, and `-s` shows each outcome."""

import os
import random
import subprocess
import time

import pytest

from polyharness.lifecycle.update import update_session
from polyharness.workspace import limits
from tests.handoff.people import everything_in
from tests.support.fake_secrets import github_token
from tests.support.org import commit, git, write
from tests.support.repo_state import whole_state
from tests.workspace.test_snapshot import FILES, scramble

pytestmark = pytest.mark.slow

LOCAL_SUBMODULES = ("-c", "protocol.file.allow=always")
CARRIED = [
    "git sparse-checkout set dir/deep",
    "git sparse-checkout set --no-cone '/*' '!/dir/'",
    "git branch idea $(git commit-tree -p HEAD -m Idea HEAD^{tree})",
    "git branch bookmark HEAD~",
    "git switch -c side && echo side > a.txt && git commit -am Side && git switch -",
    "git switch main && git commit --allow-empty -m Direct && git switch -",
    r"printf 'one\r\ntwo\r\nthree\r\n' > a.txt && git add a.txt",
    "cd part && echo mine > x && git commit -am Inner",
    "cd part && echo pinned > x && git commit -am Inner && cd .. && git commit -m Pin part",
    "git commit --allow-empty -m Mine && echo work > a.txt && git commit -am Work && git revert --no-edit HEAD~3",
]
NAMED = [
    "git config core.fileMode false && chmod +x b.py",
    "git bisect start HEAD HEAD~2",
    "git tag -a v0 -m Tag",
    "echo stashed >> b.py && git stash",
    "git notes add -m Note",
    "echo true > .git/hooks/pre-push",
    "echo mine > ignored-file",
    "mkdir -p fresh/empty && touch fresh/file",
    "git init nested && git -C nested commit --allow-empty -m Nested",
    "echo loose > part/x",
    "git config core.autocrlf true && rm b.py && git checkout b.py",
]


@pytest.fixture
def lib(alice, org):
    org.add("part", {"x": "1\n"})
    org.add("lib", FILES)
    git(org.clones / "lib", *LOCAL_SUBMODULES, "submodule", "add", "--quiet", org.url("part"), "part")
    for number in range(3):
        org.push("lib", {"version": str(number)})
    alice.start(org.url("lib"), name="lib")
    git(alice.path("lib"), *LOCAL_SUBMODULES, "submodule", "update", "--quiet", "--init")
    return alice.path("lib")


def is_named(path, named):
    """A name covers what is under it. Ignored files are only counted, and CRLF from config can reach any file."""
    if path.startswith("ignored"):
        return "(ignored)" in named
    if ".git/config core.autocrlf" in named and not path.startswith((".git/", "HEAD")):
        return True
    return any(f"{path}/".startswith(name.rstrip("/") + "/") for name in named)


@pytest.mark.parametrize("seed", range(int(os.environ.get("POLY_TEST_STATES", "6"))))
def test_nothing_differs_silently(alice, bob, lib, seed):
    dice = random.Random(seed)
    steps = dice.sample(CARRIED, dice.randint(1, 3)) + dice.sample(NAMED, dice.choice([0, 0, 1, 2]))
    for step in dice.sample(steps, len(steps)):
        subprocess.run(step, shell=True, cwd=lib, capture_output=True)
    scramble(lib, dice, 10)

    resumed = bob.resume(alice.share().link)
    if not (bob.path("lib") / "part/.git").exists():  # As set-up would.
        subprocess.run(["git", *LOCAL_SUBMODULES, "submodule", "update", "--init"], cwd=bob.path("lib"))

    theirs, mine = whole_state(lib), whole_state(bob.path("lib"))
    differing = sorted(path for path in {*theirs, *mine} if theirs.get(path) != mine.get(path))
    named = {one.path for one in (*resumed.differences, *resumed.withheld)}
    assert [path for path in differing if not is_named(path, named)] == [], steps
    if set(steps) <= set(CARRIED):
        assert [path for path in differing if theirs.get(path) != "empty"] == [], steps
    print("outcome:", "named" if differing else "exact")


def test_a_branch_or_a_submodule_with_a_secret_stays_behind_alone(alice, bob, lib, store):
    token = github_token()
    for name, content in (("leaky", token), ("fine", "idea"), (token, "idea")):
        git(lib, "switch", "--quiet", "--create", name)
        commit(lib, {"new": content})
        git(lib, "switch", "--quiet", "-")
    commit(lib / "part", {"key": token})
    git(lib, "sparse-checkout", "set", "--no-cone", "/*", f"!/{token}")

    shared = alice.share()
    bob.resume(shared.link)

    withheld = {".git/refs/heads/leaky", ".git/refs/heads/[redacted]", "part", ".git/info/sparse-checkout"}
    assert {one.path for one in shared.withheld} == withheld
    assert git(bob.path("lib"), "show", "fine:new") == "idea"
    assert token.encode() not in everything_in(store)


def test_a_large_file_travels_once_it_is_asked_for_and_until_it_changes(alice, bob):
    with (big := alice.path() / "model.bin").open("wb") as file:
        file.truncate(limits.LARGEST_FILE + 1)
    assert alice.share(include=["ui/model.bin"]).withheld == []
    alice.write({"button.py": "blue\n"})
    assert bob.resume(alice.share().link).differences == []
    assert (bob.path() / "model.bin").stat().st_size == limits.LARGEST_FILE + 1
    os.truncate(big, limits.LARGEST_FILE + 2)
    assert [one.path for one in alice.share().withheld] == ["model.bin"]


def test_an_ignored_file_that_a_coworkers_version_replaces_is_kept(alice, bob, org):
    bob.resume(alice.share().link)
    write(bob.path(), {".git/info/exclude": "local.cfg\n", "local.cfg": "mine"})
    org.push("ui", {"local.cfg": "theirs"})
    git(alice.path(), "pull", "--quiet", "origin", "main")
    alice.share()
    (difference,) = bob.resume().differences
    assert bob.read("local.cfg") == "theirs"
    assert (bob.path() / difference.reason.partition("is now ")[2]).read_text() == "mine"


def test_what_was_purged_from_main_does_not_reach_the_store(alice, org, store):
    clean = git(org.clones / "ui", "rev-parse", "HEAD")
    org.push("ui", {"customers.csv": "Every customer"})
    alice.start(org.url("ui"), name="later")
    git(alice.path(), "branch", "idea")
    commit(alice.path(), {"button.py": "blue\n"})
    git(org.url("ui"), "update-ref", "refs/heads/main", clean)
    git(alice.path(), "fetch", "--quiet")
    assert "run `poly update`" in alice.share().withheld[0].reason
    alice.do(update_session, alice.local)
    assert [one.path for one in alice.share().withheld] == [".git/refs/heads/idea"]
    assert b"Every customer" not in everything_in(store)


def test_a_file_that_a_filter_encrypts_travels_encrypted(alice, store):
    for way in ("clean", "smudge"):
        git(alice.path(), "config", f"filter.crypt.{way}", "tr a-z n-za-m")
    alice.write({".gitattributes": "*.enc filter=crypt\n", "plans.enc": "takeover\n"})
    assert [one.path for one in alice.share().withheld] == ["plans.enc"]
    assert b"takeover" not in everything_in(store)


def test_a_mode_is_seen_when_git_is_asked_what_was_touched(alice, bob, monkeypatch):
    monkeypatch.setattr("polyharness.workspace.snapshot.capture._COARSEST_CLOCK_NS", 0)
    (alice.path() / "README.md").chmod(0o640)
    git(alice.path(), "status")
    time.sleep(1.1)  # git may count in whole seconds.
    alice.share()
    (alice.path() / "button.py").chmod(0o600)
    bob.resume(alice.share().link)
    assert [(bob.path() / name).stat().st_mode & 0o777 for name in ("README.md", "button.py")] == [0o640, 0o600]
