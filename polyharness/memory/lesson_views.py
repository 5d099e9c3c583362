"""Reading lessons: what they say, where they came from, and which of them a session was given."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from polyharness.base.home import Home
from polyharness.config import load_config
from polyharness.memory.audience import all_audiences
from polyharness.memory.lesson_writing import LessonAuthor, visible_lessons
from polyharness.memory.lessons.book import Lesson, fate, read_lessons
from polyharness.memory.lessons.catalogue import use_catalogue
from polyharness.memory.lessons.offers import offers_in
from polyharness.memory.lessons.track_record import is_worn_out
from polyharness.memory.lessons.versions import moved_past
from polyharness.repos.team_graph import load_graph
from polyharness.session.events.memory import LessonsOffered, MemoryRead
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
    error: str | None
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
    library: str | None
    worn_out: bool
    """It was offered in many sessions and never helped, so agents get it only when they search."""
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
    """`brief`, `failure`, `correction`, or the name of a tool."""
    since: str | None
    """`corrected` or `retired`, if that has happened since."""


def list_lessons(who: LessonAuthor, query: str = "", *, retired: bool = False) -> list[LessonView]:
    """Oldest first. With a query, those that match it as a task or as an error, best first."""
    lessons = visible_lessons(who)
    if query.strip():
        config = load_config(who.home)
        cards = use_catalogue(
            who.home,
            config,
            all_audiences(config),
            lambda all: [*all.about_failure(query), *all.about_tasks([query])],
            by_meaning=True,
        )
        return view_lessons(who.home, {card.id: lessons[card.id] for card in cards if card.id in lessons}.values())
    return view_lessons(who.home, (lesson for lesson in lessons.values() if retired or not lesson.is_retired))


def view_lessons(home: Home, lessons: Iterable[Lesson]) -> list[LessonView]:
    graph, config = load_graph(home), load_config(home)
    stores = {location.key: name for name, location in configured_stores(config).items()}
    return [
        LessonView(
            id=lesson.id,
            **lesson.finding.model_dump(include={"text", "when", "error", "evidence", "repos", "package", "version"}),
            state="retired" if lesson.is_retired else "active",
            confirmations=lesson.confirmations,
            outdated=moved_past(graph, lesson.finding),
            store=stores.get(lesson.audience),
            library=lesson.place.library.label if lesson.place else None,
            worn_out=not lesson.confirming and is_worn_out(home, config, lesson.current.id),
            history=[
                LessonEvent(r.kind, r.at, str(r.author), r.session, r.finding.text if r.finding else r.reason)
                for r in lesson.history
            ],
        )
        for lesson in lessons
    ]


def lessons_let_in(local: LocalSession) -> list[LetIn]:
    config = load_config(local.home)
    lessons, found = read_lessons(local.home, config, all_audiences(config)), []
    for repo, offer in offers_in(local.state()):
        through = (
            offer.tool
            if isinstance(offer, MemoryRead)
            else offer.cause
            if isinstance(offer, LessonsOffered)
            else "brief"
        )
        found += [LetIn(one.lesson, one.text, offer.at, repo, through, fate(lessons, one)) for one in offer.lessons]
    return found
