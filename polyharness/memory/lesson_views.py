"""Reading lessons: what they say, where they came from, and which of them a session was given."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from polyharness.base.home import Home
from polyharness.config import load_config
from polyharness.memory.audience import all_audiences
from polyharness.memory.lesson_writing import LessonAuthor, visible_lessons
from polyharness.memory.lessons.advice import moved_past, relevant_lessons
from polyharness.memory.lessons.book import Lesson, fate, read_lessons
from polyharness.repos.team_graph import load_graph
from polyharness.session.events.memory import BriefGiven, MemoryRead
from polyharness.session.local import LocalSession
from polyharness.stores.configured import configured_stores


@dataclass(frozen=True)
class LessonEvent:
    kind: str
    at: datetime
    author: str
    session: str | None
    text: str | None


@dataclass(frozen=True)
class LessonView:
    id: str
    text: str
    when: str | None
    evidence: str | None
    repos: list[str]
    package: str | None
    version: str | None
    state: str
    """`active` or `retired`."""
    confirmations: int
    outdated: str | None
    """Why it may be, when the graph has moved past its package's version."""
    store: str | None
    history: list[LessonEvent]


@dataclass(frozen=True)
class LetIn:
    lesson: str
    text: str
    """Exactly as the agent saw it."""
    at: datetime
    repo: str | None
    """None for the lead."""
    through: str
    """`brief`, or the name of a tool."""
    since: str | None
    """`corrected` or `retired`, if that has happened since."""


def list_lessons(who: LessonAuthor, query: str = "", *, retired: bool = False) -> list[LessonView]:
    """Oldest first. With a query, those that a brief for it could hold, best first."""
    lessons = visible_lessons(who)
    if query.strip():
        return view_lessons(who.home, relevant_lessons(who.home, load_config(who.home), lessons, [query]))
    return view_lessons(who.home, (lesson for lesson in lessons.values() if retired or not lesson.is_retired))


def view_lessons(home: Home, lessons: Iterable[Lesson]) -> list[LessonView]:
    graph = load_graph(home)
    stores = {location.key: name for name, location in configured_stores(load_config(home)).items()}
    return [
        LessonView(
            id=lesson.id,
            **lesson.finding.model_dump(include={"text", "when", "evidence", "repos", "package", "version"}),
            state="retired" if lesson.is_retired else "active",
            confirmations=lesson.confirmations,
            outdated=moved_past(graph, lesson.finding),
            store=stores.get(lesson.audience),
            history=[
                LessonEvent(r.kind, r.at, str(r.author), r.session, r.finding.text if r.finding else r.reason)
                for r in lesson.history
            ],
        )
        for lesson in lessons
    ]


def lessons_let_in(local: LocalSession) -> list[LetIn]:
    lessons = read_lessons(local.home, all_audiences(load_config(local.home)))
    found = []
    for event in local.state().events:
        if isinstance(event, BriefGiven | MemoryRead):
            repo, through = (event.repo, "brief") if isinstance(event, BriefGiven) else (event.author.repo, event.tool)
            found += [
                LetIn(given.lesson, given.text, event.at, repo, through, fate(lessons, given))
                for given in event.lessons
            ]
    return found
