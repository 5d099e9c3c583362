"""A remote with no API. A pushed branch stands for the pull request, and there are no checks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from polyharness.forges.errors import ForgeError
from polyharness.forges.model import Branches, Check, Comment, HostedRepo, PullRequest
from polyharness.git import Git, GitError

_ANSWER_SECONDS = 60


def branch_tips(git: Git, url: str, *branches: str) -> dict[str, str]:
    """The remote's commit for each of `branches` that it has. A checkout fetches those, and moves no ref."""
    refs = {f"refs/heads/{branch}": branch for branch in branches}
    try:
        listing = git.run("ls-remote", "--", url, *refs, timeout=_ANSWER_SECONDS)
        tips = {ref: sha for sha, ref in (line.split("\t") for line in listing.splitlines()) if ref in refs}
        if git.path and (missing := [ref for ref, sha in tips.items() if not git.commit_of(sha)]):
            git.run("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--refmap=", "--", url, *missing)
    except GitError as error:
        hint = f"Check that `git ls-remote {url}` works without a prompt, and run the command again."
        raise ForgeError(f"Cannot reach {url}: {error.cause}", hint=hint, passing=True) from error
    return {refs[ref]: sha for ref, sha in tips.items()}


@dataclass(frozen=True)
class PlainRemote:
    url: str
    git: Git
    """A checkout, if there is one. Without it, only a fast-forward is seen to be a merge."""
    last_head: str | None = None
    """What was last pushed, by which a branch that was merged and deleted is known."""

    def describe(self) -> HostedRepo:
        return HostedRepo(self.url, self.url)

    def fork(self) -> HostedRepo:
        raise self._lacks("forks")

    def pull(self, number: int) -> PullRequest:
        raise self._lacks("numbered pull requests")

    def find_pull(self, branches: Branches) -> PullRequest | None:
        tips = branch_tips(self.git, self.url, branches.head, branches.base)
        head, base = tips.get(branches.head, self.last_head), tips.get(branches.base)
        if head and base and (head == base or (self.git.path and self.git.is_ancestor(head, base))):
            return PullRequest(None, None, "merged", branches, head, merge_sha=head)
        return (
            PullRequest(None, None, "open", branches, head, base_sha=base) if head and branches.head in tips else None
        )

    def merged_pulls(self) -> Iterator[PullRequest]:
        return iter(())

    def open_pull(self, branches: Branches, title: str, body: str, *, draft: bool) -> PullRequest:
        if (pull := self.find_pull(branches)) is None:
            raise ForgeError(f"{self.url} has no branch {branches.head}.", hint="Run `poly pr` to push it.")
        return pull

    def edit_pull(self, pull: PullRequest, *, title: str, body: str) -> None:
        """A branch has no description."""

    def mark_ready(self, pull: PullRequest) -> None:
        """A branch is never a draft."""

    def request_reviews(self, pull: PullRequest, reviewers: Sequence[str]) -> None:
        raise self._lacks("reviews")

    def comments(self, pull: PullRequest) -> list[Comment]:
        return []

    def checks(self, pull: PullRequest) -> list[Check]:
        return []

    def log(self, check: Check) -> str | None:
        return None

    def rerun(self, checks: Sequence[Check]) -> list[Check]:
        return []

    def post_status(self, pull: PullRequest, status: Check) -> None:
        raise self._lacks("statuses")

    def _lacks(self, what: str) -> ForgeError:
        return ForgeError(
            f"{self.url} is plain git, which has no {what}.",
            hint="If it is on a forge, name that under [forges] in config.toml.",
        )
