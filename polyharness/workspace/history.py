"""Merging and replaying commits in git's object store alone, so that a conflict leaves nothing to undo."""

import re
from collections.abc import Sequence
from functools import partial

from polyharness.git import Git

_NOBODY = {f"GIT_{role}_{part}": "poly" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}


def former_tips(git: Git, ref: str) -> list[str]:
    """Every commit that `ref` is known to have been at."""
    logged = (git.attempt("rev-list", "--walk-reflogs", ref, "--") or "").split()
    before_the_log = git.commit_of(f"{ref}@{{{len(logged)}}}") if logged else git.commit_of(ref)
    return list(dict.fromkeys(filter(None, (*logged, before_the_log))))


def merged_tips(git: Git, head: str, branch: str, target: str) -> list[str]:
    """The commits of `branch` that were merged into `head`, as their merges say. A forge's button moves no ref here."""
    says_so = re.compile(
        rf"Merge (?:(?:remote-tracking )?branch )?'?(?:origin/)?{re.escape(branch)}'?(?: of | into |$)"
    )
    log = git.fields("log", "-z", "--merges", "--no-show-signature", "--format=%P%n%s", head, "--not", target, "--")
    merges = (entry.partition("\n") for entry in log)
    return [parents.split()[-1] for parents, _, subject in merges if says_so.match(subject)]


def last_purged(git: Git, head: str, *, target: str, former: Sequence[str]) -> str | None:
    """The newest commit under `head` that the default branch had when at one of `former`, and has lost."""
    known = [commit for commit in dict.fromkeys(former) if git.commit_of(commit)]
    forks = (git.attempt("merge-base", "--all", head, *known) or "").split() if known else []
    return next((fork for fork in forks if not git.is_ancestor(fork, target)), None)


def replay(git: Git, head: str, *, onto: str, without: Sequence[str]) -> str | None:
    """`head` rebased: its commits that none of `without` has, on top of `onto`. None if they conflict."""
    own = ("--ignore-missing", head, "--not", onto, *without, "--")
    tip = onto
    for row in git.run("rev-list", "--reverse", "--topo-order", "--no-merges", "--parents", *own).splitlines():
        commit, _, parent = row.partition(" ")
        before = parent or git.run("mktree", stdin=b"")
        if (tree := merge_trees(git, before, tip, commit)) is None:
            return None
        if tree != _tree(git, tip) or _tree(git, commit) == _tree(git, before):
            tip = _copy(git, commit, tree, tip)
    if not git.run("rev-list", "--merges", "--max-count=1", *own):
        return tip
    # A merge can hold changes that neither of its sides has.
    fork = git.attempt("merge-base", head, onto, *filter(git.commit_of, without))
    if fork is None or (whole := merge_trees(git, fork, onto, head)) is None:
        return None
    return tip if whole == _tree(git, tip) else _commit(git, whole, [tip], "Keep what the branch's merges changed")


def merge(git: Git, head: str, other: str, message: str) -> str | None:
    if git.is_ancestor(head, other):
        return other
    tree = git.attempt("merge-tree", "--write-tree", head, other)
    return tree and _commit(git, tree, [head, other], message)


def merge_trees(git: Git, base: str, ours: str, theirs: str) -> str | None:
    """Each may be a commit or a tree. None if they conflict."""
    # Before git 2.40, only a common parent can tell merge-tree its base.
    stand_in = partial(git.with_env(**_NOBODY).run, "commit-tree", "--no-gpg-sign", "-m", "stand-in")
    root = stand_in(f"{base}^{{tree}}")
    sides = (stand_in("-p", root, f"{side}^{{tree}}") for side in (ours, theirs))
    return git.attempt("merge-tree", "--write-tree", *sides)


def _tree(git: Git, revision: str) -> str:
    return git.run("rev-parse", f"{revision}^{{tree}}")


def _copy(git: Git, commit: str, tree: str, parent: str) -> str:
    details = ("log", "-1", "--no-show-signature", "--date=raw", "--format=format:%an%x00%ae%x00%ad%x00%B", commit)
    name, email, date, message = git.run(*details, "--").split("\0", 3)
    author = git.with_env(GIT_AUTHOR_NAME=name, GIT_AUTHOR_EMAIL=email, GIT_AUTHOR_DATE=f"@{date}")
    return _commit(author, tree, [parent], message)


def _commit(git: Git, tree: str, parents: Sequence[str], message: str) -> str:
    """Signed if the person's commits are: commit-tree does not look at that setting."""
    signing = ["-S"] if git.attempt("config", "--type=bool", "commit.gpgSign") == "true" else []
    options = [word for parent in parents for word in ("-p", parent)]
    return git.run("commit-tree", *signing, *options, tree, stdin=f"{message}\n".encode(errors="surrogateescape"))
