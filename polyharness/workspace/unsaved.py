"""Work in a checkout that deleting it would destroy."""

from collections.abc import Iterator
from pathlib import Path

from polyharness.git import Git
from polyharness.text import plural
from polyharness.workspace.checkout import read_status


def unsaved_work(path: Path, base: str, *, shared: bool = False) -> list[str]:
    """What no remote has, in words. `shared` says that a store holds HEAD and the working tree as they are now."""
    git = Git(path)
    saved = ["--remotes", base, *(["HEAD"] if shared else [])]
    found = []
    if not shared and (uncommitted := read_status(path).uncommitted):
        found.append(f"uncommitted changes in {plural(len(uncommitted), 'file')}")
    branches = git.run("for-each-ref", "--format=%(refname)", "refs/heads").splitlines()
    for ref in branches if git.branch() else [*branches, "HEAD"]:
        if count := int(git.run("rev-list", "--count", ref, "--not", *saved, "--")):
            place = "a detached HEAD" if ref == "HEAD" else ref.removeprefix("refs/heads/")
            found.append(f"{plural(count, 'unpushed commit')} on {place}")
    if stashes := git.run("stash", "list").splitlines():
        found.append(plural(len(stashes), "stash", "stashes"))
    if (
        worktrees := sum(row.startswith("worktree ") for row in git.fields("worktree", "list", "--porcelain", "-z"))
    ) > 1:
        found.append(plural(worktrees - 1, "linked worktree"))
    return found + list(_in_nested_repos(git, path, base))


def _in_nested_repos(git: Git, path: Path, base: str) -> Iterator[str]:
    """A store holds only a submodule's pin, never its content."""
    for row in git.fields("ls-files", "-z", "--stage"):
        name = row.partition("\t")[2]
        if row.startswith("160000") and (path / name / ".git").exists():
            pinned = git.attempt("rev-parse", "--verify", "--quiet", f"{base}:{name}")
            known = pinned if pinned and Git(path / name).commit_of(pinned) else "--remotes"
            yield from (f"{work} in {name}" for work in unsaved_work(path / name, known))
