"""Committing a checkout's loose work, with the person's own git config, hooks and signing."""

import os
from collections.abc import Sequence
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.text import shorten
from polyharness.delivery.work import Work
from polyharness.git import GitError
from polyharness.workspace.checkout import read_status
from polyharness.workspace.operation import operation_in_progress


def check_checkout(work: Work) -> None:
    """Refuses a checkout whose HEAD may not be the session's work."""
    git, branch = work.git, work.repo.branch
    assert work.checkout is not None
    unfinished = operation_in_progress(work.checkout)
    if unfinished or work.status.has_conflicts:
        raise PolyError(
            f"{work.name} is in the middle of a {unfinished or 'conflict'}.",
            hint=f"Finish or abort it in {work.checkout}, and run `poly pr` again.",
        )
    own = f"refs/heads/{branch}"
    if work.status.branch != branch and git.commit_of(own) and not git.is_ancestor(own, "HEAD"):
        raise PolyError(
            f"{work.name} is on {work.status.branch or 'a detached HEAD'}, which lacks the work on {branch}.",
            hint=f"Run `git switch {branch}` in {work.checkout}, and then `poly pr` again.",
        )


def check_nested_repos(checkout: Path, uncommitted: Sequence[str]) -> None:
    """A commit holds only a pointer to a repo inside it, so its files would seem to be pushed and not be."""
    for path in uncommitted:
        nested = checkout / path
        if nested.is_symlink() or not os.path.lexists(nested / ".git"):
            continue
        if path.endswith("/"):  # As git lists one that it does not track.
            hint = "Remove its .git, have git ignore it, or make it a submodule. Then run `poly pr` again."
            raise PolyError(f"{nested} is a git repo of its own, whose files would not be pushed.", hint=hint)
        if read_status(nested).uncommitted:
            hint = "Commit and push it there, and run `poly pr` again."
            raise PolyError(f"The submodule {nested} has uncommitted work.", hint=hint)


def commit_tree(work: Work, tree: str, message: str, *, sign_off: bool) -> None:
    """`tree` is the working tree as it was scanned, so that an edit made since is left for the next time."""
    git = work.git
    if work.status.branch in (None, work.repo.default_branch):
        git.run("switch", "--quiet", "--force-create", work.repo.branch)
    staged = git.run("write-tree")
    if staged != tree:
        git.run("read-tree", "--reset", tree)
    try:
        git.run("commit", "--quiet", *(["--signoff"] if sign_off else []), "--file=-", stdin=message.encode())
    except GitError as error:
        git.run("read-tree", "--reset", staged)
        if git.attempt("var", "GIT_AUTHOR_IDENT") is None:
            hint = "Set `git config --global user.name` and `user.email`, and run `poly pr` again."
            raise PolyError(f"Cannot commit in {work.name}: git does not know who you are.", hint=hint) from error
        raise PolyError(
            f"Cannot commit in {work.name}: {shorten(error.stderr[-600:], 600) or 'a hook refused it'}",
            hint=f"Mend that, or commit by hand in {work.checkout}, and run `poly pr` again.",
        ) from error
