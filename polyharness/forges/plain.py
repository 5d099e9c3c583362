"""A remote with no API. A pushed branch stands for the pull request, and there are no checks."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from polyharness.base.text import shorten
from polyharness.forges.interface import ForgeError
from polyharness.forges.model import Branches, Check, Comment, HostedRepo, MergeMethod, MergeRules, PullRequest
from polyharness.git import Git, GitError, head_commit

_ANSWER_SECONDS = 60
_MOST_SUSPECTS = 100
_AGAIN = "Look at the remote, and run the command again."


def branch_tips(git: Git, url: str, *branches: str) -> dict[str, str]:
    """The remote's commit for each of `branches` that it has. A checkout fetches those, and moves no ref."""
    refs = {f"refs/heads/{branch}": branch for branch in branches}
    try:
        listing = git.run("ls-remote", "--", url, *refs, timeout=_ANSWER_SECONDS)
        tips = {ref: sha for sha, ref in (line.split("\t") for line in listing.splitlines()) if ref in refs}
        here = git.path and head_commit(git.path)
        if git.path and (missing := [ref for ref, sha in tips.items() if sha != here and not git.commit_of(sha)]):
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
    unopened: dict[Branches, dict[str, str]] = field(default_factory=dict, compare=False)
    """The tips that it had where `find_pull` found no branch."""

    def describe(self) -> HostedRepo:
        return HostedRepo(self.url, self.url)

    def fork(self) -> HostedRepo:
        raise self._lacks("forks")

    def pull(self, number: int) -> PullRequest:
        raise self._lacks("numbered pull requests")

    def find_pull(self, branches: Branches) -> PullRequest | None:
        tips = branch_tips(self.git, self.url, branches.head, branches.base)
        if branches.head not in tips:
            self.unopened[branches] = tips
        head, base = tips.get(branches.head, self.last_head), tips.get(branches.base)
        if head and base and (head == base or (self.git.path and self.git.is_ancestor(head, base))):
            return PullRequest(None, None, "merged", branches, head, merge_sha=self._merge_of(head, base))
        if head and base and self.git.path and (squash := self._squash_of(head, base)):
            return PullRequest(None, None, "merged", branches, head, merge_sha=squash)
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

    def may_write(self, login: str) -> bool:
        return False

    def keep_report(self, pull: PullRequest, topic: str, text: str) -> None:
        raise self._lacks("comments")

    def checks(self, pull: PullRequest) -> list[Check]:
        return []

    def log(self, check: Check) -> str | None:
        return None

    def rerun(self, checks: Sequence[Check]) -> list[Check]:
        return []

    def post_status(self, pull: PullRequest, status: Check) -> None:
        raise self._lacks("statuses")

    def merge_rules(self, pull: PullRequest) -> MergeRules:
        """Only a merge commit leaves a trace by which anyone can tell that the branch has landed."""
        return MergeRules(("merge",))

    def approvals_needed(self, branch: str) -> int:
        return 0

    def requires_signatures(self, branch: str) -> bool:
        return False

    def merge(self, pull: PullRequest, method: MergeMethod, message: str | None = None) -> None:
        """The base must be in the head already, so the merge has the very tree that was checked."""
        head, branches = pull.head_sha, pull.branches
        tips = branch_tips(self.git, self.url, branches.head, branches.base)
        base = tips.get(branches.base)
        if tips.get(branches.head) != head or not base or not self.git.is_ancestor(base, head):
            raise ForgeError(f"{branches.head} or {branches.base} has moved.", hint=_AGAIN, status=409)
        merge = self.git.commit_tree(f"{head}^{{tree}}", [base, head], f"Merge branch '{branches.head}'")
        try:
            self.git.run("push", "--quiet", "--no-follow-tags", "--", self.url, f"{merge}:refs/heads/{branches.base}")
        except GitError as error:
            lost_race = branch_tips(self.git, self.url, branches.base).get(branches.base) != base
            message = f"{self.url} refuses the push to {branches.base}: {shorten(error.stderr, 400)}"
            raise ForgeError(message, hint=_AGAIN, status=409 if lost_race else None) from error

    def _merge_of(self, head: str, base: str) -> str:
        """The commit by which `head` came into the base's own line: itself, after a fast-forward."""
        if head == base:
            return head
        git = self.git.about(head, base)
        line = git.run("rev-list", "--first-parent", "--parents", f"{head}..{base}", "--").splitlines()
        later = set(git.run("rev-list", "--ancestry-path", f"{head}..{base}", "--").split())
        oldest, parent, *_ = [row.split() for row in line if row.split()[0] in later][-1]
        return head if parent == head else oldest

    def _squash_of(self, head: str, base: str) -> str | None:
        """After a squash or a rebase by hand: the first commit of the base to which `head` has nothing to add."""
        if self.git.is_ancestor(base, head):
            return None
        git = self.git.about(head, base)
        changed = git.attempt("diff", "--name-only", "--no-renames", "-z", f"{base}...{head}", "--") or ""
        if not (paths := [path for path in changed.split("\0") if path and "\n" not in path]):
            return None
        # Later commits may change the same lines again, so each one that touches those files is tried.
        asking = ("--literal-pathspecs", "rev-list", "--first-parent", f"--max-count={_MOST_SUSPECTS}", "--stdin")
        suspects = git.run(*asking, stdin=os.fsencode("\n".join([f"{head}..{base}", "--", *paths, ""]))).split()
        for commit in reversed(suspects):
            merged = git.attempt("merge-tree", "--write-tree", "--no-messages", "--end-of-options", commit, head)
            if merged and merged == git.tree_of(commit):
                return commit
        return None

    def _lacks(self, what: str) -> ForgeError:
        return ForgeError(
            f"{self.url} is plain git, which has no {what}.",
            hint="If it is on a forge, name that under [forges] in config.toml.",
        )
