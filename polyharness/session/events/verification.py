"""What `poly verify` found. A verdict holds only for the trees that it names."""

from typing import Literal

from pydantic import Field

from polyharness.base.text import plural
from polyharness.session.events.base import Event, Sha, Text


class Verified(Event):
    kind: Literal["verified"] = "verified"
    repo: str
    verdict: str
    """A reader treats anything but `pass` as not green."""
    reason: Text
    owners: list[str] = Field(default_factory=list)
    breaks_base: bool | None = False
    new_failures: list[Text] = Field(default_factory=list)
    """The first hundred."""
    trees: dict[str, Sha]
    """Of the repo and of each upstream, with uncommitted work."""
    changed: list[str] = Field(default_factory=list)
    """Those of `trees` that differed from their base."""
    unrelated: list[str] = Field(default_factory=list)
    """The session's other repos at the time."""

    def describe(self) -> str:
        return f"verified {self.repo}: {self.verdict}. {self.reason}"


class CommentsSent(Event):
    """Review comments that `poly fix` has given to an agent, and will not give again."""

    kind: Literal["comments_sent"] = "comments_sent"
    repo: str
    digests: list[str]

    def describe(self) -> str:
        return f"sent {plural(len(self.digests), 'review comment')} to the agent of {self.repo}"
