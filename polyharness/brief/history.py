"""The parts of a brief that come from the log."""

from collections.abc import Iterable

from polyharness.brief.budget import BriefSection, quoted
from polyharness.session.events.turns import TurnStarted
from polyharness.session.events.work import NoteAdded
from polyharness.session.plan_text import plan_lines
from polyharness.session.state import Session, Turn

# The most that one item may take, as a part of the whole budget.
_ITEM_SHARE = 1 / 25


def purpose(session: Session, tokens: int) -> BriefSection:
    items = [f"Intent: {quoted(session.intent, tokens // 5)}"] if session.intent else []
    if session.summary:
        items.append(f"Summary so far: {quoted(session.summary, tokens // 10)}")
    return BriefSection("What this work is for", items, share=0.4)


def what_people_said(session: Session, repo: str | None, tokens: int) -> BriefSection:
    """Requests to other repos' agents are theirs. The lead hears all of them."""
    first_asked: dict[str, TurnStarted] = {}
    for turn in session.turns.values():
        asked = turn.started
        if turn.ended is None and asked.repo == repo:
            continue  # The agent is about to be asked that itself.
        if asked.author.agent is None and asked.prompt != session.intent and (not repo or asked.repo in (None, repo)):
            first_asked.setdefault(asked.prompt, asked)
    items = [f"- {asked.author}: {quoted(prompt, _item(tokens))}" for prompt, asked in first_asked.items()]
    return BriefSection("What people asked for earlier", items, share=0.08, keep="ends")


def notes(session: Session, tokens: int) -> list[BriefSection]:
    def of_kind(*kinds: str) -> list[str]:
        return [_note(note, tokens) for note in session.notes if note.note_kind in kinds]

    return [
        BriefSection("Handoff notes", of_kind("handoff"), share=0.05, keep="last"),
        BriefSection("Decisions", of_kind("decision"), share=0.13, keep="ends", more='read_trace, query "decision:"'),
        BriefSection(
            "Tried, and failed", of_kind("failed"), share=0.1, keep="ends", more='read_trace, query "failed:"'
        ),
    ]


def other_notes(session: Session, tokens: int) -> BriefSection:
    items = [_note(note, tokens) for note in session.notes if note.note_kind == "note"]
    return BriefSection("Notes", items, share=0.04, keep="last")


def plan(session: Session, tokens: int) -> BriefSection:
    lines = plan_lines(session.plan)
    return BriefSection("Plan", [quoted(line, _item(tokens)) for line in lines], share=0.08, more="show_session")


def turns(title: str, chosen: Iterable[Turn], tokens: int, *, share: float) -> BriefSection:
    items = []
    for turn in chosen:
        if ended := turn.ended:
            place = f"{ended.agent} in {ended.repo}" if ended.repo else f"{ended.agent} (lead)"
            outcome = "Answered" if ended.status == "done" else f"Did not finish ({ended.cause or ended.status})"
            asked, answer = quoted(turn.started.prompt, _item(tokens) // 4), f"{outcome}: {ended.answer}"
            items.append(f"- {place}, asked: {asked}\n  {quoted(answer, 2 * _item(tokens))}")
    return BriefSection(title, items, share=share, keep="last")


def _note(note: NoteAdded, tokens: int) -> str:
    return f"- {quoted(note.text, _item(tokens))} ({note.author})"


def _item(tokens: int) -> int:
    return max(40, int(tokens * _ITEM_SHARE))
