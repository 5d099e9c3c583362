"""A checkout's submodules: finding them, and moving one without harm to what it holds."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from polyharness.git import NO_HOOKS, Git, GitError
from polyharness.workspace.private import note_remote_tags


def submodule_pins(checkout: Path) -> dict[str, str]:
    """As the index has them."""
    return {path: id for path, (mode, id, _) in Git(checkout).entries("ls-files", "-z", "--stage") if mode == "160000"}


def is_checked_out(checkout: Path, path: str) -> bool:
    """Never through a link, which could lead to any repo on this machine."""
    folder = checkout / path
    return os.path.lexists(folder / ".git") and folder.resolve() == checkout.resolve() / path


def clone_submodules(checkout: Path, paths: Collection[str], *, hooks: bool = True) -> None:
    """Those of `paths` that are submodules and are not there yet. One that is there may hold work."""
    if wanted := [
        path for path in submodule_pins(checkout) if path in paths and not (checkout / path / ".git").exists()
    ]:
        update = ("--literal-pathspecs", "submodule", "update", "--init", "--recursive")
        Git(checkout).run(*(() if hooks else NO_HOOKS), *update, "--", *wanted)
        _note_tags(checkout, wanted)


def add_commits(folder: Path, pack: bytes) -> None:
    """From someone else. git refuses a tree with `.git` or `..` in it, and then the submodule cannot be moved."""
    git = Git(folder)
    git.attempt(*NO_HOOKS, "fetch", "--quiet", "--no-tags", git.remote())
    with suppress(GitError):
        git.run("index-pack", "--stdin", "--fix-thin", "--strict", stdin=pack)


def move_submodule(folder: Path, commit: str) -> bool:
    """False if its remote lacks `commit`, or if an edit or an ignored file is in the way."""
    git = Git(folder)
    if (head := git.commit_of("HEAD")) == commit:
        return True
    if not git.commit_of(commit):
        git.attempt(*NO_HOOKS, "fetch", "--quiet", git.remote(), commit)
    if head and git.attempt("rev-list", "--max-count=1", head, "--not", commit, "--branches", "--remotes", "--"):
        git.run(*NO_HOOKS, "update-ref", f"refs/heads/kept/{head[:10]}", head)
    return git.attempt(*NO_HOOKS, "checkout", "--quiet", "--no-overwrite-ignore", "--detach", commit, "--") is not None


def _note_tags(checkout: Path, paths: Collection[str]) -> None:
    for folder in (checkout / path for path in paths if is_checked_out(checkout, path)):
        note_remote_tags(folder)
        _note_tags(folder, submodule_pins(folder))
