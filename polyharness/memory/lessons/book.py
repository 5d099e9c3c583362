"""Lessons as they now stand, folded from their records and from what was accepted of each library."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.git_files import stamp
from polyharness.base.home import Home
from polyharness.config import Config
from polyharness.memory.document import Document, Section, derived_id
from polyharness.memory.index.writer import IndexWriter
from polyharness.memory.lessons.accepted import AcceptedLesson, Subscription, subscriptions
from polyharness.memory.lessons.records import Finding, LessonFolder, LessonRecord
from polyharness.session.events import Author
from polyharness.session.events.memory import GivenLesson

LESSONS = "lessons"
LIBRARY = "library"
"""The audience of a library's lessons, which every session may see."""


@dataclass(frozen=True)
class LibraryPlace:
    library: Subscription
    path: str
    accepted: AcceptedLesson
    version: str
    """That of the accepted wording."""


@dataclass(frozen=True)
class Lesson:
    id: str
    audience: str
    current: LessonRecord
    """The record that added it, or its latest correction."""
    finding: Finding
    history: list[LessonRecord]
    place: LibraryPlace | None = None
    """For a lesson from outside."""

    @property
    def is_retired(self) -> bool:
        """A correction brings a retired lesson back, unless its library retired it."""
        if self.place and self.place.accepted.is_retired:
            return True
        return any(record.kind == "retired" for record in self.history[self.history.index(self.current) :])

    @property
    def is_in_the_librarys_words(self) -> bool:
        return self.place is not None and self.place.version == self.current.id

    @property
    def confirming(self) -> list[LessonRecord]:
        """Of what it says now, by the person or their team."""
        return [record for record in self.history if record.kind == "confirmed" and record.about == self.current.id]

    @property
    def confirmations(self) -> int:
        """Each person's counts once in each session, and not again when it comes back from a library."""
        own = {(record.author.person.partition(" <")[0], record.session) for record in self.confirming}
        outside = self.place.accepted.confirmed_by if self.place and self.is_in_the_librarys_words else []
        return len(own) + len(set(outside) - {person for person, _ in own})

    @property
    def corrections(self) -> int:
        return sum(record.kind == "corrected" for record in self.history)


def read_lessons(home: Home, config: Config, audiences: Iterable[str]) -> dict[str, Lesson]:
    """Those of `audiences` and of every library, oldest first."""
    histories = {audience: _histories(home, audience) for audience in audiences}
    lessons = _own(histories)
    for place in _places(home, config):
        id = place.library.lesson_id(place.path)
        said = sorted((record for some in histories.values() for record in some.get(id, ())), key=_order)
        lessons[id] = _from_library(id, place, said)
    return dict(sorted(lessons.items(), key=lambda item: item[1].history[0].time))


def read_own_lessons(home: Home, audience: str) -> dict[str, Lesson]:
    return _own({audience: _histories(home, audience)})


def lessons_stamp(home: Home, config: Config, audiences: Iterable[str]) -> str | None:
    """Changes when `read_lessons` would, and reads no lesson. None if there are none."""
    stamps = {audience: LessonFolder.of(home, audience).stamp() for audience in audiences}
    stamps |= {one.label: str(found) for one in subscriptions(home, config) if (found := stamp(str(one.file)))}
    return derived_id(ascii(stamps)) if any(stamps.values()) else None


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
            index.put(LESSONS, document_of(lesson), stamp=stamp, audience=lesson.audience)
    index.remove(LESSONS, gone)


def document_of(lesson: Lesson) -> Document:
    finding, author = lesson.finding, lesson.current.author
    return Document(
        id=lesson.id,
        kind="lesson",
        title=finding.text,
        text=" ".join(filter(None, (finding.when, finding.package and f"({finding.package})", finding.error))),
        sections=[Section(label="evidence", text=finding.evidence)] if finding.evidence else [],
        repos=finding.repos,
        people=[author.person],
        agents=[author.agent] if author.agent else [],
        time=lesson.current.at.timestamp(),
        location=lesson.place and f"the library {lesson.place.library.label}",
    )


def _order(record: LessonRecord) -> tuple[int, str]:
    return record.time, record.id


def _histories(home: Home, audience: str) -> dict[str, list[LessonRecord]]:
    histories: defaultdict[str, list[LessonRecord]] = defaultdict(list)
    for record in sorted(LessonFolder.of(home, audience).records(), key=_order):
        histories[record.lesson].append(record)
    return histories


def _own(histories: Mapping[str, Mapping[str, list[LessonRecord]]]) -> dict[str, Lesson]:
    """A team's correction of a library's lesson is none of its own: someone who never accepted that gets neither."""
    lessons = {}
    for audience, some in histories.items():
        for id, history in some.items():
            findings = (record for record in reversed(history) if record.kind in ("added", "corrected"))
            current = next((record for record in findings if record.finding), None)
            if current and current.finding and any(record.kind == "added" for record in history):
                lessons[id] = Lesson(id, audience, current, current.finding, history)
    return lessons


def _places(home: Home, config: Config) -> Iterator[LibraryPlace]:
    for library in subscriptions(home, config):
        try:
            lessons = library.load().lessons
        except PolyError as error:
            progress.notice(f"{error.message} {error.hint}")
            continue
        for path, accepted in lessons.items():
            yield LibraryPlace(library, path, accepted, accepted.wordings[-1].version_of(library.lesson_id(path)))


def _from_library(id: str, place: LibraryPlace, said: Sequence[LessonRecord]) -> Lesson:
    """What the team `said` of it counts only until the library's wording changes."""
    *earlier, current = (
        LessonRecord(
            format=1,
            id=wording.version_of(id),
            lesson=id,
            kind="corrected" if number else "added",
            time=wording.time,
            author=Author(person=wording.origin),
            finding=wording.finding,
        )
        for number, wording in enumerate(place.accepted.wordings)
    )
    since = [current]
    for record in said:
        if record.about not in [one.id for one in since]:
            earlier.append(record)
            continue
        since.append(record)
        if record.kind == "corrected" and record.finding:
            current = record
    assert current.finding
    return Lesson(id, LIBRARY, current, current.finding, [*sorted(earlier, key=_order), *since], place)
