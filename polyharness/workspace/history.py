"""Merging and replaying commits in git's object store alone, so that a conflict leaves nothing to undo."""

import re
from collections.abc import Collection, Sequence
from functools import partial

from polyharness.git import Git
from polyharness.workspace.objects import as_lines

_NOBODY = {f"GIT_{role}_{part}": "poly" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}


def former_tips(git: Git, ref: str) -> list[str]:
    """Every commit that `ref` is known to have been at."""
    log = git.about(git.pinned(ref), files=[f"logs/{ref}"])
    logged = [] if git.has_no_log(ref) else (log.attempt("rev-list", "--walk-reflogs", ref, "--") or "").split()
    before_the_log = git.commit_of(f"{ref}@{{{len(logged)}}}") if logged else git.commit_of(ref)
    return list(dict.fromkeys(filter(None, (*logged, before_the_log))))


def merged_tips(git: Git, head: str, branch: str, target: str) -> list[str]:
    """The commits of `branch` that were merged into `head`, as their merges say. A forge's button moves no ref here."""
    name = f"(?:origin/|{re.escape(git.remote())}/)?{re.escape(branch)}"
    says_so = re.compile(rf"Merge (?:(?:remote-tracking )?branch )?'?{name}'?(?: of | into |$)")
    if (head := git.pinned(head)) == target:
        return []
    git = git.about(head, target)
    log = git.fields("log", "-z", "--merges", "--no-show-signature", "--format=%P%n%s", head, "--not", target, "--")
    merges = (entry.partition("\n") for entry in log)
    return [parents.split()[-1] for parents, _, subject in merges if says_so.match(subject)]


def last_purged(git: Git, head: str, *, target: str, former: Sequence[str]) -> str | None:
    """The newest commit under `head` that the default branch had when at one of `former`, and has lost."""
    known = [commit for commit in dict.fromkeys(former) if git.commit_of(commit)]
    if set(known) <= {target}:
        return None
    forks = (git.about(head, *known).attempt("merge-base", "--all", head, *known) or "").split()
    return next((fork for fork in forks if not git.is_ancestor(fork, target)), None)


def purged_in_disguise(git: Git, head: str, *, target: str, former: Sequence[str]) -> dict[str, list[str]]:
    """The commits of `head` that redo what the default branch has lost, as a rebase or a squash leaves them.

    Each comes with the purged files that it brings, or with none if it is a copy of a lost commit and nothing more.
    `git cherry-pick -x` is how a person says that they want one back.
    """
    if set(former) <= {target} or not (lost := _files_written(git.about(*former, target), *former, "--not", target)):
        return {}
    own = (head, "--not", target, *former)
    messages = git.run("log", "--ignore-missing", "--no-show-signature", "--format=%B", *own, "--")
    unwanted = {
        commit: files for commit, files in lost.items() if f"(cherry picked from commit {commit})" not in messages
    }
    present = git.run("ls-tree", "-r", "--object-only", target).split()
    blobs = {blob for files in unwanted.values() for blob in files} - {
        *present,
        git.run("hash-object", "--stdin", stdin=b""),
    }
    written = _files_written(git, *own)
    changes = _patch_ids(git, [*unwanted, *written])
    lost_changes = {changes[commit] for commit in unwanted if commit in changes}
    found = {commit: [path for blob, path in files.items() if blob in blobs] for commit, files in written.items()}
    copies = {commit for commit in written if changes.get(commit) in lost_changes}
    return {commit: [] if commit in copies else paths for commit, paths in found.items() if paths or commit in copies}


def _files_written(git: Git, *revisions: str) -> dict[str, dict[str, str]]:
    """For each commit, the blobs that it writes, with their paths."""
    log = ("log", "--ignore-missing", "--no-show-signature", "--format=%H", "--raw", "--no-abbrev", "--no-renames")
    commits: dict[str, dict[str, str]] = {}
    for row in filter(None, git.run(*log, "--root", *revisions, "--").split("\n")):
        if not row.startswith(":"):
            files = commits[row] = {}
        elif (blob := row.split()[3]).strip("0"):
            files[blob] = row.partition("\t")[2]
    return commits


def _patch_ids(git: Git, commits: Sequence[str]) -> dict[str, str]:
    patches = git.read("diff-tree", "--stdin", "--root", "-p", "--full-index", stdin=as_lines(commits))
    rows = git.run("patch-id", "--stable", stdin=patches).splitlines()
    return {commit: id for id, commit in map(str.split, rows)}


def replay(git: Git, head: str, *, onto: str, without: Sequence[str], dropping: Collection[str] = ()) -> str | None:
    """`head` rebased: its commits that none of `without` has, on top of `onto`. None if they conflict."""
    own = ("--ignore-missing", head, "--not", onto, *without, "--")
    tip = onto
    for row in git.run("rev-list", "--reverse", "--topo-order", "--no-merges", "--parents", *own).splitlines():
        commit, _, parent = row.partition(" ")
        if commit in dropping:
            continue
        before = parent or git.run("mktree", stdin=b"")
        if (tree := merge_trees(git, before, tip, commit)) is None:
            return None
        if tree != git.tree_of(tip) or git.tree_of(commit) == git.tree_of(before):
            tip = _copy(git, commit, tree, tip)
    if not git.run("rev-list", "--merges", "--max-count=1", *own):
        return tip
    # A merge can hold changes that neither of its sides has.
    forks = (git.attempt("merge-base", "--all", head, onto, *filter(git.commit_of, without)) or "").split()
    # After a pull, it has both the purged line and the new one. Neither is its own.
    fork = git.attempt("merge-tree", "--write-tree", *forks) if len(forks) > 1 else "".join(forks)
    if dropping or not fork or (whole := merge_trees(git, fork, onto, head)) is None:
        return None
    return tip if whole == git.tree_of(tip) else git.commit_tree(whole, [tip], "Keep what the branch's merges changed")


def merge(git: Git, head: str, other: str, message: str) -> str | None:
    if git.is_ancestor(head, other):
        return other
    tree = git.attempt("merge-tree", "--write-tree", head, other)
    return tree and git.commit_tree(tree, [head, other], message)


def merge_trees(git: Git, base: str, ours: str, theirs: str) -> str | None:
    """Each may be a commit or a tree. None if they conflict."""
    # Before git 2.40, only a common parent can tell merge-tree its base.
    stand_in = partial(git.with_env(**_NOBODY).run, "commit-tree", "--no-gpg-sign", "-m", "stand-in")
    root = stand_in(f"{base}^{{tree}}")
    sides = (stand_in("-p", root, f"{side}^{{tree}}") for side in (ours, theirs))
    return git.attempt("merge-tree", "--write-tree", *sides)


def _copy(git: Git, commit: str, tree: str, parent: str) -> str:
    details = ("log", "-1", "--no-show-signature", "--date=raw", "--format=format:%an%x00%ae%x00%ad%x00%B", commit)
    name, email, date, message = git.run(*details, "--").split("\0", 3)
    author = git.with_env(GIT_AUTHOR_NAME=name, GIT_AUTHOR_EMAIL=email, GIT_AUTHOR_DATE=f"@{date}")
    return author.commit_tree(tree, [parent], message)
