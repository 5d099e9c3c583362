"""The change under test: this checkout, and the commit that it builds on. A CI job's clone seldom has that commit."""

import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from polyharness.base import progress
from polyharness.base.errors import PolyError, UsageError
from polyharness.base.git_files import OBJECT_ID
from polyharness.delivery.downstream.ci_job import CiJob
from polyharness.git import Git, GitError
from polyharness.repos.address import Address

_DEPTHS = (50, 1000)
_FETCH_ALL = "Check out with the whole history (`fetch-depth: 0`, or `GIT_DEPTH: 0`), or give --base."


@dataclass(frozen=True)
class Upstream:
    name: str
    address: Address
    checkout: Path
    base: str
    commit: str
    """The one that is checked out, which may be a trial merge."""
    tree: str
    """With the edits to tracked files."""

    @property
    def url(self) -> str:
        return self.address.url

    def changed_paths(self) -> list[str]:
        return list(Git(self.checkout).changes(self.base, self.tree))


def read_upstream(git: Git, address: Address, job: CiJob, base: str | None) -> Upstream:
    """`git` has the credentials with which to fetch what the clone lacks."""
    assert git.path
    if (commit := git.commit_of("HEAD")) is None:
        raise PolyError(f"{git.path} has no commit.", hint="Run this step after the job's checkout.")
    history = _History(git, commit)
    if job.head and job.head != commit and not history.holds(job.head):
        hint = f"Check out {job.head[:12]}, or its merge. `pull_request_target` checks out the base by default."
        raise PolyError("This checkout does not contain the pull request's change.", hint=hint)
    tree = _tracked_tree(git, commit)
    found = history.named(base) if base else history.base_for(job)
    if not base and found == commit and tree == git.tree_of(commit) and not job.head:
        hint = "Give --base, such as the last release's tag."
        raise UsageError("This checkout is at the base commit, so there is no change to test.", hint=hint)
    return Upstream(address.name, address, git.path, found, commit, tree)


@dataclass(frozen=True)
class _History:
    git: Git
    commit: str

    @property
    def parents(self) -> list[str]:
        """The commit names them even where the clone is cut off above them."""
        headers = self.git.run("cat-file", "commit", self.commit).partition("\n\n")[0]
        return re.findall(r"(?m)^parent (\w+)$", headers)

    def holds(self, head: str) -> bool:
        return head in self.parents or self.git.is_ancestor(head, self.commit)

    def base_for(self, job: CiJob) -> str:
        parents = self.parents
        if len(parents) == 2 and parents[1] == job.head:  # A trial merge. The base branch may have moved on since.
            return self._fetched(parents[0])
        if job.base_commit:
            return self._fetched(job.base_commit)
        branches = [job.base_branch] if job.base_branch else ["HEAD", "main", "master"]
        refs = [*(self.git.tracking(one) for one in branches), *(f"refs/heads/{one}" for one in branches)]
        # A runner that keeps its clone between jobs has the base branch as it once was.
        known = None if job.head else next(filter(None, map(self.git.commit_of, refs)), None)
        try:
            tip = known or self._fetch(f"refs/heads/{job.base_branch}" if job.base_branch else "HEAD")
        except PolyError:
            if not (tip := next(filter(None, map(self.git.commit_of, refs)), "")):
                raise
        return self._fork_point(tip)

    def named(self, revision: str) -> str:
        """A commit's id is taken as it is. Of a branch or a tag, it is the last commit that the checkout shares."""
        if revision.startswith("-"):
            raise UsageError(f"{revision} is not a commit.", hint="Give --base a branch, a tag or a commit.")
        if OBJECT_ID.fullmatch(revision):
            return self._fetched(revision)
        known = self.git.commit_of(revision) or self.git.commit_of(self.git.tracking(revision))
        if not known and revision.startswith("HEAD") and self._deepen(self.commit, _DEPTHS[0]):
            known = self.git.commit_of(revision)
        return self._fork_point(known or self._fetch(revision.removeprefix(f"{self.git.remote()}/")))

    def _fork_point(self, tip: str) -> str:
        for depth in (*_DEPTHS, None):
            if (found := self.git.merge_base(tip, self.commit)) and self._is_sure(found, tip):
                return found
            if not self._deepen(tip, depth):
                break
        if found := self.git.merge_base(tip, self.commit):
            return found
        raise PolyError("This checkout shares no commit with its base.", hint=_FETCH_ALL)

    def _is_sure(self, found: str, tip: str) -> bool:
        """Where either side is cut off above it, a later commit that both share can lie hidden."""
        if found in (tip, self.commit) or not self._is_shallow:
            return True
        return not self.git.run("rev-list", "--max-parents=0", tip, self.commit, f"^{found}", "--")

    def _deepen(self, tip: str, depth: int | None) -> bool:
        if not self._is_shallow:
            return False
        progress.step("Fetching more of the history")
        how = f"--deepen={depth}" if depth else "--unshallow"
        return self.git.attempt("fetch", "--quiet", "--no-tags", how, self.git.remote(), tip, self.commit) is not None

    def _fetched(self, commit: str) -> str:
        return self.git.commit_of(commit) or self._fetch(commit)

    def _fetch(self, revision: str) -> str:
        progress.step("Fetching the base")
        depth = ["--depth=1"] if self._is_shallow else []
        try:
            self.git.run("fetch", "--quiet", "--no-tags", *depth, "--", self.git.remote(), revision)
        except GitError as error:
            raise PolyError(f"Cannot fetch the base, {revision}: {error.cause}", hint=_FETCH_ALL) from error
        return self.git.run("rev-parse", "--verify", "FETCH_HEAD^{commit}")

    @property
    def _is_shallow(self) -> bool:
        return self.git.run("rev-parse", "--is-shallow-repository") == "true"


def _tracked_tree(git: Git, commit: str) -> str:
    """Other files are mostly the job's own, such as caches and reports, and differ from one shard to the next."""
    if not git.run("--no-optional-locks", "status", "--porcelain", "--untracked-files=no"):
        return git.tree_of(commit)
    progress.notice("Uncommitted edits are tested too. A new file counts once it is added with `git add`.")
    with tempfile.TemporaryDirectory() as scratch:
        index = shutil.copy2(git.run("rev-parse", "--path-format=absolute", "--git-path", "index"), scratch)
        staging = git.with_env(GIT_INDEX_FILE=index)
        staging.run("add", "--update")
        return staging.run("write-tree")
