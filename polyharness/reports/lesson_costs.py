"""What each lesson and each library has cost the sessions on this machine, and what came of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from polyharness.base.home import Home
from polyharness.base.text import estimate_tokens
from polyharness.config import Config
from polyharness.memory.lessons.accepted import subscriptions
from polyharness.memory.lessons.book import Lesson, fate
from polyharness.memory.lessons.offers import offers_in
from polyharness.memory.lessons.track_record import is_worn_out
from polyharness.session.events.memory import FixTested, GivenLesson
from polyharness.session.state import Session


@dataclass
class LessonCost:
    id: str
    text: str
    library: str | None
    state: str
    """`active`, `worn_out`, `retired`, or `gone` from this machine."""
    offered: int = 0
    tokens: int = 0
    """With its share of the words around it."""
    held: int = 0
    """The sessions that were given it, and then confirmed it or fixed the failure that it was given for."""
    corrected: int = 0
    """The sessions that were given a wording which was later corrected."""


@dataclass(frozen=True)
class LibraryCost:
    library: str
    lessons: int
    """Those that were offered."""
    offered: int
    tokens: int
    held: int
    corrected: int


@dataclass
class LessonLedger:
    home: Home
    config: Config
    lessons: Mapping[str, Lesson]
    _costs: dict[str, LessonCost] = field(default_factory=dict)

    def count(self, session: Session) -> None:
        given: list[GivenLesson] = []
        for _, offer in offers_in(session):
            around = max(offer.lesson_tokens - sum(estimate_tokens(one.text) for one in offer.lessons), 0)
            for number, one in enumerate(offer.lessons):
                cost, (share, rest) = self._cost_of(one), divmod(around, len(offer.lessons))
                cost.offered += 1
                cost.tokens += estimate_tokens(one.text) + share + (number < rest)
            given += offer.lessons
        helped = {version for test in session.every(FixTested) for version in test.helped}
        for id in {one.lesson for one in given if one.version in helped or self._is_confirmed(one, session)}:
            self._costs[id].held += 1
        for id in {one.lesson for one in given if fate(self.lessons, one) == "corrected"}:
            self._costs[id].corrected += 1

    def by_lesson(self) -> list[LessonCost]:
        return sorted(self._costs.values(), key=lambda cost: (-cost.tokens, cost.id))

    def by_library(self) -> list[LibraryCost]:
        """Also one whose lessons were never offered, and one that is no longer followed."""
        costs: dict[str, list[LessonCost]] = {one.label: [] for one in subscriptions(self.home, self.config)}
        for cost in self._costs.values():
            if cost.library:
                costs.setdefault(cost.library, []).append(cost)
        return [
            LibraryCost(
                library=library,
                lessons=len(some),
                offered=sum(cost.offered for cost in some),
                tokens=sum(cost.tokens for cost in some),
                held=sum(cost.held for cost in some),
                corrected=sum(cost.corrected for cost in some),
            )
            for library, some in costs.items()
        ]

    def _cost_of(self, given: GivenLesson) -> LessonCost:
        if given.lesson not in self._costs:
            lesson = self.lessons.get(given.lesson)
            text = lesson.finding.text if lesson else ""  # It may have been erased for what it said.
            self._costs[given.lesson] = LessonCost(given.lesson, text, given.library, self._state_of(lesson))
        return self._costs[given.lesson]

    def _state_of(self, lesson: Lesson | None) -> str:
        if lesson is None or lesson.is_retired:
            return "retired" if lesson else "gone"
        return (
            "active" if lesson.confirming or not is_worn_out(self.home, self.config, lesson.current.id) else "worn_out"
        )

    def _is_confirmed(self, given: GivenLesson, session: Session) -> bool:
        history = self.lessons[given.lesson].history if given.lesson in self.lessons else []
        return any((one.kind, one.about, one.session) == ("confirmed", given.version, session.id) for one in history)
