"""Pushes and pull requests: an intent before each effect, and an outcome after."""

from typing import Annotated, Literal

from pydantic import Field

from polyharness.session.events.base import BranchName, Event, Sha, Text

WebUrl = Annotated[str, Field(pattern=r"^https?://[^\s<>]+$")]


class LandingOrderSet(Event):
    """How the session's repos stood to each other at the latest `poly pr`. It replaces the one before."""

    kind: Literal["landing_order_set"] = "landing_order_set"
    waves: list[list[str]] = Field(default_factory=list)
    upstreams: dict[str, list[str]] = Field(default_factory=dict)
    """The direct ones."""

    def describe(self) -> str:
        return f"landing order: {', then '.join(' and '.join(wave) for wave in self.waves)}"


class Forked(Event):
    kind: Literal["forked"] = "forked"
    repo: str
    fork: str

    def describe(self) -> str:
        return f"forked {self.repo} as {self.fork}"


class PushStarted(Event):
    kind: Literal["push_started"] = "push_started"
    repo: str
    branch: BranchName
    sha: Sha

    def describe(self) -> str:
        return f"began to push {self.repo}"


class Pushed(Event):
    kind: Literal["pushed"] = "pushed"
    repo: str
    branch: BranchName
    sha: Sha

    def describe(self) -> str:
        return f"pushed {self.sha[:10]} to {self.branch} of {self.repo}"


class PullRequestStarted(Event):
    kind: Literal["pull_request_started"] = "pull_request_started"
    repo: str

    def describe(self) -> str:
        return f"began to open a pull request for {self.repo}"


class PullRequestSet(Event):
    """A repo's pull request, opened, adopted or updated. It replaces the one before."""

    kind: Literal["pull_request_set"] = "pull_request_set"
    repo: str
    number: int | None = None
    """None on plain git, where the branch stands for the pull request."""
    url: WebUrl | None = None
    title: Text = ""
    branch: BranchName
    base: BranchName
    fork: str | None = None
    head_sha: Sha
    tree: Sha | None = None
    """That of the head, by which a machine with no checkout finds its verdict."""
    commits: list[Sha] = Field(default_factory=list)
    """Those that it adds to its base, oldest first."""

    def describe(self) -> str:
        return f"pull request for {self.repo} at {self.head_sha[:10]}: {self.url or self.branch}"


class CiSeen(Event):
    """Recorded when a repo's result differs from the last that anyone saw."""

    kind: Literal["ci_seen"] = "ci_seen"
    repo: str
    head_sha: Sha | None = None
    state: str
    reason: Text | None = None
    merge_sha: Sha | None = None
    """Set once the pull request is seen to be merged."""
    rules: Text | None = None
    """Its reviews, and what the forge demands, in words."""

    def describe(self) -> str:
        reason, rules = f", {self.reason}" if self.reason else "", f"; {self.rules}" if self.rules else ""
        return f"CI of {self.repo}: {self.state}{reason}{rules}"


class ChecksExplained(Event):
    """A red consumer's head was tried with the released upstreams, as its CI has them."""

    kind: Literal["checks_explained"] = "checks_explained"
    repo: str
    head_sha: Sha
    with_releases: str
    """`passes`, `fails` or `cannot_install`."""
    failures: list[Text] = Field(default_factory=list)
    """The first hundred tests that fail so."""
    packages: list[str] = Field(default_factory=list)
    """Those that it has from the session's upstreams."""
    waits: dict[str, bool] = Field(default_factory=dict)
    """By failed check, whether that outcome accounts for it."""

    def describe(self) -> str:
        return f"tried {self.repo} with its released upstreams: it {self.with_releases.replace('_', ' ')}"
