"""Putting a checkout into a snapshot's state, and checking that it got there.

The snapshot's files are written by this code, never checked out by git, so no hook or filter sees them on the way.
"""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.git import NO_HOOKS, Git
from polyharness.workspace.keeping.keep import Keep
from polyharness.workspace.keeping.overwriting import in_the_way
from polyharness.workspace.limits import over_the_limit
from polyharness.workspace.objects import GITLINK, nul_separated, read_objects
from polyharness.workspace.operation import branch_being_rebased, clear_operation, write_operation
from polyharness.workspace.snapshot.capture import capture, carrying
from polyharness.workspace.snapshot.model import SYMLINK, File, Flag, Snapshot
from polyharness.workspace.snapshot.objects import SnapshotObjects
from polyharness.workspace.snapshot.sparse import PATTERNS, write_sparse
from polyharness.workspace.submodules import add_commits, clone_submodules, is_checked_out, move_submodule


def restore(
    objects: SnapshotObjects, snapshot: Snapshot, *, over: Snapshot | None = None, by: str = "resume"
) -> dict[str, str]:
    """The checkout is a fresh one of the snapshot's anchor, or else `over` is a kept snapshot of how it is now.

    Returns the files that were in the way and that `over` lacks, each with where it is now.
    """
    checkout, git = objects.repo, Git(objects.repo).with_env(GIT_LITERAL_PATHSPECS="1")
    objects.copy_to_repo(snapshot)
    operation = dict(zip(snapshot.operation, read_objects(git, snapshot.operation.values()), strict=True))
    ignored: set[str] = set()
    set_aside = {}
    if over:
        _check_branches(git, snapshot, operation, over)
        set_aside = _return_to(git, checkout, snapshot.anchor, over, by)
        ignored = _ignored_among(git, checkout, snapshot.files)
    if snapshot.submodules and git.is_ancestor(snapshot.anchor, objects.upstream):
        # Only now, while .gitmodules is the default branch's, are the URLs not the snapshot's to choose.
        with suppress(PolyError):
            clone_submodules(checkout, snapshot.submodules, hooks=False)
    _set_head(git, snapshot, by)
    _set_branches(git, snapshot, objects.default_branch, is_fresh=over is None)
    _set_index(git, snapshot)
    write_files(git, checkout, {path: file for path, file in snapshot.files.items() if path not in ignored})
    _set_submodules(git, checkout, snapshot)
    write_operation(checkout, operation)
    write_sparse(checkout, snapshot.sparse)
    git.attempt(*NO_HOOKS, "update-index", "-q", "--unmerged", "--refresh")
    return set_aside


def _check_branches(git: Git, snapshot: Snapshot, operation: Mapping[str, bytes], over: Snapshot) -> None:
    """The current branch's commits are in `over`. Those of any other branch are kept nowhere else."""
    moves = [(f"refs/heads/{snapshot.branch}", snapshot.head)] if snapshot.branch else []
    for ref, target in filter(None, (*moves, branch_being_rebased(operation))):
        kept = [*over.commits, target or snapshot.anchor, "--remotes"]
        if (tip := git.commit_of(ref)) and git.run("rev-list", "--max-count=1", tip, "--not", *kept, "--"):
            raise PolyError(
                f"Its branch {ref.removeprefix('refs/heads/')} has commits here that the snapshot would replace.",
                hint="Rename that branch, and try again.",
            )


def _return_to(git: Git, checkout: Path, anchor: str, over: Snapshot, by: str) -> dict[str, str]:
    """Ignored files, such as installed dependencies, stay, unless the anchor has a file in their place."""
    unsaved = {*over.oversized, *over.left_out}
    tracked = {path for path, (mode, *_) in git.entries("ls-files", "-z", "--stage") if mode != GITLINK}
    writing = tracked | {path for path, (mode, *_) in git.entries("ls-tree", "-r", "-z", anchor) if mode != GITLINK}
    obstacles = in_the_way(checkout, writing, {*tracked, *over.files} - unsaved)
    place = Keep.within(checkout).take(checkout, obstacles, by=by).files if obstacles else checkout
    write_sparse(checkout, None)
    _set_flags(git, over.flags, prefix="--no-")
    _delete(checkout, over.files.keys() - unsaved)
    clear_operation(checkout)
    git.run(*NO_HOOKS, "read-tree", "--reset", "-u", anchor)
    return {path: f"your own file was in the way, and is now {place / path}" for path in obstacles}


def _ignored_among(git: Git, checkout: Path, paths: Iterable[str]) -> set[str]:
    """No snapshot holds these, so they are never overwritten."""
    untracked = set(paths) - set(git.fields("ls-files", "-z"))
    return {path for path in untracked if path in in_the_way(checkout, [path], ())}


def _set_head(git: Git, snapshot: Snapshot, by: str) -> None:
    update = (*NO_HOOKS, "update-ref", "-m", f"poly {by}", "--no-deref")
    if snapshot.branch is None:
        git.run(*update, "HEAD", snapshot.head or snapshot.anchor)
        return
    ref = f"refs/heads/{snapshot.branch}"
    git.run(*update, *((ref, snapshot.head) if snapshot.head else ("-d", ref)))
    git.run(*NO_HOOKS, "symbolic-ref", "HEAD", ref)


def _set_branches(git: Git, snapshot: Snapshot, default_branch: str, *, is_fresh: bool) -> None:
    """A branch that was here before only ever moves forward. What cannot be set shows up among the differences."""
    here = {ref.removeprefix("refs/heads/"): tip for ref, tip in git.refs("refs/heads").items()}
    for name in here.keys() - {snapshot.branch, default_branch, *snapshot.branches} if is_fresh else ():
        git.run(*NO_HOOKS, "update-ref", "-d", f"refs/heads/{name}")
    for name, tip in snapshot.branches.items():
        old = here.get(name)
        if name != snapshot.branch and old != tip and (is_fresh or old is None or git.is_ancestor(old, tip)):
            git.attempt(*NO_HOOKS, "update-ref", "--no-deref", "-m", "poly resume", f"refs/heads/{name}", tip)


def _set_index(git: Git, snapshot: Snapshot) -> None:
    git.run(*NO_HOOKS, "read-tree", *(("--reset", snapshot.head) if snapshot.head else ("--empty",)))
    rows = [f"0 {'0' * len(snapshot.anchor)} 0\t{path}" for path in snapshot.index]
    intents = {
        path: stages for path, stages in snapshot.index.items() if "intent-to-add" in snapshot.flags.get(path, ())
    }
    for path, stages in snapshot.index.items():
        rows += [f"{one.mode} {one.id} {one.stage}\t{path}" for one in stages if path not in intents]
    if rows:
        git.run(*NO_HOOKS, "update-index", "-z", "--index-info", stdin=nul_separated(rows))
    if modes := {path: stages[0].mode for path, stages in intents.items() if stages}:
        _add_intents(git, modes)
    _set_flags(git, snapshot.flags, prefix="--")


def _add_intents(git: Git, modes: Mapping[str, str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:  # git wants to see a file, and the real one may be gone.
        for path, mode in modes.items():
            if _make_folders(Path(scratch), path):
                stand_in = Path(scratch, path)
                stand_in.symlink_to("nowhere") if mode == SYMLINK else stand_in.touch(int(mode[3:], 8))
        add = (
            "--work-tree",
            scratch,
            "add",
            "-N",
            "--force",
            "--sparse",
            "--pathspec-from-file=-",
            "--pathspec-file-nul",
        )
        git.run(*NO_HOOKS, *add, stdin=nul_separated(modes))


def _set_flags(git: Git, flags: Mapping[str, list[Flag]], *, prefix: str) -> None:
    for flag in ("assume-unchanged", "skip-worktree"):
        if paths := [path for path in flags if flag in flags[path]]:
            git.run(*NO_HOOKS, "update-index", prefix + flag, "-z", "--stdin", stdin=nul_separated(paths))


def write_files(git: Git, checkout: Path, files: Mapping[str, File | None]) -> None:
    _delete(checkout, files)
    present = {path: file for path, file in files.items() if file}
    for (path, file), content in zip(
        present.items(), read_objects(git, (f.blob for f in present.values())), strict=True
    ):
        # A path that cannot be made here, as when names differ only in case, shows up among the differences.
        if not _make_folders(checkout, path) or os.path.lexists(checkout / path):
            continue
        if file.mode != SYMLINK:
            with (checkout / path).open("xb") as target:
                target.write(content)
                os.fchmod(target.fileno(), int(file.mode[3:], 8))
        elif content and b"\0" not in content:
            (checkout / path).symlink_to(os.fsdecode(content))


def _delete(checkout: Path, paths: Iterable[str]) -> None:
    """The files at `paths`, and the folders that this leaves empty."""
    for path in sorted(paths, reverse=True):
        folders = [checkout / folder for folder in Path(path).parents[:-1]]
        if any(folder.is_symlink() for folder in folders):
            continue
        with suppress(OSError):
            target = checkout / path
            target.rmdir() if target.is_dir() and not target.is_symlink() else target.unlink()
            for folder in folders:
                folder.rmdir()


def _make_folders(root: Path, path: str) -> bool:
    """Those above `path`. False if one is a link or a file: nothing is ever written through a link."""
    for folder in (root / parent for parent in reversed(Path(path).parents[:-1])):
        if folder.is_symlink() or (folder.exists() and not folder.is_dir()):
            return False
        folder.mkdir(exist_ok=True)
    return True


def _set_submodules(git: Git, checkout: Path, snapshot: Snapshot) -> None:
    for path, moved_to in snapshot.submodules.items():
        if not _make_folders(checkout, f"{path}/.git") or not is_checked_out(checkout, path):
            continue
        if blob := snapshot.submodule_packs.get(path):
            add_commits(checkout / path, git.read("cat-file", "blob", blob))
        if commit := moved_to or git.attempt("rev-parse", "--verify", "--quiet", f":0:{path}"):
            move_submodule(checkout / path, commit)


def differences(objects: SnapshotObjects, wanted: Snapshot) -> dict[str, str]:
    """Where the checkout does not match the hashes in `wanted`, and what `wanted` left out: a reason for each path."""
    found = capture(objects, wanted.base, also=wanted.files)
    unread = {path: one for path, one in wanted.oversized.items() if not one.is_carried}
    found = carrying(
        objects, found, [path for path in found.oversized if wanted.files.get(path) and path not in unread]
    )
    result = {path: f"left out: {reason}" for path, reason in wanted.left_out.items()}
    if (found.head, found.branch) != (wanted.head, wanted.branch):
        result["HEAD"] = "it is at a different commit or branch"
    if found.sparse != wanted.sparse:
        result[f".git/{PATTERNS}"] = "the sparse checkout's settings differ"
    comparisons: list[tuple[Mapping[str, object], Mapping[str, object], str]] = [
        (wanted.index, found.index, "what is staged differs"),
        (wanted.flags, found.flags, "its flags in the index differ"),
        (wanted.files, {path: found.files.get(path) for path in wanted.files}, "it could not be written as it was"),
    ]
    for expected, actual, reason in comparisons:
        result |= {path: reason for path in {*expected, *actual} if expected.get(path) != actual.get(path)}
    result |= {path: f"left out: {over_the_limit(one.size)}" for path, one in unread.items()}
    for name, blob in wanted.operation.items():
        if found.operation.get(name) != blob:
            result[f".git/{name}"] = "parts that could run a command or move a ref were left out"
    result |= {**dict(_branches(objects, wanted, found)), **dict(_submodules(objects, wanted, found))}
    return dict(sorted(result.items()))


def _branches(objects: SnapshotObjects, wanted: Snapshot, found: Snapshot) -> Iterator[tuple[str, str]]:
    for name in {*wanted.branches, *found.branches} - {wanted.branch}:
        ref, tip = f"refs/heads/{name}", wanted.branches.get(name)
        if tip is None:
            yield f".git/{ref}", "the branch exists only on this machine"
        elif tip != (found.branches.get(name) or Git(objects.repo).commit_of(ref)):
            yield f".git/{ref}", f"the branch was at {tip}"


def _submodules(objects: SnapshotObjects, wanted: Snapshot, found: Snapshot) -> Iterator[tuple[str, str]]:
    for path, commit in wanted.submodules.items():
        if found.submodules.get(path) != commit:
            yield path, f"the submodule was at {commit or 'its pin'}; fetch that commit and check it out there"
        elif path in wanted.submodule_packs and not is_checked_out(objects.repo, path):
            yield path, "the submodule is not checked out here, so its unpushed commits were not added"
