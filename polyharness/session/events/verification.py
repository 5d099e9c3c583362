"""What `poly verify` found. A verdict holds only for the trees that it names."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from polyharness.base.text import plural
from polyharness.session.events.base import Event, Sha, Text


@dataclass(frozen=True)
class Counts:
    passed: int
    failed: int
    skipped: int

    def __str__(self) -> str:
        return ", ".join(f"{count:,} {word}" for word, count in vars(self).items() if count or word == "passed")


@dataclass(frozen=True)
class StepResult:
    project: Text
    step: str
    """build, types, lint or test."""
    passed: bool
    tests: Counts | None = None
    """None for a step that counts none."""
    as_before: bool = False
    """It fails, and in the same way as in the control."""

    def __str__(self) -> str:
        name = self.step if self.project == "." else f"{self.project} {self.step}"
        if self.tests and (self.passed or self.tests.failed):
            return f"{name}: {self.tests}"
        return f"{name}: {'passed' if self.passed else 'fails as before' if self.as_before else 'failed'}"


@dataclass(frozen=True)
class Unchecked:
    path: Text
    reason: Text


@dataclass(frozen=True)
class MixedPair:
    """Two changed repos on either side of an API, and whether each works while the other is still as it was."""

    provider: str
    consumer: str
    provider_first: bool | None
    consumer_first: bool | None
    """For both, None if it is not known."""
    tested: bool
    """If not, only their contracts were compared."""

    def __str__(self) -> str:
        sides = {self.provider: self.provider_first, self.consumer: self.consumer_first}
        safe, unknown = ([name for name in sides if sides[name] is answer] for answer in (True, None))
        how = "" if self.tested else ", judging only by their routes and contracts"
        if len(safe) == 2:
            return f"{self.provider} and {self.consumer} can be deployed in either order{how}"
        if safe:
            (other,) = sides.keys() - safe
            return f"{safe[0]} must be deployed before {other}{how}"
        can = "is known to be safe to deploy" if unknown else "can be deployed"
        return f"neither {self.provider} nor {self.consumer} {can} without the other{how}"


@dataclass(frozen=True)
class BrokenUse:
    """A line that needs something which a provider's head does not have."""

    repo: str
    file: Text
    line: int
    provider: str
    what: Text

    def __str__(self) -> str:
        return f"{self.repo}: {self.file}:{self.line}: {self.what}"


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
    steps: list[StepResult] = Field(default_factory=list)
    """Of the candidate."""
    broken_uses: list[BrokenUse] = Field(default_factory=list)
    """The first hundred."""
    outside_callers: dict[str, Sha] = Field(default_factory=dict)
    """The repos outside the session whose lines it names, each with the commit at which it was searched."""
    unchecked: list[Unchecked] = Field(default_factory=list)
    known_failures: list[Text] = Field(default_factory=list)
    """Of both lists too, the first hundred."""
    pairs: list[MixedPair] = Field(default_factory=list)
    """With the providers that it calls."""
    providers: list[str] = Field(default_factory=list)
    """The session's other repos whose services its tests need."""

    def describe(self) -> str:
        return f"verified {self.repo}: {self.verdict}. {self.reason}"


class FailuresAccepted(Event):
    """Tests that fail without the session's change too, and that no longer keep the repo from passing."""

    kind: Literal["failures_accepted"] = "failures_accepted"
    repo: str
    digests: list[str]
    """Of their ids, which redaction could change."""

    def describe(self) -> str:
        return f"accepted {plural(len(self.digests), 'known failure')} in {self.repo}"


class CommentsSent(Event):
    """Review comments that `poly fix` has given to an agent, and will not give again."""

    kind: Literal["comments_sent"] = "comments_sent"
    repo: str
    digests: list[str]

    def describe(self) -> str:
        return f"sent {plural(len(self.digests), 'review comment')} to the agent of {self.repo}"
