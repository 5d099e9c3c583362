"""What reuse has cost, and what came of it, in the sessions on this machine. Nothing here is a saving."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from polyharness.agents.cost import Spending, session_cost
from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.config import load_config
from polyharness.memory.audience import all_audiences
from polyharness.memory.lessons.book import Lesson, fate, read_lessons
from polyharness.memory.lessons.offers import offers_in
from polyharness.memory.sessions import lessons_given
from polyharness.reports.lesson_costs import LessonCost, LessonLedger, LibraryCost
from polyharness.review.progress import changed_files
from polyharness.session.events.handoff import SessionReferenced
from polyharness.session.events.memory import BriefGiven, MemoryRead
from polyharness.session.listing import session_ids
from polyharness.session.lookup import local_session
from polyharness.session.state import Session

_REFERENCE_TOOLS = ("reference_session", "read_trace")


@dataclass
class Tokens:
    """Estimated from the length of the text, and counted once, though an agent rereads its context on every turn."""

    briefs: int = 0
    searches: int = 0
    references: int = 0
    """What agents read of the sessions that theirs references."""
    lessons: int = 0


@dataclass
class Offers:
    """Each thing counts once for each session that it was offered to."""

    hits: int = 0
    hits_used: int = 0
    """Opened or referenced."""
    lessons: int = 0
    lessons_confirmed: int = 0
    """By the session that was given them."""
    lessons_corrected: int = 0
    lessons_retired: int = 0


@dataclass(frozen=True)
class SessionGroup:
    """Medians. Tokens and dollars are of the sessions whose agents reported them for every turn."""

    sessions: int = 0
    turns: float | None = None
    tokens: float | None = None
    usd: float | None = None


@dataclass
class ReviewCounts:
    changed_files: int = 0
    reviewed_files: int = 0


@dataclass
class Stats:
    sessions: int = 0
    """Those in which an agent worked."""
    tokens: Tokens = field(default_factory=Tokens)
    offered: Offers = field(default_factory=Offers)
    with_reuse: SessionGroup = field(default_factory=SessionGroup)
    without_reuse: SessionGroup = field(default_factory=SessionGroup)
    review: ReviewCounts = field(default_factory=ReviewCounts)
    lessons: list[LessonCost] = field(default_factory=list)
    """Each that was offered, the one that took the most tokens first."""
    libraries: list[LibraryCost] = field(default_factory=list)


def gather_stats(home: Home) -> Stats:
    config = load_config(home)
    lessons = read_lessons(home, config, all_audiences(config))
    stats, ids, ledger = Stats(), session_ids(home), LessonLedger(home, config, lessons)
    spent: dict[bool, list[Spending]] = {True: [], False: []}
    for done, id in enumerate(ids):
        progress.step("Reading sessions", done=done, total=len(ids))
        try:
            session = (local := local_session(home, id)).state()
            if not (session.turns or session.latest(MemoryRead) or lessons_given(session)):
                continue
            files = changed_files(local, session)
        except PolyError as error:
            progress.notice(f"Not counted: {error.message}")
            continue
        stats.sessions += 1
        stats.review.changed_files += len(files)
        stats.review.reviewed_files += sum(file.reviewed_by is not None for file in files)
        _count_tokens(stats.tokens, session)
        _count_offers(stats.offered, session, lessons)
        ledger.count(session)
        spent[bool(_used(session) or lessons_given(session))].append(session_cost(session).total)
    stats.with_reuse, stats.without_reuse = _group(spent[True]), _group(spent[False])
    stats.lessons, stats.libraries = ledger.by_lesson(), ledger.by_library()
    return stats


def _count_tokens(tokens: Tokens, session: Session) -> None:
    briefs, reads = session.every(BriefGiven), session.every(MemoryRead)
    tokens.briefs += sum(brief.tokens - brief.lesson_tokens for brief in briefs)
    tokens.searches += sum(read.tokens - read.lesson_tokens for read in reads if read.tool not in _REFERENCE_TOOLS)
    tokens.references += sum(read.tokens for read in reads if read.tool in _REFERENCE_TOOLS)
    tokens.lessons += sum(offer.lesson_tokens for _, offer in offers_in(session))


def _count_offers(offers: Offers, session: Session, lessons: Mapping[str, Lesson]) -> None:
    hits = {id for read in session.every(MemoryRead) for id in read.offered}
    offers.hits += len(hits)
    offers.hits_used += len(hits & _used(session))
    for given in {given.version: given for given in lessons_given(session)}.values():
        history = lessons[given.lesson].history if given.lesson in lessons else []
        offers.lessons += 1
        offers.lessons_confirmed += ("confirmed", given.version, session.id) in {
            (record.kind, record.about, record.session) for record in history
        }
        offers.lessons_corrected += fate(lessons, given) == "corrected"
        offers.lessons_retired += fate(lessons, given) == "retired"


def _used(session: Session) -> set[str]:
    opened = {id for read in session.every(MemoryRead) for id in read.opened}
    return opened | {reference.session for reference in session.every(SessionReferenced)}


def _group(sessions: Sequence[Spending]) -> SessionGroup:
    return SessionGroup(
        sessions=len(sessions),
        turns=_median(spent.turns for spent in sessions),
        tokens=_median(spent.tokens for spent in sessions if not spent.turns_without_tokens),
        usd=_median(spent.usd for spent in sessions if not spent.turns_without_usd),
    )


def _median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.median(known) if known else None
