"""The branch on which work began, where nobody named it. That is where it is updated from, and where it lands."""

import re
from collections.abc import Collection

from polyharness.git import Git
from polyharness.workspace.history import former_tips

_LINE = "releases?|rel|maint|maintenance|support|stable|lts|series"
_LONG_LIVED = re.compile(
    rf"(?:(?:{_LINE})[/_-])?v?\d+(?:[._-](?:\d+|x))+(?:[_-](?:{_LINE}))?"
    rf"|(?:{_LINE})(?:[/_-]v?\d+)?|v\d+|develop",
    re.IGNORECASE,
)


def branches_with(git: Git, commit: str) -> set[str]:
    """The remote's branches that held `commit` when they were last fetched."""
    refs = git.attempt("for-each-ref", "--format=%(refname)", "--contains", commit, tracked := git.tracking()) or ""
    return {ref.removeprefix(tracked) for ref in refs.split()} - {"HEAD"}


def branches_begun_on(git: Git, base: str, default_branch: str, *, own: Collection[str]) -> list[str]:
    """For work that began at a tag or a commit. More than one means that only the person can tell."""
    default = git.tracking(default_branch)
    if git.is_ancestor(base, default) or not git.commit_of(default):
        return [default_branch]
    if any(git.is_ancestor(base, tip) for tip in former_tips(git, default)):
        return [default_branch]  # It was rewritten, and older branches still hold what it dropped.
    return sorted(branches_with(git, base) - set(own)) or [default_branch]


def base_of_own_clone(git: Git, current: str | None, default_branch: str) -> str:
    """A pushed branch can be someone's work or a line of releases. Only its name, or what tracks it, tells which."""
    tracked = git.tracking()
    if current == default_branch:
        return default_branch
    lines = [name for ref in git.refs(tracked.rstrip("/")) if _LONG_LIVED.fullmatch(name := ref.removeprefix(tracked))]
    if current in lines:
        return str(current)
    followed = git.attempt("rev-parse", "--symbolic-full-name", "@{upstream}") or ""
    if followed.startswith(tracked) and followed.removeprefix(tracked) in (default_branch, *lines):
        return followed.removeprefix(tracked)

    def commits_beyond(branch: str) -> float:
        return float(git.attempt("rev-list", "--count", "HEAD", "--not", tracked + branch, "--") or "inf")

    return min([default_branch, *lines], key=commits_beyond) if lines else default_branch
