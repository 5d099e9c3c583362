"""The work itself: what it is for, its repos, its plan and its notes."""

from typing import Literal

from pydantic import Field

from polyharness.session.events.base import BranchName, Event, FolderName, Id, Record, Sha, Text

NoteKind = Literal["note", "decision", "failed", "handoff"]


class SessionStarted(Event):
    kind: Literal["session_started"] = "session_started"
    session: Id
    name: FolderName
    branch: BranchName
    intent: Text | None = None

    def describe(self) -> str:
        return f"started {self.name}: {self.intent}" if self.intent else f"started {self.name}"


class SessionResumed(Event):
    kind: Literal["session_resumed"] = "session_resumed"

    def describe(self) -> str:
        return "resumed the session"


class SessionClosed(Event):
    kind: Literal["session_closed"] = "session_closed"

    def describe(self) -> str:
        return "closed the session"


class RepoAdded(Event):
    kind: Literal["repo_added"] = "repo_added"
    repo: str
    url: str
    folder: FolderName
    branch: BranchName
    default_branch: BranchName
    base_sha: Sha
    read_only: bool = False
    base_branch: BranchName | None = Field(default=None, exclude_if=lambda branch: branch is None)
    """The branch on which the work began, where that is known and is not the default."""
    unrelated: list[str] = Field(default_factory=list, exclude_if=lambda repos: not repos)
    """The repos whose verdicts it has no bearing on."""

    def describe(self) -> str:
        return f"added {self.repo} at {self.base_sha[:10]}{', read-only' if self.read_only else ''}"


class RepoRemoved(Event):
    kind: Literal["repo_removed"] = "repo_removed"
    repo: str

    def describe(self) -> str:
        return f"removed {self.repo}"


class BaseMoved(Event):
    kind: Literal["base_moved"] = "base_moved"
    repo: str
    base_sha: Sha
    base_branch: BranchName | None = Field(default=None, exclude_if=lambda branch: branch is None)
    """Set when the work follows this branch from now on."""

    def describe(self) -> str:
        return f"moved {self.repo} onto {self.base_sha[:10]}"


class NoteAdded(Event):
    kind: Literal["note_added"] = "note_added"
    note_kind: NoteKind = "note"
    text: Text

    def describe(self) -> str:
        return f"{self.note_kind}: {self.text}"


class Step(Record):
    repo: str | None = None
    text: Text
    done: bool = False


class PlanSet(Event):
    """The whole plan. It replaces the one before."""

    kind: Literal["plan_set"] = "plan_set"
    steps: list[Step] = Field(default_factory=list)
    breaking: list[str] = Field(default_factory=list)
    """The repos whose change their consumers must adapt to."""
    features: list[str] = Field(default_factory=list, exclude_if=lambda repos: not repos)
    """Those that gain something. Where a tool chooses the version, they get a minor release, and not a patch."""

    def describe(self) -> str:
        return f"set the plan, {sum(step.done for step in self.steps)} of {len(self.steps)} steps done"


class SummarySet(Event):
    kind: Literal["summary_set"] = "summary_set"
    text: Text

    def describe(self) -> str:
        return f"summary: {self.text}"
