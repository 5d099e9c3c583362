"""A repo's own past: its commits, or the pull requests that its forge has merged."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice

from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.config import load_config
from polyharness.forges import forge_for
from polyharness.git import Git
from polyharness.memory import marks
from polyharness.memory.document import Document, derived_id
from polyharness.memory.imports.importer import Gone, Imported
from polyharness.repos.catalogue import by_name, load_members
from polyharness.repos.known import KnownRepo
from polyharness.repos.mirrors import held_mirror

_MOST_PATHS = 50
_LOG = (
    *("log", "--no-show-signature", "--encoding=UTF-8", "--no-renames", "--diff-merges=first-parent", "--root"),
    *("--name-only", "-z", "--format=%x00%x01%H%n%P%n%at%n%aN <%aE>%n%B"),
)
_TRAILER = re.compile(r"^[A-Z][\w-]*-(by|By|Id|on): .*$", re.MULTILINE)
_TEMPLATE_COMMENT = re.compile(r"<!--.*?(-->|\Z)", re.DOTALL)


@dataclass(frozen=True)
class _Commit:
    sha: str
    is_merge: bool
    time: float
    author: str
    message: str
    paths: list[str]


@dataclass(frozen=True)
class CommitImporter:
    home: Home
    repo: KnownRepo
    limit: int
    mirrors = False

    @property
    def source(self) -> str:
        return f"commits:{self.repo.name}"

    def documents(self, revisions: Mapping[str, str | None], report: Imported) -> Iterator[Document | Gone]:
        with _history(self.home, self.repo) as (git, branch):
            newest = git.run("rev-list", f"--max-count={self.limit + 1}", branch, "--").split()
            wanted = [sha for sha in newest[: self.limit] if sha not in revisions]
            commits = _read_commits(git, wanted)
            purged = _purged(git, branch, revisions.keys() - newest)
        yield from map(Gone, purged)
        report.unchanged += len(newest[: self.limit]) - len(wanted)
        if newest[self.limit :]:
            report.skip("past --limit", f"{newest[-1][:10]} and all before it")
        for commit in commits:
            subject, _, body = _TRAILER.sub("", commit.message).strip().partition("\n")
            if commit.is_merge and subject.startswith("Merge ") and "'" not in subject.partition("request")[2]:
                subject, _, body = body.strip().partition("\n")  # The pull request's title, if there was one.
            if not subject:
                report.skip("no message of its own", commit.sha[:10])
                continue
            pull = marks.pull_request_merged_by(commit.message, self.repo.address.name)
            yield Document(
                id=commit.sha,
                kind="commit",
                title=subject,
                text=body.strip(),
                repos=[self.repo.name],
                paths=commit.paths,
                people=[commit.author],
                state="merged",
                time=commit.time,
                marks=[marks.commit(commit.sha), *filter(None, [pull])],
            )


@dataclass(frozen=True)
class PullRequestImporter:
    home: Home
    repo: KnownRepo
    limit: int
    mirrors = False

    @property
    def source(self) -> str:
        return f"pull-requests:{self.repo.name}"

    def documents(self, revisions: Mapping[str, str | None], report: Imported) -> Iterator[Document]:
        address = self.repo.address
        if (forge := forge_for(load_config(self.home), address.host)) is None:
            report.skip("on no known forge, so try --commits", self.repo.name)
            return
        pulls = list(islice(forge.remote(address.path).merged_pulls(), self.limit + 1))
        if pulls[self.limit :]:
            report.skip("past --limit", f"#{pulls.pop().number} and all before it")
        paths = self._paths_of([pull.merge_sha for pull in pulls if pull.merge_sha])
        for pull in pulls:
            shas = filter(None, (pull.merge_sha, pull.head_sha))
            yield Document(
                id=derived_id(address.identity, str(pull.number)),
                kind="pull_request",
                title=pull.title,
                text=_TEMPLATE_COMMENT.sub("", pull.body).strip(),
                repos=[self.repo.name],
                paths=paths.get(pull.merge_sha or "", []),
                people=[pull.author] if pull.author else [],
                state="merged",
                time=pull.merged_at.timestamp() if pull.merged_at else None,
                location=pull.url,
                marks=[*map(marks.commit, shas), marks.pull_request(address.name, pull.number or 0)],
            )

    def _paths_of(self, merges: Sequence[str]) -> dict[str, list[str]]:
        """From git, since a forge would take a request for each."""
        with suppress(PolyError), _history(self.home, self.repo) as (git, _):
            return {commit.sha: commit.paths for commit in _read_commits(git, merges)}
        return {}


@contextmanager
def _history(home: Home, repo: KnownRepo) -> Iterator[tuple[Git, str]]:
    """A repo with its whole history, and its default branch. The graph's own copy of a remote has one commit."""
    member = by_name(load_members(home) or ()).get(repo.name)
    if member and member.folder and member.sha:
        yield Git.at(member.folder), member.sha
        return
    with held_mirror(home, repo.address, repo.clone) as mirror:
        mirror.refresh()
        yield mirror.git, f"refs/heads/{mirror.default_branch()}"


def _purged(git: Git, branch: str, commits: set[str]) -> set[str]:
    """Those that a rewrite has taken off the branch. A shallow clone cannot tell."""
    if not commits or git.run("rev-parse", "--is-shallow-repository") == "true":
        return set()
    return commits.difference(git.run("rev-list", branch, "--").split())


def _read_commits(git: Git, shas: Sequence[str]) -> list[_Commit]:
    if not (shas := [sha for sha in shas if sha.isalnum()]):
        return []
    log = git.read(*_LOG, "--no-walk=unsorted", "--ignore-missing", "--stdin", stdin="\n".join([*shas, ""]).encode())
    commits = []
    for record in log.decode(errors="replace").split("\0\x01")[1:]:
        header, *names = record.split("\0")
        sha, parents, time, author, message = header.split("\n", 4)
        paths = [name.lstrip("\n") for name in names if name.strip()][:_MOST_PATHS]
        seconds = int(time) if time.isdecimal() and len(time) <= 11 else 0
        commits.append(_Commit(sha, " " in parents, seconds, author, message, paths))
    return commits
