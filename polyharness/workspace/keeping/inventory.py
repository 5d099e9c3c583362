"""Sorting all that a checkout holds into what can be made again and what cannot.

It walks the disk, and each file must be accounted for. One that git does not mention is therefore an only copy.
"""

import os
import stat
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from polyharness.base.text import plural
from polyharness.git import Git
from polyharness.workspace.checkout import read_status
from polyharness.workspace.conversions import minding_modes, unlike_a_fresh_checkout, usual_modes
from polyharness.workspace.keeping.git_extras import count_stashes, git_extras, submodule_repos
from polyharness.workspace.keeping.made import is_made
from polyharness.workspace.limits import is_oversized
from polyharness.workspace.operation import git_folder, operation_in_progress
from polyharness.workspace.private import private_folder
from polyharness.workspace.submodules import is_checked_out, submodule_pins

_STATUS = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal", "--ignored=matching")
_MOST_NAMED = 10


@dataclass(frozen=True)
class Inventory:
    only_copies: list[str]
    """In words."""
    rewritable: list[str] = field(default_factory=list)
    """Tracked files that git would write just as they are."""
    made: list[str] = field(default_factory=list)
    """What an install or a build made."""


def take_inventory(path: Path, pushed: Sequence[str] = ()) -> Inventory:
    if (path / ".git").is_dir() and not path.is_symlink():
        return _of_checkout(path, pushed)
    return Inventory([] if is_made(path, None) else [path.name])


def ignored_paths(checkout: Path) -> list[str]:
    """A folder stands for all that is in it."""
    return [row[3:] for row in Git(checkout).fields(*_STATUS) if row.startswith("!!")]


def unsaved_work(path: Path, base: str, *, shared: bool = False) -> list[str]:
    """What no remote has, in words. `shared` says that a store holds the branches and files as they are now."""
    git, found = Git(path), []
    if not shared:
        if uncommitted := read_status(path).uncommitted:
            found.append(f"uncommitted changes in {plural(len(uncommitted), 'file')}")
        found += unpushed_commits(git, [base])
    if stashes := count_stashes(git):
        found.append(plural(stashes, "stash", "stashes"))
    if (
        worktrees := sum(row.startswith("worktree ") for row in git.fields("worktree", "list", "--porcelain", "-z"))
    ) > 1:
        found.append(plural(worktrees - 1, "linked worktree"))
    return found + list(_in_submodules(git, path, base))


def unpushed_commits(git: Git, pushed: Sequence[str]) -> Iterator[str]:
    """`pushed` has commits that the remote is known to have, besides its branches."""
    branches = git.run("for-each-ref", "--format=%(refname)", "refs/heads").splitlines()
    for ref in branches if git.branch() else [*branches, "HEAD"]:
        if count := int(git.run("rev-list", "--count", "--ignore-missing", ref, "--not", "--remotes", *pushed, "--")):
            place = "a detached HEAD" if ref == "HEAD" else ref.removeprefix("refs/heads/")
            yield f"{plural(count, 'unpushed commit')} on {place}"


def _in_submodules(git: Git, path: Path, base: str) -> Iterator[str]:
    for name in submodule_pins(path):
        if is_checked_out(path, name):
            pinned = git.attempt("rev-parse", "--verify", "--quiet", f"{base}:{name}")
            yield from (f"{work} in {name}" for work in unsaved_work(path / name, pinned or base))


def _of_checkout(checkout: Path, pushed: Sequence[str]) -> Inventory:
    git = Git(checkout)
    rows = git.fields(*minding_modes(checkout), *_STATUS, "--ignore-submodules=dirty")
    ignored, uncommitted = ([row[3:] for row in rows if row.startswith("!!") is kind] for kind in (True, False))
    made = [name for name in ignored if is_made(checkout / name, checkout)]
    rewritable = _rewritable(checkout, set(uncommitted))
    submodules = [name for name in submodule_pins(checkout) if is_checked_out(checkout, name)]
    accounted = {".git", *rewritable, *submodules, *(name.rstrip("/") for name in (*made, *uncommitted))}
    found = _first_few(sorted(_files_besides(checkout, accounted, whole=set(ignored))))
    if uncommitted:
        found.append(f"uncommitted changes in {plural(len(uncommitted), 'path')}")
    found += [*unpushed_commits(git, pushed), *_abandoned_commits(git, pushed), *git_extras(checkout).values()]
    if operation := operation_in_progress(checkout):
        found.append(f"a {operation} in progress")
    if any((private_folder(checkout) / "kept").glob("[0-9]*/files/*")):
        found.append("files that poly set aside")
    if set(submodule_repos(git_folder(checkout))) - {git_folder(checkout / name).resolve() for name in submodules}:
        found.append("the repo of a former submodule")
    for name in submodules:
        inner = _of_checkout(checkout / name, [pin for one in pushed if (pin := _pin_at(git, one, name))])
        found += [f"{what} in {name}" for what in inner.only_copies]
        made += [f"{name}/{path}" for path in inner.made]
    return Inventory(found, rewritable, made)


def _rewritable(checkout: Path, uncommitted: Container[str]) -> list[str]:
    usual, links, files = usual_modes(checkout), [], []
    for row in Git(checkout).fields("ls-files", "-z", "-v"):
        if row[0] == "H" and (name := row[2:]) not in uncommitted:  # With any flag, git has not looked at the file.
            mode = (checkout / name).lstat().st_mode
            links += [name] if stat.S_ISLNK(mode) else []
            files += [name] if mode in usual else []
    converted = unlike_a_fresh_checkout(checkout, [name for name in files if not is_oversized(checkout / name)])
    return [*links, *(name for name in files if name not in converted)]


def _files_besides(root: Path, accounted: Container[str], *, whole: Container[str], folder: str = "") -> Iterator[str]:
    with os.scandir(root / folder) as listing:
        entries = [(folder + entry.name, entry.is_dir(follow_symlinks=False)) for entry in listing]
    for name, is_folder in (entry for entry in entries if entry[0] not in accounted):
        if not is_folder:
            yield name
        elif f"{name}/" not in whole:
            yield from _files_besides(root, accounted, whole=whole, folder=f"{name}/")
        elif any(_files_besides(root, accounted, whole=(), folder=f"{name}/")):
            yield f"{name}/"


def _abandoned_commits(git: Git, pushed: Sequence[str]) -> Iterator[str]:
    """Only the reflog has them. One that was amended or rebased lives on under its author's date."""
    log = ("log", "--no-show-signature", "--ignore-missing", "--format=%at %ae")
    if lost := git.run(*log, "--reflog", "--not", "--all", *pushed, "--").splitlines():
        since = min(int(row.split()[0]) for row in lost)
        if count := len(set(lost) - set(git.run(*log, f"--since=@{since}", "--all", *pushed, "--").splitlines())):
            yield f"{plural(count, 'commit')} that only the reflog has"


def _pin_at(git: Git, commit: str, name: str) -> str | None:
    return git.attempt("rev-parse", "--verify", "--quiet", f"{commit}:{name}")


def _first_few(names: list[str]) -> list[str]:
    more = len(names) - _MOST_NAMED
    return [*names[:_MOST_NAMED], *([f"{more:,} more files"] if more > 0 else [])]
