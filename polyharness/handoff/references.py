"""Links between sessions, in both directions."""

from contextlib import suppress
from dataclasses import dataclass

from polyharness.base.errors import PolyError
from polyharness.base.text import shorten
from polyharness.handoff.share_state import read_share_state
from polyharness.handoff.team_sessions import team_sessions
from polyharness.session.events.handoff import SessionReferenced
from polyharness.session.local import LocalSession
from polyharness.session.state import Session

_NOTES_KEPT = 8


@dataclass(frozen=True)
class Reference:
    id: str
    name: str
    summary: str | None = None


def references(session: Session) -> list[Reference]:
    latest = {event.session: event for event in session.every(SessionReferenced)}
    return [Reference(event.session, event.name, event.summary) for event in latest.values()]


def referenced_by(local: LocalSession) -> list[Reference]:
    """Sessions on this machine, and the team's as of the last sync.

    The referenced session's own log never says so: its readers may not be those of the other session.
    """
    names = {row.id: row.name for row in team_sessions(local.home, mentioning=local.id) if local.id in row.references}
    with suppress(PolyError):
        names |= {
            id: name
            for id, name in read_share_state(local).referenced_by.items()
            if (local.home.sessions / id).exists()
        }
    return [Reference(id, name) for id, name in names.items()]


def digest(session: Session) -> str:
    """What a session that references this one starts from."""
    lines = [
        f"{label}: {shorten(text, 600)}"
        for label, text in (("Intent", session.intent), ("Summary", session.summary))
        if text
    ]
    lines.append(f"Repos: {', '.join(repo.name for repo in session.writable_repos) or 'none'}")
    notes = [note for note in session.notes if note.note_kind != "note"] or session.notes
    kept = notes if len(notes) <= _NOTES_KEPT else notes[: _NOTES_KEPT // 2] + notes[-_NOTES_KEPT // 2 :]
    lines += [shorten(note.describe(), 240) for note in kept]
    answers = [turn.ended.answer for turn in session.turns.values() if turn.ended and turn.ended.answer]
    if answers and not session.summary:
        lines.append(f"Last answer: {shorten(answers[-1], 400)}")
    return "\n".join(lines)
