"""What every forge's replies are turned into."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Self

Visibility = Literal["public", "internal", "private"]
PullState = Literal["open", "closed", "merged"]
CheckState = Literal["passed", "failed", "pending", "skipped"]
MergeMethod = Literal["merge", "squash", "rebase"]
MergeStanding = Literal["clean", "mergeable", "blocked", "unknown"]
"""The forge's own word. `mergeable` is that its rules are met, and `clean` that no check at all fails or runs."""


@dataclass(frozen=True)
class HostedRepo:
    path: str
    """`owner/name`, with any subgroups between."""
    clone_url: str
    ssh_url: str | None = None
    default_branch: str | None = None
    visibility: Visibility = "private"
    """`internal` is anyone with an account on that forge. Where the forge does not say, `private`."""
    archived: bool = False
    fork: bool = False
    can_push: bool | None = None
    """None where the forge does not say."""
    description: str | None = None


@dataclass(frozen=True)
class Branches:
    """What a pull request would merge, and into what."""

    head: str
    base: str
    fork: str | None = None
    """The path of the repo that holds `head`, if that is not the repo itself."""


@dataclass(frozen=True)
class PullRequest:
    number: int | None
    """None on plain git, as is the URL."""
    url: str | None
    state: PullState
    branches: Branches
    head_sha: str
    title: str = ""
    body: str = ""
    draft: bool = False
    author: str | None = None
    conflicts: bool | None = None
    """None where the forge has not worked it out. git can then tell, from `base_sha`."""
    base_sha: str | None = None
    merge_sha: str | None = None
    merged_at: datetime | None = None
    stack_base: str | None = None
    """Where it is one of a stack of pull requests, the branch that they all merge into."""


@dataclass(frozen=True)
class Reviews:
    approved_by: tuple[str, ...] = ()
    changes_requested_by: tuple[str, ...] = ()
    unresolved_threads: int = 0


@dataclass(frozen=True)
class RequiredCheck:
    name: str
    pattern: str
    """A regular expression. Some check must match it, and all that do must pass."""

    @classmethod
    def named(cls, name: str) -> Self:
        return cls(name, re.escape(name))

    def matches(self, context: str) -> bool:
        return re.fullmatch(self.pattern, context, re.DOTALL) is not None


@dataclass(frozen=True)
class MergeRules:
    """What the repo asks of one pull request, and how far that is met."""

    methods: tuple[MergeMethod, ...]
    """Those that it allows, the one that it prefers first."""
    reviews: Reviews = Reviews()
    lacks_approval: str | None = None
    """The approvals that are missing, in words."""
    lacks: tuple[str, ...] = ()
    """What else someone must do first, in words that can follow "waiting for"."""
    blocked_by: tuple[str, ...] = ()
    """The links of pull requests that must merge first."""
    unchecked: tuple[str, ...] = ()
    """Rules that only the forge can judge, and only for the head that merges."""
    required_checks: tuple[RequiredCheck, ...] = ()
    dismisses_approvals: bool | None = False
    """Whether a push takes away approvals that are needed. None where the token may not know."""
    standing: MergeStanding = "unknown"
    needs_update: bool = False
    """The forge wants its base merged in before it may merge."""
    ready_at: datetime | None = None
    """When it ceased to be a draft, on a forge where that starts checks."""
    names_statuses: bool = True
    """Whether a rule can ask for one status by its name. Otherwise a status is only one more job of the CI."""
    has_queue: bool = False
    is_queued: bool = False
    queue_sha: str | None = None
    """The trial merge that the queue is checking, where required statuses must be posted again."""


@dataclass(frozen=True)
class Check:
    name: str
    state: CheckState
    """`skipped` also covers a failure that the repo's own CI allows."""
    url: str | None = None
    summary: str | None = None
    job: str | None = None
    """How its own forge finds its log and runs it again. None for a bare status."""
    workflow: str | None = None
    """What it is a job of, where the jobs' names differ from one run to the next."""
    context: str | None = None
    """Its name in a branch's rules, where that is another."""
    needs_person: bool = False
    """It is pending, and does not end by itself."""
    is_hidden: bool = False
    """It stands for whatever checks the token may not read."""


@dataclass(frozen=True)
class Comment:
    author: str
    text: str
    url: str | None = None
    path: str | None = None
    line: int | None = None
