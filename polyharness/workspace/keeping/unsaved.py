"""Work in a checkout that its owner has probably forgotten to push."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from polyharness.base.text import plural
from polyharness.git import Git
from polyharness.workspace.checkout import read_status
from polyharness.workspace.keeping.git_extras import count_stashes
from polyharness.workspace.submodules import is_checked_out, submodule_pins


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
