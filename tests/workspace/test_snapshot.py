import json
import os
import random
import shutil

import pytest

from polyharness.base.errors import PolyError
from polyharness.workspace.operation import operation_in_progress
from polyharness.workspace.snapshot.capture import capture
from polyharness.workspace.snapshot.model import File, Snapshot
from polyharness.workspace.snapshot.objects import SnapshotObjects
from polyharness.workspace.snapshot.restore import differences, restore
from tests.support.new_git import use_new_git
from tests.support.org import commit, git, write
from tests.support.repo_state import raw_git, repo_state

pytestmark = pytest.mark.slow

FILES = {
    ".gitattributes": "*.txt text=auto\n",
    ".gitignore": "ignored*\n",
    "a.txt": "one\ntwo\nthree\n",
    "b.py": "print('b')\n",
    "dir/c.txt": "c\n",
    "dir/deep/d": "d\n",
}
NAMES = [*list(FILES)[2:], "dir", "b.py/inner", "new", "-rf", 'quo"te\\', "line\nbreak", "é ü", ":(top)*", "\udcff"]


@pytest.fixture(autouse=True)
def as_in_a_large_repo(monkeypatch):
    """A first capture still looks at each file, as every capture of a small repo does."""
    monkeypatch.setattr("polyharness.workspace.snapshot.capture._FEW_FILES", 0)


class Journey:
    """A checkout, and the way of its snapshot through a thin pack into a fresh clone."""

    def __init__(self, org, folder):
        self.url, self.folder, self.arrivals = org.add("lib", FILES), folder, 0
        self.source = self.clone("source", "main")
        self.base = git(self.source, "rev-parse", "HEAD")

    def clone(self, name, start):
        git(self.folder, "clone", "--quiet", self.url, name)
        git(self.folder / name, "checkout", "--quiet", "--no-track", "-B", "work", start)
        return self.folder / name

    def objects(self, checkout):
        return SnapshotObjects(checkout.with_suffix(".vault"), checkout, "main")

    def carry(self, *, onto=None, tamper=lambda snapshot: snapshot):
        snapshot = tamper(Snapshot.decode(capture(self.objects(self.source), self.base).encode()))
        self.arrivals += 1
        target = onto or self.clone(f"target{self.arrivals}", snapshot.anchor)
        over = capture(self.objects(target), self.base) if onto else None
        with self.objects(self.source).thin_pack(snapshot, None) as pack:
            if pack:
                self.objects(target).receive([pack.read()])
        restore(self.objects(target), snapshot, over=over)
        self.differences = differences(self.objects(target), snapshot)
        return target

    def carry_exactly(self, **options):
        target = self.carry(**options)
        assert repo_state(target) == repo_state(self.source)
        assert self.differences == {}
        return target

    def diverge(self):
        """Two commits on `work`, and a branch `side` that conflicts with the first."""
        git(self.source, "checkout", "--quiet", "-b", "side")
        commit(self.source, {"a.txt": "side\n"})
        commit(self.source, {"side": "more\n"})
        git(self.source, "checkout", "--quiet", "work")
        commit(self.source, {"a.txt": "work\n"})
        commit(self.source, {"later": "later\n"})


@pytest.fixture
def journey(org, tmp_path):
    return Journey(org, tmp_path)


def clear_way(folder, name):
    path = folder / name
    for parent in list(path.relative_to(folder).parents)[-2::-1]:
        if (folder / parent).is_symlink() or (folder / parent).is_file():
            (folder / parent).unlink()
    if path.is_symlink() or path.is_file():
        path.unlink()
    elif path.is_dir():
        shutil.rmtree(path)
    return path


def scramble(folder, dice, steps):
    for _ in range(steps):
        name = dice.choice(NAMES)
        content = dice.choice([b"", b"a\r\nb\r\n", b"\0\xff" + dice.randbytes(20), b"one\n%d\n" % dice.randrange(99)])
        match dice.choice(["write"] * 4 + ["delete", "link", "chmod", "git", "git", "git", "commit", "head"]):
            case "write":
                clear_way(folder, name)
                write(folder, {name: content})
            case "delete":
                clear_way(folder, name)
            case "link":
                clear_way(folder, name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).symlink_to(dice.choice(["a.txt", "dir", "nowhere", "../lib"]))
            case "chmod" if (folder / name).is_file() and (folder / name).resolve() == folder / name:
                (folder / name).chmod(dice.choice([0o600, 0o755, 0o700, 0o444]))
            case "git":
                flags = ["update-index --assume-unchanged", "update-index --skip-worktree"]
                command = dice.choice(["add", "add", "add", "add -N", "rm --cached -rf", *flags])
                raw_git(folder, *command.split(), "--", name)
            case "commit":
                raw_git(folder, "commit", *dice.choice([[], ["--all"]]), "-m", "Step")
            case "head":
                raw_git(folder, "checkout", *dice.choice([["--detach"], ["-b", "other"], ["--orphan", "fresh"]]))


@pytest.mark.parametrize("seed", range(int(os.environ.get("POLY_TEST_SEEDS", "16"))))
def test_a_random_state_arrives_exactly_in_a_fresh_clone_and_over_earlier_work(journey, seed):
    dice = random.Random(seed)
    scramble(journey.source, dice, 25)
    target = journey.carry_exactly()
    scramble(journey.source, dice, 12)
    journey.carry_exactly(onto=target)


def test_taking_a_snapshot_changes_nothing_in_the_checkout(journey):
    write(journey.source, {"a.txt": "stashed\n"})
    git(journey.source, "stash")
    write(journey.source, {"a.txt": "staged\n", "new": "new\n"})
    git(journey.source, "add", "a.txt")
    write(journey.source, {"a.txt": "unstaged\n"})

    def everything():
        files = (path for path in journey.source.rglob("*") if path.is_file())
        return {p: (p.read_bytes(), "objects" in p.parts or p.stat().st_mtime_ns) for p in files}

    before = everything()
    objects = journey.objects(journey.source)
    objects.keep(capture(objects, journey.base), None)
    assert everything() == before


@pytest.mark.parametrize(
    "start", ["merge side", "rebase side", "rebase --apply side", "cherry-pick side~1 side", "revert side~1 HEAD"]
)
def test_an_operation_in_progress_can_be_finished_on_the_other_side(journey, start):
    journey.diverge()
    raw_git(journey.source, *start.split())
    target = journey.carry_exactly()
    for checkout in (journey.source, target):
        assert b"UU a.txt" in raw_git(checkout, "status", "--short")
        write(checkout, {"a.txt": "resolved\n"})
        git(checkout, "add", "a.txt")
        raw_git(checkout, start.split()[0], "--continue")
    assert not any(repo_state(target)["operation"])
    assert git(target, "branch", "--show-current") == "work"
    assert git(target, "log", "--topo-order", "--format=%T %s") == git(
        journey.source, "log", "--topo-order", "--format=%T %s"
    )


@pytest.mark.contract
@pytest.mark.parametrize(
    ("start", "formats"),
    [
        ("cherry-pick side~1", ("reftable", "files")),
        ("revert HEAD~2", ("files", "reftable")),
        ("rebase side", ("reftable", "reftable")),
    ],
)
def test_an_operation_moves_between_ref_formats(machine, org, tmp_path, monkeypatch, start, formats):
    use_new_git(machine)
    monkeypatch.setenv("GIT_DEFAULT_REF_FORMAT", formats[0])
    journey = Journey(org, tmp_path)
    journey.diverge()
    commit(journey.source, {"a.txt": "again\n"})
    operation = start.split()[0]
    raw_git(journey.source, *start.split())
    monkeypatch.setenv("GIT_DEFAULT_REF_FORMAT", formats[1])
    target = journey.carry_exactly()
    assert operation_in_progress(target) == operation_in_progress(journey.source) == operation

    git(journey.source, operation, "--abort")
    journey.carry_exactly(onto=target)
    assert operation_in_progress(target) is None


def test_a_rebase_arrives_without_its_commands_and_options(journey, tmp_path):
    journey.diverge()
    raw_git(journey.source, "rebase", "--strategy", "ort", "--exec", f"touch {tmp_path}/ran", "side")
    target = journey.carry()
    assert {".git/rebase-merge/git-rebase-todo", ".git/rebase-merge/strategy"} <= journey.differences.keys()
    write(target, {"a.txt": "resolved\n"})
    git(target, "add", "a.txt")
    raw_git(target, "rebase", "--continue")
    assert git(target, "branch", "--show-current") == "work"
    assert not (tmp_path / "ran").exists()


def test_submodule_pins_arrive_and_what_cannot_is_named(journey):
    pin = "1" * 40
    git(journey.source, "update-index", "--add", "--cacheinfo", f"160000,{pin},vendor/committed")
    git(journey.source, "commit", "--quiet", "-m", "Pin")
    git(journey.source, "update-index", "--add", "--cacheinfo", f"160000,{pin},vendor/staged")
    for name in ("committed", "staged"):
        (journey.source / "vendor" / name).mkdir(parents=True)
    journey.carry_exactly()

    for name in ("nested", "vendor/staged"):
        git(journey.source, "init", "--quiet", name)
        moved = commit(journey.source / name, {"x": name})
    journey.carry()
    assert "of its own" in journey.differences["nested/"]
    assert f"the submodule was at {moved}" in journey.differences["vendor/staged"]


def test_restoring_over_earlier_work_leaves_ignored_files_alone(journey):
    target = journey.carry_exactly()
    write(target, {"ignored-cache": "mine", "ignored-settings": "mine"})
    write(journey.source, {"ignored-settings": "theirs"})
    git(journey.source, "add", "--force", "ignored-settings")
    journey.carry(onto=target)
    assert (target / "ignored-cache").read_text() == (target / "ignored-settings").read_text() == "mine"
    assert list(journey.differences) == ["ignored-settings"]


def test_restoring_never_moves_another_branch_that_has_commits_of_its_own(journey):
    target = journey.carry_exactly()
    git(target, "checkout", "--quiet", "-b", "idea")
    own = commit(target, {"idea": "mine"})
    git(target, "checkout", "--quiet", "work")
    git(journey.source, "checkout", "--quiet", "-b", "idea")
    with pytest.raises(PolyError, match="branch idea has commits"):
        journey.carry(onto=target)
    assert git(target, "rev-parse", "idea") == own


@pytest.mark.parametrize(
    "change",
    [
        *({"files": {path: None}} for path in ("../x", "/etc/x", ".git/hooks/post-checkout", "a/.GIT/config", "a//b")),
        *({"files": {path: None}} for path in (".g\u200cit/config", "git~1/config", ".git ./config", "a\0b")),
        {"index": {".git/config": []}},
        {"operation": {"../x": "0" * 40}},
        {"files": {"x": {"mode": "104755", "blob": "0" * 40}}},
        {"branch": "--upload-pack=x"},
        {"head": "--all"},
        {"commits": ["--output=x"]},
    ],
    ids=ascii,
)
def test_an_unsafe_manifest_is_refused(change):
    fields = {"base": "a" * 40, "anchor": "a" * 40, "head": "a" * 40, "branch": "work", "commits": []}
    Snapshot.decode(json.dumps(fields).encode())
    with pytest.raises(PolyError, match="damaged or unsafe"):
        Snapshot.decode(json.dumps(fields | change).encode())


def test_nothing_is_written_or_deleted_through_a_link_or_into_gits_folder(journey, tmp_path):
    write(tmp_path, {"outside/kept": "kept"})
    (journey.source / "out").symlink_to(tmp_path / "outside")
    (journey.source / "in").symlink_to(".git")
    write(journey.source, {"payload": "#!/bin/sh\n"})
    target = journey.carry()

    def tamper(snapshot):
        payload = File(mode="100755", blob=snapshot.files["payload"].blob)
        planted = {"out/new": payload, "in/hooks/post-checkout": payload, "out/kept": None, "in/HEAD": None}
        operation = {"hooks/pre-commit": payload.blob, "config": payload.blob}
        return snapshot.model_copy(update={"files": snapshot.files | planted, "operation": operation})

    for result in (journey.carry(tamper=tamper), journey.carry(tamper=tamper, onto=target)):
        assert [path.name for path in (tmp_path / "outside").iterdir()] == ["kept"]
        assert all(hook.suffix == ".sample" for hook in (result / ".git/hooks").iterdir())
        assert git(result, "config", "remote.origin.url") == journey.url
        assert {"out/new", "in/hooks/post-checkout", ".git/config"} <= journey.differences.keys()


def test_a_commit_whose_tree_holds_a_git_folder_is_refused(journey):
    blob = raw_git(journey.source, "hash-object", "-w", "--stdin", stdin=b"x").strip()
    inner = raw_git(journey.source, "mktree", stdin=b"100644 blob %b\tconfig\n" % blob).strip()
    tree = raw_git(journey.source, "mktree", stdin=b"040000 tree %b\t.git\n" % inner).strip().decode()
    hostile = git(journey.source, "commit-tree", "-p", "HEAD", "-m", "Hostile", tree)
    with pytest.raises(PolyError, match="unsafe"):
        journey.carry(tamper=lambda snapshot: snapshot.model_copy(update={"head": hostile, "commits": [hostile]}))
