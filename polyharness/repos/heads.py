"""Where a repo's default branch is now: looked up for a folder, fetched shallowly for a URL."""

import threading
from dataclasses import replace
from pathlib import Path

from polyharness.base import git_files
from polyharness.base.errors import PolyError
from polyharness.base.files import replacing_folder
from polyharness.base.home import Home
from polyharness.git import Git, GitError, origin_url
from polyharness.repos.address import Address
from polyharness.repos.catalogue import Member, index_folder
from polyharness.repos.mirrors import UnreachableError
from polyharness.repos.sources import Source, git_folder

_ANSWER_SECONDS = 60
_USUAL_BRANCHES = ("main", "master")
_LOCAL = "refs/heads/"


class NoCommitsError(PolyError):
    def __init__(self, member: Member) -> None:
        super().__init__(f"{member.label} has no commits.", hint="It will be indexed once it has one.")


def origin_of(folder: Path) -> Address | None:
    """The remote that a clone stands for. A bare repo is a remote in its own right."""
    data = git_folder(folder)
    url = None if data in (None, folder) else origin_url(folder)
    try:
        return Address.parse(str(folder / url) if url.startswith(".") else url) if url else None
    except PolyError:
        return None


def is_unchanged(member: Member) -> bool:
    """True of a folder whose refs were not touched, which is found out without starting git."""
    return bool(member.stamp) and member.stamp == _stamp(member, member.default_branch)


def objects_of(home: Home, member: Member) -> Git:
    if member.folder:
        return Git.at(member.folder)
    return Git(shallow_copies(home) / f"{Address.parse(member.url).key}.git", bare=True)


def shallow_copies(home: Home) -> Path:
    return index_folder(home) / "shallow"


class Heads:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._credentials: dict[str | None, dict[str, str]] = {}
        self._lock = threading.Lock()
        self._copy_locks: dict[str, threading.Lock] = {}

    def current(self, member: Member) -> Member:
        if member.folder:
            return _look_up(member, member.folder)
        with self._copy_locks.setdefault(member.identity, threading.Lock()):  # ssh and https share a copy.
            return self._fetch(member)

    def _fetch(self, member: Member) -> Member:
        copy = objects_of(self._home, member)
        assert copy.path
        env = self._credentials_for(member)
        try:
            branch, sha = _remote_head(Git(env=env), member)
            if not (copy.path.is_dir() and copy.commit_of("HEAD") == sha):
                # A new copy each time: it is no larger than a fetch, and no lock or old object is left behind.
                options = ("--quiet", "--bare", "--template=", "--no-tags", "--depth=1", f"--branch={branch}")
                with replacing_folder(copy.path) as draft:
                    Git(env=env).run("clone", *options, "--", member.url, draft)
                sha = copy.run("rev-parse", "HEAD")
        except GitError as error:
            raise UnreachableError(member.url, error) from error
        return replace(member, sha=sha, default_branch=branch)

    def _credentials_for(self, member: Member) -> dict[str, str]:
        """The token that lists an organisation also fetches it, so that no credential helper is needed."""
        from polyharness.config import load_config
        from polyharness.forges.tokens import git_credentials

        organisation = None if member.is_upstream else Source(member.source).organisation()
        if not organisation:
            return {}
        kind, host, _ = organisation
        with self._lock:
            if host not in self._credentials:
                self._credentials[host] = git_credentials(load_config(self._home), host, kind)
            return self._credentials[host]


def _remote_head(git: Git, member: Member) -> tuple[str, str]:
    def listing(pattern: str) -> list[list[str]]:
        rows = git.run("ls-remote", "--symref", "--", member.url, pattern, timeout=_ANSWER_SECONDS)
        return [row.split("\t") for row in rows.splitlines()]

    head = [target for target, ref in listing("HEAD") if ref == "HEAD"]
    if len(head) == 2 and head[0].startswith(f"ref: {_LOCAL}"):
        return head[0].removeprefix(f"ref: {_LOCAL}"), head[1]
    # HEAD can name a branch that was never pushed.
    branches = {ref.removeprefix(_LOCAL): sha for sha, ref in listing(f"{_LOCAL}*") if not sha.startswith("ref:")}
    if not branches:
        raise NoCommitsError(member)
    branch = next(name for name in (*_USUAL_BRANCHES, *branches) if name in branches)
    return branch, branches[branch]


def _look_up(member: Member, folder: Path) -> Member:
    git = Git.at(folder)
    before, tracked = _stamp(member, None), git.tracking() if not git.bare else "refs/remotes/origin/"
    rows = git.run("for-each-ref", "--format=%(refname) %(objectname) %(symref) %(HEAD)", _LOCAL, tracked)
    refs = {row[0]: row[1:] for row in (row.split(" ") for row in rows.splitlines())}
    branch = _default_branch(refs, tracked, is_bare=git.bare)
    local, remote = (refs.get(f"{prefix}{branch}", [None])[0] for prefix in (_LOCAL, tracked))
    # Someone who has fetched, and not merged, has a branch that is merely behind.
    is_behind = local and remote and local != remote and git.is_ancestor(local, remote)
    sha = (remote if is_behind else local or remote) or git.commit_of("HEAD")
    if sha is None:
        raise NoCommitsError(member)
    origin = origin_of(folder)
    url, identity = (origin.url, origin.identity) if origin else (member.place, member.place)
    stamp = _stamp(member, branch)
    is_settled = before == _stamp(member, None)
    return replace(
        member, url=url, identity=identity, sha=sha, default_branch=branch, stamp=stamp if is_settled else []
    )


def _default_branch(refs: dict[str, list[str]], tracked: str, *, is_bare: bool) -> str | None:
    """What origin calls its default. A checkout may stand on any branch, so next come the usual names."""
    named = refs.get(f"{tracked}HEAD", ["", ""])[1].removeprefix(tracked)
    branches = [ref.removeprefix(_LOCAL).removeprefix(tracked) for ref in refs if not ref.endswith("/HEAD")]
    current = [ref.removeprefix(_LOCAL) for ref, about in refs.items() if about[2] == "*"]
    order = (*current, named, *_USUAL_BRANCHES) if is_bare else (named, *_USUAL_BRANCHES, *current)
    return next((name for name in (*order, *branches) if name in branches), None)


def _stamp(member: Member, branch: str | None) -> list[str]:
    """git replaces a ref by renaming a new file over it, which shows in the file and in its folder."""
    data = member.folder and git_folder(member.folder)
    if not data or not data.is_dir():  # A worktree's refs are elsewhere.
        return []
    folders = [_LOCAL, *(f"refs/remotes/{path.name}/" for path in sorted(data.glob("refs/remotes/*")))]
    names = ["HEAD", "config", "packed-refs", "reftable", *folders]
    names += [folder + branch for folder in folders] if branch else []
    return [str(git_files.stamp(f"{data}/{name}")) for name in names]
