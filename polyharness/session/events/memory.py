"""What a session leaves for memory, what memory offered it, and what came of that."""

from typing import Literal

from pydantic import Field

from polyharness.base.text import plural
from polyharness.session.events.base import Event, Id, Record, Sha, Text


class FootprintRecorded(Event):
    """What the session changed in a repo, less what earlier events of this kind already say."""

    kind: Literal["footprint_recorded"] = "footprint_recorded"
    repo: str
    paths: list[Text] = Field(default_factory=list)
    commits: list[Sha] = Field(default_factory=list)
    fingerprints: list[Id] = Field(default_factory=list)

    def describe(self) -> str:
        return f"recorded the changes to {self.repo} for search and blame"


class GivenLesson(Record):
    lesson: Id
    version: Id
    """The lesson's own id, or that of the correction which was current."""
    text: Text
    library: str | None = None


class BriefGiven(Event):
    kind: Literal["brief_given"] = "brief_given"
    repo: str | None
    tokens: int
    """All of the brief, its lessons included."""
    lesson_tokens: int = 0
    lessons: list[GivenLesson] = Field(default_factory=list)

    def describe(self) -> str:
        given = f"briefed {self.repo or 'the lead'} in {plural(self.tokens, 'token')}"
        return f"{given}, with {plural(len(self.lessons), 'lesson')}" if self.lessons else given


class MemoryRead(Event):
    """An agent used one of the memory tools."""

    kind: Literal["memory_read"] = "memory_read"
    tool: str
    query: Text
    tokens: int
    lesson_tokens: int = 0
    offered: list[Text] = Field(default_factory=list)
    """The ids of the sessions and imports that the answer listed."""
    opened: list[Text] = Field(default_factory=list)
    """The ids of those that it gave in full."""
    lessons: list[GivenLesson] = Field(default_factory=list)

    def describe(self) -> str:
        return f"{self.tool.replace('_', ' ')}: {self.query}"


class LessonsOffered(Event):
    """An agent was told of lessons between its briefs."""

    kind: Literal["lessons_offered"] = "lessons_offered"
    repo: str | None
    cause: str
    """`failure`, or a `correction` of what it was given before."""
    lesson_tokens: int
    lessons: list[GivenLesson] = Field(default_factory=list)
    withdrawn: list[Id] = Field(default_factory=list)
    failing: list[str] = Field(default_factory=list)
    """The repos that it was sent to fix. It was then also asked for a lesson about `error`."""
    error: Text | None = None
    is_ci_only: bool = False

    def describe(self) -> str:
        agent, count = self.repo or "the lead", len(self.lessons) + len(self.withdrawn)
        if self.cause == "correction":
            return f"told {agent} that {plural(count, 'lesson')} had changed"
        return f"gave {agent} {plural(count, 'lesson')} about a failure" if count else f"asked {agent} for a lesson"


class FixTested(Event):
    """The first test after the turn of an agent that was asked for a lesson."""

    kind: Literal["fix_tested"] = "fix_tested"
    repo: str | None
    passed: bool
    helped: list[Id] = Field(default_factory=list)
    """The versions of the lessons that the agent had been given about the failure that is now gone."""

    def describe(self) -> str:
        return f"found that the fix in {self.repo} {'worked' if self.passed else 'did not work'}"


class FileReviewed(Event):
    """A person has checked a file. The mark holds only while the file has this content."""

    kind: Literal["file_reviewed"] = "file_reviewed"
    repo: str
    path: Text
    blob: Sha | None
    """None for a file that the session deleted."""

    def describe(self) -> str:
        return f"reviewed {self.path} in {self.repo}"
