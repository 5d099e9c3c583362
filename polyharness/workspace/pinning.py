"""Bringing a repo into a workspace at one exact commit."""

import re
from dataclasses import dataclass
from pathlib import Path

from polyharness.base import progress
from polyharness.base.errors import PolyError, did_you_mean
from polyharness.base.home import Home
from polyharness.git import Git
from polyharness.repos.known import KnownRepo
from polyharness.repos.mirrors import Mirror, UnreachableError, held_mirror
from polyharness.workspace.base_branch import base_of_own_clone
from polyharness.workspace.checkout import clone_checkout
from polyharness.workspace.earlier import note_earlier_files

# The login of an ssh address, or the credentials of an https one, also end in `@`.
_ADDRESS_UP_TO_ITS_PATH = re.compile(r"[\w+]+://[^/]*|[^/@:]+@[^/@:]+:")


@dataclass(frozen=True)
class WantedRepo:
    repo: KnownRepo
    revisions: tuple[str, ...] = ()
    """The first of these that exists is pinned. With none, the default branch is."""
    read_only: bool = False
    tags_of: str | None = None
    """The version whose tag `revisions` guess at. If none of them exists, the default branch will do."""
    in_place: Path | None = None
    """The person's own checkout, which joins as it is."""

    def __str__(self) -> str:
        return self.repo.name


@dataclass(frozen=True)
class Pin:
    sha: str
    branch: str
    default_branch: str
    base_branch: str | None = None
    """Another branch on which the work begins."""


def split_revision(text: str) -> tuple[str, str | None]:
    """`REPO@REV` as its two parts."""
    if Path(text).is_absolute() and Path(text).exists():
        return text, None
    start = found.end() if (found := _ADDRESS_UP_TO_ITS_PATH.match(text)) else 1
    repo, _, revision = text[start:].partition("@")
    return text[:start] + repo, revision or None


def pin(home: Home, wanted: WantedRepo, path: Path, *, branch: str) -> Pin:
    if wanted.in_place:
        return _join_in_place(wanted.in_place, path, branch)
    with held_mirror(home, wanted.repo.address, wanted.repo.clone) as mirror:
        refresh_or_make_do(mirror, wanted.repo)
        default_branch = mirror.default_branch()
        revisions = [tag for tag in wanted.revisions if not wanted.tags_of or mirror.git.commit_of(tag)]
        if wanted.tags_of and not revisions:
            progress.notice(
                f"{wanted.repo.name} has no tag for {wanted.tags_of}, so this is its {default_branch} branch."
            )
        tip = f"refs/heads/{default_branch}"
        sha = _resolve(mirror, wanted.repo, revisions[0]) if revisions else mirror.git.refs(tip)[tip]
        clone_checkout(mirror, path, branch=branch, sha=sha, like=wanted.repo.clone)
        named = _branch_named(mirror, wanted.repo, revisions[0], sha) if revisions else None
    return Pin(sha, branch, default_branch, named if named not in (default_branch, branch) else None)


def _branch_named(mirror: Mirror, repo: KnownRepo, revision: str, sha: str) -> str | None:
    names = (revision.removeprefix("refs/heads/"), _without_remote(repo, revision))
    return next((name for name in names if mirror.git.refs("refs/heads").get(f"refs/heads/{name}") == sha), None)


def _without_remote(repo: KnownRepo, revision: str) -> str:
    return revision.removeprefix("origin/").removeprefix(f"{Git(repo.clone).remote()}/")


def refresh_or_make_do(mirror: Mirror, repo: KnownRepo) -> None:
    """Offline, a copy on this machine is better than nothing, as long as the person is told."""
    try:
        mirror.refresh()
    except UnreachableError as error:
        if repo.clone:
            mirror.refresh(str(repo.clone))
        elif not mirror.exists():
            raise
        progress.notice(f"{repo.name} may be out of date: it comes from this machine's copy. {error.message}")


def _resolve(mirror: Mirror, repo: KnownRepo, revision: str) -> str:
    for source in (None, str(repo.clone)) if repo.clone else (None,):
        if sha := mirror.find_commit(revision, source) or mirror.git.commit_of(_without_remote(repo, revision)):
            return sha
    names = mirror.git.run("for-each-ref", "--format=%(refname:lstrip=2)").splitlines()
    hint = did_you_mean(revision, names, otherwise="Give a branch, a tag or a commit that was pushed.")
    raise PolyError(f"{repo.name} has no revision {revision}.", hint=hint)


def _join_in_place(checkout: Path, link: Path, session_branch: str) -> Pin:
    git = Git(checkout)
    head = git.commit_of("HEAD")
    if head is None:
        raise PolyError(f"{checkout} has no commits.", hint="Make a first commit there, or leave it out.")
    remote_head = git.attempt("symbolic-ref", "--quiet", git.tracking("HEAD"))
    usual = (name for name in ("main", "master") if git.commit_of(f"refs/heads/{name}"))
    current = git.branch()
    default_branch = (remote_head or "").removeprefix(git.tracking()) or next(usual, current or "main")
    began_on = base_of_own_clone(git, current, default_branch)
    # What they committed before the session, and have not pushed, is part of the work.
    base = git.attempt("merge-base", head, git.tracking(began_on)) or head
    note_earlier_files(checkout)
    link.symlink_to(checkout)
    branch = current if current and current not in (default_branch, began_on) else session_branch
    return Pin(base, branch, default_branch, began_on if began_on != default_branch else None)
