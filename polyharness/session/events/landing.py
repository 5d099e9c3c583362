"""Merges and releases: an intent before each effect, and an outcome after."""

from typing import Annotated, Literal

from pydantic import Field

from polyharness.session.events.base import Event, Id, Sha

Version = Annotated[str, Field(pattern=r"^[0-9][0-9A-Za-z.+-]*$")]
Tag = Annotated[str, Field(pattern=r"^[0-9A-Za-z_@][0-9A-Za-z_@/.+-]*$")]


class LandingStarted(Event):
    kind: Literal["landing_started"] = "landing_started"
    heads: dict[str, Sha] = Field(default_factory=dict)
    """What the person agreed to merge."""
    accepted: list[str] = Field(default_factory=list)
    """The repos that may merge though they are not green."""
    following: list[str] = Field(default_factory=list)
    """Consumers with no pull request, for which the landing may open one."""

    def describe(self) -> str:
        return "began to land" + (
            f", accepting {', '.join(self.accepted)} even if checks fail" if self.accepted else ""
        )


class LandingFinished(Event):
    kind: Literal["landing_finished"] = "landing_finished"

    def describe(self) -> str:
        return "everything has landed"


class MergeStarted(Event):
    kind: Literal["merge_started"] = "merge_started"
    repo: str
    head_sha: Sha
    known: dict[str, list[Version]] = Field(default_factory=dict)
    """By `ecosystem:package`, versions that were in the registry already, and so cannot hold the change."""

    def describe(self) -> str:
        return f"began to merge {self.repo} at {self.head_sha[:10]}"


class Merged(Event):
    """Recorded by whoever first sees it, so its author need not be the one who merged."""

    kind: Literal["merged"] = "merged"
    repo: str
    head_sha: Sha
    merge_sha: Sha

    def describe(self) -> str:
        return f"{self.repo} is merged as {self.merge_sha[:10]}"


class ReleaseStarted(Event):
    kind: Literal["release_started"] = "release_started"
    repo: str
    merge_sha: Sha
    package: str = ""

    def describe(self) -> str:
        return f"began the release command of {self.repo}"


class ReleaseCut(Event):
    """The release command succeeded, and is not run again for this merge and package."""

    kind: Literal["release_cut"] = "release_cut"
    repo: str
    merge_sha: Sha
    package: str = ""

    def describe(self) -> str:
        return f"ran the release command of {self.repo}"


class Released(Event):
    kind: Literal["released"] = "released"
    repo: str
    merge_sha: Sha
    ecosystem: str
    package: str
    version: Version
    tag: Tag | None = None

    def describe(self) -> str:
        return f"{self.package} {self.version} is released"


class RevertOpened(Event):
    """In the session that undoes another."""

    kind: Literal["revert_opened"] = "revert_opened"
    session: Id
    waves: list[list[str]] = Field(default_factory=list)
    """The order in which it lands: that of the other session, reversed."""

    def describe(self) -> str:
        return f"opened to revert the session {self.session[:6]}"
