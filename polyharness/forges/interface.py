"""What poly needs from a forge. tests/forges/test_contract.py holds every implementation to it."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from polyharness.base.errors import PolyError
from polyharness.forges.model import Branches, Check, Comment, HostedRepo, MergeMethod, MergeRules, PullRequest


class ForgeError(PolyError):
    """`status` is the HTTP status, if there was an answer. A `passing` failure may fix itself."""

    def __init__(self, message: str, *, hint: str, status: int | None = None, passing: bool = False) -> None:
        super().__init__(message, hint=hint)
        self.status = status
        self.passing = passing


class Forge(Protocol):
    """One host."""

    def login(self) -> str:
        """Whose token this is: a user's name, or "an app". Raises if there is none, or if it is refused."""

    def repos(self, owner: str) -> Iterator[HostedRepo]:
        """All that the token can see of an organisation, a user, or a group with its subgroups."""

    def remote(self, path: str) -> "Remote": ...

    def polling_pause(self) -> float:
        """Seconds that a watcher must now rest, to leave most of the forge's rate limit to other tools."""


class Remote(Protocol):
    """One repo on a forge."""

    def describe(self) -> HostedRepo: ...

    def fork(self) -> HostedRepo:
        """The user's fork, made if there is none. It can take some seconds more to accept a push."""

    def pull(self, number: int) -> PullRequest: ...

    def find_pull(self, branches: Branches) -> PullRequest | None:
        """The open pull request for `branches`, or else one that has ended."""

    def merged_pulls(self) -> Iterator[PullRequest]:
        """The most recently updated first. Pages are read as they are needed."""

    def open_pull(self, branches: Branches, title: str, body: str, *, draft: bool) -> PullRequest:
        """Where drafts are not on offer, the result is an ordinary pull request."""

    def edit_pull(self, pull: PullRequest, *, title: str, body: str) -> None: ...

    def mark_ready(self, pull: PullRequest) -> None: ...

    def request_reviews(self, pull: PullRequest, reviewers: Sequence[str]) -> None:
        """Adds to those already asked. A team is `org/team`."""

    def comments(self, pull: PullRequest) -> list[Comment]:
        """What people wrote in reviews and under the pull request, less what is known to be resolved."""

    def may_write(self, login: str) -> bool:
        """Whether that account is known to have the right to push to this repo."""

    def keep_report(self, pull: PullRequest, topic: str, text: str) -> None:
        """Write the token's one comment on `topic`, or bring it up to date. `comments` leaves it out."""

    def checks(self, pull: PullRequest) -> list[Check]:
        """The newest result of every check of the head commit, and of no other commit."""

    def log(self, check: Check) -> str | None:
        """The end of its log, if the forge has it."""

    def rerun(self, checks: Sequence[Check]) -> list[Check]:
        """Returns those that were started again. The rest can only be rerun where they ran."""

    def post_status(self, pull: PullRequest, status: Check) -> None:
        """Nothing is posted where the status alone would pass for a run of the CI."""

    def merge_rules(self, pull: PullRequest) -> MergeRules: ...

    def approvals_needed(self, branch: str) -> int:
        """By a pull request into `branch` that is yet to be opened."""

    def requires_signatures(self, branch: str) -> bool:
        """Of the commits that are to reach `branch`. False where the token may not know."""

    def merge(self, pull: PullRequest, method: MergeMethod, message: str | None = None) -> None:
        """Merge it, or put it in the repo's queue. Raises if its head has moved, and never overrides a rule.

        `message` is for a squash, in the place of the forge's own. A queue does not take one.
        """
