"""What an agent hears of lessons after its brief: those about a failure, and those that no longer stand."""

from polyharness.base.errors import PolyError
from polyharness.base.text import estimate_tokens, listed
from polyharness.memory.lessons.advice import CAVEAT, HEADING, Adviser, as_given
from polyharness.memory.lessons.catalogue import use_catalogue
from polyharness.memory.lessons.offers import lessons_due, offers_in, turn_after
from polyharness.session.events.memory import GivenLesson, LessonsOffered
from polyharness.session.local import LocalSession, short_id
from polyharness.session.state import Session


def lesson_news(local: LocalSession, session: Session, repo: str | None) -> str:
    """For a turn's start. In the prompt, a lesson would pass for the person's words, and outlive its retirement."""
    due = [f"> {given.text}" for given in _still_offered(local, session, repo)]
    return "\n\n".join(
        filter(None, (tell_corrections(local, session, repo), "\n".join([HEADING, *due]) if due else ""))
    )


def tell_corrections(local: LocalSession, session: Session, repo: str | None) -> str:
    """What the agent of `repo` has yet to hear, or nothing. The log keeps that it was told."""
    if not (believed := _believed(session, repo)):
        return ""
    try:
        adviser = Adviser.of(local, session, repo)
        found = use_catalogue(local.home, adviser.config, adviser.audiences, lambda all: list(map(all.card, believed)))
    except (PolyError, OSError):
        return ""
    cards = {card.id: card for card in found if card}
    changed = [card for id, card in cards.items() if card.version != believed[id].version]
    # With lessons turned off, it hears only that the old wording is wrong.
    corrected = list(map(as_given, changed)) if adviser.config.lessons.enabled else []
    standing = {id for id, card in cards.items() if card not in changed} | {one.lesson for one in corrected}
    withdrawn = [id for id in believed if id not in standing]
    if not (corrected or withdrawn):
        return ""
    lines = ["# Lessons that you were given have changed", "Check any work that relied on them."]
    if withdrawn:
        lines.append(f"Withdrawn: {listed([f'lesson {short_id(id)}' for id in withdrawn], most=20)}.")
    if corrected:
        lines += [f"Corrected, and now as follows. {CAVEAT}", *(f"> {one.text}" for one in corrected)]
    text = "\n".join(lines)
    tokens = estimate_tokens(text)
    local.record(
        LessonsOffered(repo=repo, cause="correction", lesson_tokens=tokens, lessons=corrected, withdrawn=withdrawn)
    )
    return text


def _still_offered(local: LocalSession, session: Session, repo: str | None) -> list[GivenLesson]:
    """The log may be older than a retirement, or come from someone who accepted what this person has not."""
    if not (due := lessons_due(session, repo)):
        return []
    cards = Adviser.of(local, session, repo).look_up(
        lambda all: [card for one in due if (card := all.card(one.lesson))]
    )
    return [given for given in due if given.version in {card.version for card in cards}]


def _believed(session: Session, repo: str | None) -> dict[str, GivenLesson]:
    """Each lesson as that agent last heard it."""
    believed: dict[str, GivenLesson] = {}
    for offer in (offer for to, offer in offers_in(session) if to == repo):
        if isinstance(offer, LessonsOffered) and offer.cause == "correction":
            if (turn := turn_after(session, offer)) and turn.status == "failed":  # It may not have heard.
                continue
            believed = {id: given for id, given in believed.items() if id not in offer.withdrawn}
        believed |= {given.lesson: given for given in offer.lessons}
    return believed
