"""Lessons as they now stand, folded from their records."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from polyharness.base.home import Home
from polyharness.memory.document import Document, Section
from polyharness.memory.index.writer import IndexWriter
from polyharness.memory.lessons.records import Finding, LessonFolder, LessonRecord
from polyharness.session.events.memory import GivenLesson

LESSONS = "lessons"


@dataclass(frozen=True)
class Lesson:
    id: str
    audience: str
    current: LessonRecord
    """The record that added it, or its latest correction."""
    finding: Finding
    history: list[LessonRecord]

    @property
    def is_retired(self) -> bool:
        """A correction brings a retired lesson back."""
        return any(record.kind == "retired" for record in self.history[self.history.index(self.current) :])

    @property
    def confirmations(self) -> int:
        """Of what it says now, and each person's counts once in each session."""
        confirming = (r for r in self.history if r.kind == "confirmed" and r.about == self.current.id)
        return len({(record.author.person, record.session) for record in confirming})


def read_lessons(home: Home, audiences: Iterable[str]) -> dict[str, Lesson]:
    """Oldest first."""
    lessons = []
    for audience in audiences:
        histories: defaultdict[str, list[LessonRecord]] = defaultdict(list)
        for record in sorted(LessonFolder.of(home, audience).records(), key=lambda record: (record.time, record.id)):
            histories[record.lesson].append(record)
        lessons += [lesson for id, history in histories.items() if (lesson := _fold(id, audience, history))]
    return {lesson.id: lesson for lesson in sorted(lessons, key=lambda lesson: lesson.history[0].time)}


def move_lesson(home: Home, lesson: Lesson, audience: str) -> None:
    if lesson.audience != audience:
        for record in lesson.history:
            LessonFolder.of(home, audience).add(record)
        for record in lesson.history:
            LessonFolder.of(home, lesson.audience).path(record.id).unlink(missing_ok=True)


def fate(lessons: Mapping[str, Lesson], given: GivenLesson) -> str | None:
    """`corrected` or `retired`, if that has happened to what an agent was given."""
    if (lesson := lessons.get(given.lesson)) is None:
        return None
    return "corrected" if lesson.current.id != given.version else "retired" if lesson.is_retired else None


def index_lessons(index: IndexWriter, lessons: Iterable[Lesson]) -> None:
    gone = index.stamps(LESSONS)
    for lesson in lessons:
        if not lesson.is_retired and gone.pop(lesson.id, None) != (stamp := f"{lesson.audience} {lesson.current.id}"):
            index.put(LESSONS, _document(lesson), stamp=stamp, audience=lesson.audience)
    index.remove(LESSONS, gone)


def _fold(id: str, audience: str, history: list[LessonRecord]) -> Lesson | None:
    for record in reversed(history):
        if record.kind in ("added", "corrected") and record.finding:
            return Lesson(id, audience, record, record.finding, history)
    return None


def _document(lesson: Lesson) -> Document:
    finding, author = lesson.finding, lesson.current.author
    return Document(
        id=lesson.id,
        kind="lesson",
        title=finding.text,
        text=" ".join(filter(None, (finding.when, finding.package and f"({finding.package})"))),
        sections=[Section(label="evidence", text=finding.evidence)] if finding.evidence else [],
        repos=finding.repos,
        people=[author.person],
        agents=[author.agent] if author.agent else [],
        time=lesson.current.at.timestamp(),
    )
