"""Moving a checkout's work onto a newer commit, or leaving it exactly as it was.

The new commits, index and files are all worked out before anything in the checkout is touched.
"""

import shlex
from collections.abc import Sequence
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.git import Git, GitError
from polyharness.repos.mirrors import Mirror
from polyharness.workspace.changes import everything_staged
from polyharness.workspace.checkout import read_status
from polyharness.workspace.history import (
    former_tips,
    last_purged,
    merge,
    merge_trees,
    merged_tips,
    purged_in_disguise,
    replay,
)
from polyharness.workspace.keeping.git_extras import is_bisecting
from polyharness.workspace.keeping.overwriting import refuse_to_overwrite
from polyharness.workspace.operation import operation_in_progress
from polyharness.workspace.private import note_remote_tags
from polyharness.workspace.snapshot.sparse import read_sparse
from polyharness.workspace.submodules import is_checked_out, move_submodule, submodule_pins


def fetch_from_mirror(path: Path, mirror: Mirror, branch: str) -> str:
    """Bring the ref that tracks `branch` up to date, and return its commit."""
    tracking = Git(path).tracking(branch)
    refspec = f"+refs/heads/{branch}:{tracking}"
    fetch = ("-c", "core.logAllRefUpdates=true", "fetch", "--quiet", "--no-recurse-submodules", "--update-shallow")
    Git(path).run(*fetch, "--", mirror.path, refspec)
    note_remote_tags(path, mirror.git)
    return Git(path).run("rev-parse", "--verify", tracking)


def fetch_bases(path: Path, mirror: Mirror, *branches: str) -> None:
    """Those of `branches` that the remote still has."""
    for branch in dict.fromkeys(branches):
        if mirror.git.commit_of(f"refs/heads/{branch}"):
            fetch_from_mirror(path, mirror, branch)


def move_onto(path: Path, *, bases: Sequence[str], branch: str, target: str, may_rewrite: bool) -> bool:
    """Whether anything moved. `bases` has every base that the session has had in this repo.

    Unpushed commits are rebased, and pushed ones merged. If `branch` was rewritten they are rebased in any
    case, since a merge would bring back what was purged.
    """
    git, status = Git(path), read_status(path)
    if (head := status.head_sha) is None:
        raise PolyError("Its branch has no commit.", hint=f"Commit your work in {path}, and try again.")
    # The base of a person's own clone can be a commit of theirs.
    former = [*former_tips(git, git.tracking(branch)), *(bases if may_rewrite else ())]
    former += merged_tips(git, head, branch, target) if may_rewrite else []
    purged = last_purged(git, head, target=target, former=former)
    disguised = purged_in_disguise(git, head, target=target, former=former) if may_rewrite else {}
    copies = [commit for commit, files in disguised.items() if not files]
    if may_rewrite and status.branch != branch:
        _bring_along(git, branch, target, former)
    if not (purged or copies) and git.is_ancestor(target, head):
        return False
    if operation := operation_in_progress(path) or (is_bisecting(path) and "bisect"):
        raise PolyError(f"A {operation} is in progress.", hint=f"Finish or abort it in {path}, and try again.")
    command = f"git rebase --onto {target[:10]} {purged[:10]}" if purged else f"git merge {target[:10]}"
    by_hand = f"In {path}, commit your work and resolve `{command}`. Then run `poly update` again."
    if purged and not may_rewrite:
        raise PolyError(f"{branch} was rewritten, and poly does not rebase your own clone.", hint=by_hand)
    try:
        if purged or copies or (may_rewrite and _is_unpushed_line(git, head, target)):
            new = replay(git, head, onto=target, without=former, dropping=copies)
        else:
            new = merge(git, head, target, f"Merge {branch} into {status.branch or 'HEAD'}")
        if new is None or not _switch(path, head, new):
            raise PolyError(f"Its changes conflict with {branch}. Nothing was changed.", hint=by_hand)
    except GitError as error:
        hint = _about_hidden_edit(path, error) or by_hand
        raise PolyError(f"{error.message.rstrip('.')}. It was not updated.", hint=hint) from error
    return True


def _about_hidden_edit(path: Path, error: GitError) -> str | None:
    """`git status` does not show such an edit, so there would seem to be nothing to commit."""
    for row in Git(path).fields("ls-files", "-z", "-v"):
        if row[0].islower() and f"'{row[2:]}'" in error.stderr:
            command = f"git update-index --no-assume-unchanged -- {shlex.quote(row[2:])}"
            return f"assume-unchanged hides your edit of {row[2:]}. Run `{command}` in {path}, and try again."
    return None


def _bring_along(git: Git, branch: str, target: str, former: Sequence[str]) -> None:
    """If it has nothing of its own. Left on a purged commit, the local branch would pass for unpushed work."""
    tip = git.commit_of(f"refs/heads/{branch}")
    if tip and not git.run("rev-list", "--max-count=1", "--ignore-missing", tip, "--not", *former, "--"):
        git.attempt("branch", "--force", "--no-track", "--", branch, target)


def _is_unpushed_line(git: Git, head: str, target: str) -> bool:
    own = git.run("rev-list", "--count", head, "--not", target, "--")
    return own == git.run("rev-list", "--count", "--no-merges", head, "--not", target, "--remotes", "--")


def _switch(path: Path, old: str, new: str) -> bool:
    """What is staged stays staged, and what is not stays unstaged. False if either conflicts with the move."""
    git, pins = Git(path), submodule_pins(path)
    staged = git.run("write-tree")
    with everything_staged(path) as scratch:
        on_disk = scratch.run("write-tree")
        new_staged, new_on_disk = (merge_trees(git, old, new, tree) for tree in (staged, on_disk))
        if new_staged is None or new_on_disk is None:
            return False
        refuse_to_overwrite(path, on_disk, new_on_disk)
        git.run("read-tree", "--dry-run", "-m", "-i", staged, new_staged)
        # read-tree goes by timestamps alone, and would refuse a file that a link rewrote and put back.
        scratch.attempt("update-index", "-q", "--really-refresh")
        scratch.run("read-tree", "--no-recurse-submodules", "-m", "-u", on_disk, new_on_disk)
    git.run("read-tree", "-m", "-i", staged, new_staged)
    git.run("update-ref", "-m", "poly update", "HEAD", new, old)
    git.attempt("update-index", "-q", "--refresh")
    if read_sparse(path):
        git.run("sparse-checkout", "reapply")
    _follow_pins(path, pins)
    return True


def _follow_pins(path: Path, before: dict[str, str]) -> None:
    """A submodule that stayed behind would look like the person's change, and be committed as one."""
    for name, pin in submodule_pins(path).items():
        follows = pin != before.get(name) and is_checked_out(path, name)
        if follows and Git(path / name).commit_of("HEAD") == before.get(name) and not move_submodule(path / name, pin):
            raise PolyError(
                f"It was updated, but its submodule {name} was not.",
                hint=f"Run `git submodule update` in {path}, and then `poly update` again.",
            )
