"""What every forge's replies are turned into."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

Visibility = Literal["public", "internal", "private"]
PullState = Literal["open", "closed", "merged"]
CheckState = Literal["passed", "failed", "pending", "skipped"]
MergeMethod = Literal["merge", "squash", "rebase"]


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


@dataclass(frozen=True)
class MergeRules:
    """What the repo asks of one pull request, apart from its checks."""

    methods: tuple[MergeMethod, ...]
    """Those that it allows, the one that it prefers first."""
    lacks: str | None = None
    """The reviews that are missing, in words."""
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


@dataclass(frozen=True)
class Comment:
    author: str
    text: str
    url: str | None = None
    path: str | None = None
    line: int | None = None
