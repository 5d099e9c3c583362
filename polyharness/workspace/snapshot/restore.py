"""Putting a checkout into a snapshot's state, and checking the result.

The snapshot's files are written by this code, never checked out by git, so no hook or filter sees them on the way.
"""

import os
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from polyharness.errors import PolyError
from polyharness.git import Git
from polyharness.workspace.objects import read_objects
from polyharness.workspace.snapshot.capture import capture
from polyharness.workspace.snapshot.model import SYMLINK, File, Flag, Snapshot
from polyharness.workspace.snapshot.operation import branch_being_rebased, clear_operation, write_operation
from polyharness.workspace.snapshot.vault import Vault

_NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}", "-c", "submodule.recurse=false")


def restore(vault: Vault, snapshot: Snapshot, *, over: Snapshot | None = None) -> None:
    """The checkout is a fresh one of the snapshot's anchor, or else `over` is a kept snapshot of how it is now."""
    checkout, git = vault.repo, Git(vault.repo).with_env(GIT_LITERAL_PATHSPECS="1")
    vault.copy_to_repo(snapshot)
    operation = dict(zip(snapshot.operation, read_objects(git, snapshot.operation.values()), strict=True))
    ignored: set[str] = set()
    if over:
        _check_branches(git, snapshot, operation, over)
        _return_to(git, checkout, snapshot.anchor, over)
        ignored = _ignored_among(git, snapshot.files)
    _set_head(git, snapshot)
    _set_index(git, snapshot)
    _write_files(git, checkout, {path: file for path, file in snapshot.files.items() if path not in ignored})
    for path, commit in snapshot.submodules.items():
        _move_submodule(git, checkout, path, commit)
    write_operation(checkout, operation)
    git.attempt(*_NO_HOOKS, "update-index", "-q", "--unmerged", "--refresh")


def differences(vault: Vault, wanted: Snapshot) -> dict[str, str]:
    """Where the checkout does not match the hashes in `wanted`, and what `wanted` left out: a reason for each path."""
    found = capture(vault, wanted.base, also=wanted.files)
    result = {path: f"left out: {reason}" for path, reason in wanted.left_out.items()}
    if (found.head, found.branch) != (wanted.head, wanted.branch):
        result["HEAD"] = "it is not where it was"
    comparisons: list[tuple[Mapping[str, object], Mapping[str, object], str]] = [
        (wanted.index, found.index, "what is staged differs"),
        (wanted.flags, found.flags, "its flags in the index differ"),
        (wanted.files, {path: found.files.get(path) for path in wanted.files}, "it could not be written as it was"),
    ]
    for expected, actual, reason in comparisons:
        result |= {path: reason for path in {*expected, *actual} if expected.get(path) != actual.get(path)}
    for name, blob in wanted.operation.items():
        if found.operation.get(name) != blob:
            result[f".git/{name}"] = "what could run a command or move a ref was left out"
    for path, commit in wanted.submodules.items():
        if found.submodules.get(path) != commit:
            result[path] = f"the submodule was at {commit or 'its pin'}; fetch that commit and check it out there"
    return dict(sorted(result.items()))


def _check_branches(git: Git, snapshot: Snapshot, operation: Mapping[str, bytes], over: Snapshot) -> None:
    """The current branch's commits are in `over`. Those of any other branch are kept nowhere else."""
    moves = [(f"refs/heads/{snapshot.branch}", snapshot.head)] if snapshot.branch else []
    for ref, target in filter(None, (*moves, branch_being_rebased(operation))):
        kept = [*over.commits, target or snapshot.anchor, "--remotes"]
        if (tip := git.commit_of(ref)) and git.run("rev-list", "--max-count=1", tip, "--not", *kept, "--"):
            raise PolyError(
                f"Its branch {ref.removeprefix('refs/heads/')} has commits here that the snapshot would replace.",
                hint="Rename that branch, and resume again.",
            )


def _return_to(git: Git, checkout: Path, anchor: str, over: Snapshot) -> None:
    """Ignored files, such as installed dependencies, stay."""
    _set_flags(git, over.flags, prefix="--no-")
    _delete(checkout, over.files)
    clear_operation(checkout)
    git.run(*_NO_HOOKS, "read-tree", "--reset", "-u", anchor)


def _ignored_among(git: Git, paths: Iterable[str]) -> set[str]:
    """No snapshot holds these, so they are never overwritten."""
    tracked = set(git.fields("ls-files", "-z"))
    return {path for path in paths if path not in tracked and git.path and (git.path / path).is_file()}


def _set_head(git: Git, snapshot: Snapshot) -> None:
    update = (*_NO_HOOKS, "update-ref", "-m", "poly resume", "--no-deref")
    if snapshot.branch is None:
        git.run(*update, "HEAD", snapshot.head or snapshot.anchor)
        return
    ref = f"refs/heads/{snapshot.branch}"
    git.run(*update, *((ref, snapshot.head) if snapshot.head else ("-d", ref)))
    git.run(*_NO_HOOKS, "symbolic-ref", "HEAD", ref)


def _set_index(git: Git, snapshot: Snapshot) -> None:
    git.run(*_NO_HOOKS, "read-tree", *(("--reset", snapshot.head) if snapshot.head else ("--empty",)))
    rows = [f"0 {'0' * len(snapshot.anchor)} 0\t{path}" for path in snapshot.index]
    intents = {
        path: stages for path, stages in snapshot.index.items() if "intent-to-add" in snapshot.flags.get(path, ())
    }
    for path, stages in snapshot.index.items():
        rows += [f"{one.mode} {one.id} {one.stage}\t{path}" for one in stages if path not in intents]
    if rows:
        git.run(*_NO_HOOKS, "update-index", "-z", "--index-info", stdin=_nul_separated(rows))
    if modes := {path: stages[0].mode for path, stages in intents.items() if stages}:
        _add_intents(git, modes)
    _set_flags(git, snapshot.flags, prefix="--")


def _add_intents(git: Git, modes: Mapping[str, str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:  # git wants to see a file, and the real one may be gone.
        for path, mode in modes.items():
            if _make_folders(Path(scratch), path):
                stand_in = Path(scratch, path)
                stand_in.symlink_to("nowhere") if mode == SYMLINK else stand_in.touch(int(mode[3:], 8))
        add = ("--work-tree", scratch, "add", "-N", "--force", "--pathspec-from-file=-", "--pathspec-file-nul")
        git.run(*_NO_HOOKS, *add, stdin=_nul_separated(modes))


def _set_flags(git: Git, flags: Mapping[str, list[Flag]], *, prefix: str) -> None:
    for flag in ("assume-unchanged", "skip-worktree"):
        if paths := [path for path in flags if flag in flags[path]]:
            git.run(*_NO_HOOKS, "update-index", prefix + flag, "-z", "--stdin", stdin=_nul_separated(paths))


def _write_files(git: Git, checkout: Path, files: Mapping[str, File | None]) -> None:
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


def _move_submodule(git: Git, checkout: Path, path: str, commit: str | None) -> None:
    """Only one that is here already: a new one's URL would be the snapshot's to choose."""
    if not _make_folders(checkout, f"{path}/.git") or not (checkout / path / ".git").exists():
        return
    if commit := commit or git.attempt("rev-parse", "--verify", "--quiet", f":0:{path}"):
        submodule = Git(checkout / path)
        if not submodule.commit_of(commit):
            submodule.attempt(*_NO_HOOKS, "fetch", "--quiet", "origin", commit)
        submodule.attempt(*_NO_HOOKS, "checkout", "--quiet", "--detach", commit, "--")


def _nul_separated(rows: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(row) + b"\0" for row in rows)
