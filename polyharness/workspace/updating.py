"""Moving a checkout's work onto a newer commit, or leaving it exactly as it was."""

from pathlib import Path

from polyharness.errors import PolyError
from polyharness.git import Git, GitError
from polyharness.repos.mirrors import Mirror
from polyharness.workspace.changes import working_tree
from polyharness.workspace.snapshot.operation import operation_in_progress

_NOBODY = {f"GIT_{role}_{part}": "poly" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}


def fetch_from_mirror(path: Path, mirror: Mirror, default_branch: str) -> str:
    """Bring `origin/<default branch>` up to date, and return its commit."""
    tracking = f"refs/remotes/origin/{default_branch}"
    refspec = f"+refs/heads/{default_branch}:{tracking}"
    Git(path).run("fetch", "--quiet", "--no-recurse-submodules", "--update-shallow", "--", mirror.path, refspec)
    return Git(path).run("rev-parse", "--verify", tracking)


def move_onto(path: Path, *, base: str, target: str, may_rewrite: bool) -> None:
    """Rebase, unless the commits were pushed or `may_rewrite` is false; then merge. Uncommitted work is kept."""
    git = Git(path)
    by_hand = f"In {path}, commit your work and resolve `git merge {target[:10]}`. Then run `poly update` again."
    if operation := operation_in_progress(path):
        raise PolyError(f"A {operation} is in progress.", hint=f"Finish or abort it in {path}, and try again.")
    if git.is_ancestor(target, "HEAD"):
        return
    if not _merges_cleanly(git, path, target):
        raise PolyError("Its changes conflict with the default branch. Nothing was changed.", hint=by_hand)
    own_commits = git.run("rev-list", "--count", "HEAD", "--not", base, "--")
    is_unpushed = own_commits == git.run("rev-list", "--count", "HEAD", "--not", base, "--remotes", "--")
    rebase = may_rewrite and is_unpushed and git.is_ancestor(base, "HEAD")
    command = (
        ("rebase", "--autostash", "--onto", target, base)
        if rebase
        else ("merge", "--autostash", "--ff", "--no-edit", target)
    )
    stash = git.commit_of("refs/stash")
    try:
        git.run(*command)
    except GitError as error:
        git.attempt(command[0], "--abort")
        raise PolyError(f"{error.message}. Nothing was changed.", hint=by_hand) from error
    if git.commit_of("refs/stash") != stash:
        hint = f"Resolve the conflicts in {path}, run `git stash drop`, and run `poly update` again."
        raise PolyError(
            "Its uncommitted changes conflict with the default branch, and are also in the stash.", hint=hint
        )


def _merges_cleanly(git: Git, path: Path, target: str) -> bool:
    """Tried in git's object store alone, uncommitted work included."""
    trial = git.with_env(**_NOBODY).run("commit-tree", "--no-gpg-sign", "-p", "HEAD", "-m", "trial", working_tree(path))
    return git.attempt("merge-tree", "--write-tree", trial, target) is not None
