"""Which lessons a session's log says that its agents were offered."""

from collections.abc import Iterator

from polyharness.session.events.memory import BriefGiven, GivenLesson, LessonsOffered, MemoryRead
from polyharness.session.events.turns import TurnEnded
from polyharness.session.state import Session

Offer = BriefGiven | MemoryRead | LessonsOffered


def offers_in(session: Session) -> Iterator[tuple[str | None, Offer]]:
    """Each event that could hold lessons, after the repo whose agent got it."""
    for event in session.events:
        if isinstance(event, Offer):
            yield event.author.repo if isinstance(event, MemoryRead) else event.repo, event


def turn_after(session: Session, offer: LessonsOffered) -> TurnEnded | None:
    """The turn that carried it, once that has ended."""
    return next((one for one in session.every(TurnEnded) if one.repo == offer.repo and one.order > offer.order), None)


def lessons_due(session: Session, repo: str | None) -> list[GivenLesson]:
    """Those about the failure that the agent of `repo` is being sent."""
    sent = [offer for offer in session.every(LessonsOffered) if offer.repo == repo and offer.failing]
    return sent[-1].lessons if sent and not turn_after(session, sent[-1]) else []
