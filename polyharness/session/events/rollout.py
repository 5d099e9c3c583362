"""A rollout: what it changes and where, its limits, and each repo's way through it."""

from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from polyharness.base.text import plural
from polyharness.session.events.base import Event, Record, Sha, Text
from polyharness.session.events.landing import Version


class Bump(Record):
    ecosystem: str
    package: str
    version: Version

    def __str__(self) -> str:
        return f"{self.package} {self.version}"


class RolloutStarted(Event):
    """A later one replaces it, when the script has changed."""

    kind: Literal["rollout_started"] = "rollout_started"
    bump: Bump | None = None
    script: Text | None = None
    """Only ever shown. A machine runs the command that its own person gave it."""
    prompt: Text | None = None
    raises_floor: bool = False

    @property
    def change(self) -> str:
        parts = [self.bump and f"update to {self.bump}", self.script and f"run `{self.script}`", self.prompt]
        return " and ".join(part for part in parts if part)

    @property
    def title(self) -> str:
        """The session's intent, unless the person gave one."""
        text = f"Update {self.bump.package} to {self.bump.version}" if self.bump else self.change.strip()
        return text[:1].upper() + text[1:]

    def describe(self) -> str:
        return f"began a rollout: {self.change}"


class TargetsAdded(Event):
    kind: Literal["targets_added"] = "targets_added"
    repos: dict[str, str]
    """URLs by name, in the order in which the repos are started."""

    def describe(self) -> str:
        return f"added {plural(len(self.repos), 'repo')} to the rollout"


class RolloutSet(Event):
    """What it leaves out stays as it was, or comes from each machine's config."""

    kind: Literal["rollout_set"] = "rollout_set"
    canaries: NonNegativeInt | None = None
    max_agents: PositiveInt | None = None
    max_open: PositiveInt | None = None
    max_disk: PositiveInt | None = None
    """Bytes."""
    test: bool | None = None
    draft: bool | None = None

    @property
    def settings(self) -> dict[str, int]:
        return self.model_dump(include=set(RolloutSet.model_fields) - set(Event.model_fields), exclude_none=True)

    def describe(self) -> str:
        return f"set the rollout's {', '.join(f'{name} to {value}' for name, value in self.settings.items())}"


class CanariesApproved(Event):
    kind: Literal["canaries_approved"] = "canaries_approved"

    def describe(self) -> str:
        return "approved the canaries"


class Diff(Record):
    digest: str
    """Equal for repos whose changed lines are equal."""
    files: list[Text]
    """The first twenty."""


class Hold(Record):
    """A fix that waits for a person."""

    tree: Sha
    concerns: list[Text]
    """The first twenty."""
    passes: int | None = None


class RolloutStep(Event):
    """A repo's new state. What it says of the change holds until a later step says otherwise, or queues it again."""

    kind: Literal["rollout_step"] = "rollout_step"
    repo: str
    state: str
    reason: Text | None = None
    hint: Text | None = None
    diff: Diff | None = None
    tree: Sha | None = None
    """With the rollout's change made, and nothing fixed yet."""
    still_locked: list[Text] | None = None
    """Older versions of the package that other packages keep in the lockfiles of that tree."""
    fixed_by: str | None = None
    hold: Hold | None = None
    vetted: Sha | None = None
    """A tree in which nothing needs a person's look."""
    passes: int | None = None
    """How many tests must still pass after a fix."""

    def describe(self) -> str:
        return f"{self.repo} is {self.state}" + (f": {self.reason}" if self.reason else "")


class FixAccepted(Event):
    """It holds for that tree alone. Whatever is changed afterwards is checked again."""

    kind: Literal["fix_accepted"] = "fix_accepted"
    repo: str
    tree: Sha
    passes: int | None = None

    def describe(self) -> str:
        return f"accepted the held fix of {self.repo}"


class RepairStarted(Event):
    """A pull request's troubles are about to go to its agent. They count as sent once that has had its turn."""

    kind: Literal["repair_started"] = "repair_started"
    repo: str
    about: Text
    digests: list[str]
    """Of the failed checks."""
    comments: list[str] = Field(default_factory=list)
    """Their digests."""
    head_sha: Sha
    tree: Sha
    """What the agent is given."""
    merging: Sha | None = None
    """For a conflict, the commit of the base."""

    def describe(self) -> str:
        return f"began to repair {self.repo}: {self.about}"


class PullNoted(Event):
    """What keeps an open pull request from going on. It lasts until the next, or until the repo moves."""

    kind: Literal["pull_noted"] = "pull_noted"
    repo: str
    reason: Text | None = None
    hint: Text | None = None

    def describe(self) -> str:
        return f"status of {self.repo}: {self.reason or 'nothing is blocking it'}"


class FixLearned(Event):
    """What it took to make a repo pass. It replaces that repo's earlier one."""

    kind: Literal["fix_learned"] = "fix_learned"
    repo: str
    patch: Text
    is_whole: bool = True
    """If not, the patch is only for reading."""
    notes: list[Text] = Field(default_factory=list)

    def describe(self) -> str:
        return f"kept the fix of {self.repo} for the other repos"


class RolloutPaused(Event):
    """Why a run ended with work left. The next step of any repo outdates it."""

    kind: Literal["rollout_paused"] = "rollout_paused"
    waiting_for: str
    reason: Text
    hint: Text | None = None

    def describe(self) -> str:
        return f"paused the rollout: {self.reason}"
