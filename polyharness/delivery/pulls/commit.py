"""Committing a checkout's loose work, with the person's own git config, hooks and signing."""

from polyharness.delivery.work import Work
from polyharness.errors import PolyError
from polyharness.git import GitError
from polyharness.text import shorten

_UNDER_WAY = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


def check_checkout(work: Work) -> None:
    """Refuses a checkout whose HEAD may not be the session's work."""
    git, branch = work.git, work.repo.branch
    assert work.checkout is not None
    private = work.checkout / git.run("rev-parse", "--git-dir")
    unfinished = next((what for name, what in _UNDER_WAY.items() if (private / name).exists()), None)
    if unfinished or git.run("ls-files", "--unmerged"):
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


def commit_tree(work: Work, tree: str, message: str, *, sign_off: bool) -> None:
    """`tree` is the working tree as it was scanned, so that an edit made since is left for the next time."""
    git = work.git
    if work.status.branch in (None, work.repo.default_branch):
        git.run("switch", "--quiet", "--force-create", work.repo.branch)
    staged = git.run("write-tree")
    git.run("read-tree", "--reset", tree)
    try:
        git.run("commit", "--quiet", *(["--signoff"] if sign_off else []), "--file=-", stdin=message.encode())
    except GitError as error:
        git.run("read-tree", "--reset", staged)
        raise PolyError(
            f"Cannot commit in {work.name}: {shorten(error.stderr[-600:], 600) or 'a hook refused it'}",
            hint=f"Mend that, or commit by hand in {work.checkout}, and run `poly pr` again.",
        ) from error
