"""A session as a document, and its trace as passages."""

from collections.abc import Iterable, Iterator, Sequence

from polyharness.base.text import shorten
from polyharness.memory import marks
from polyharness.memory.document import PASSAGE_CHARACTERS, Document, Passage, Section, cut
from polyharness.memory.lessons.offers import offers_in
from polyharness.session.events import Event
from polyharness.session.events.delivery import CiSeen, PullRequestSet, Pushed
from polyharness.session.events.memory import FootprintRecorded, GivenLesson
from polyharness.session.events.trace import AgentSaid, AgentThought, ToolCalled
from polyharness.session.events.turns import TurnEnded, TurnStarted
from polyharness.session.landed import has_landed
from polyharness.session.state import Session

TITLE_CHARACTERS = 160
MOST_TURN_SECTIONS = 200
_TOOL_CHARACTERS = 2 * PASSAGE_CHARACTERS


def session_document(session: Session, unrecorded: Sequence[FootprintRecorded] = ()) -> Document:
    footprints = [*session.every(FootprintRecorded), *unrecorded]
    pulls = {pull.repo: pull for pull in session.every(PullRequestSet)}
    intent = session.intent or session.name
    title = shorten(intent, TITLE_CHARACTERS)
    sections = [
        Section(label="summary", text=session.summary or ""),
        *(Section(label=note.note_kind, text=note.text) for note in session.notes),
        *(Section(label="pull request", text=f"{pull.title} {pull.url or ''}") for pull in pulls.values()),
        Section(label="plan", text="\n".join(step.text for step in session.plan.steps)),
        *turn_sections(session.events, title)[-MOST_TURN_SECTIONS:],
    ]
    return Document(
        id=session.id,
        kind="session",
        title=title,
        text=intent if intent != title else "",
        sections=[section for section in sections if section.text],
        repos=[repo.name for repo in session.writable_repos],
        paths=list(dict.fromkeys(path for footprint in footprints for path in footprint.paths)),
        people=list(dict.fromkeys((session.author.person, *(event.author.person for event in session.events)))),
        agents=list(dict.fromkeys(turn.started.agent for turn in session.turns.values())),
        state="merged" if has_landed(session) else "closed" if session.closed else "open",
        time=session.events[-1].at.timestamp(),
        marks=list(dict.fromkeys(_marks(session, footprints))),
    ).cleaned()


def lessons_given(session: Session) -> list[GivenLesson]:
    return [given for _, offer in offers_in(session) for given in offer.lessons]


def turn_sections(events: Iterable[Event], title: str = "") -> list[Section]:
    sections = []
    for event in events:
        if isinstance(event, TurnStarted) and event.prompt != title:
            sections.append(Section(label="asked", text=_ends(event.prompt, PASSAGE_CHARACTERS)))
        elif isinstance(event, TurnEnded) and event.answer:
            sections.append(Section(label="answered", text=_ends(event.answer, PASSAGE_CHARACTERS)))
    return sections


def trace_passages(events: Iterable[Event]) -> Iterator[Passage]:
    """Streamed, since a trace can be far larger than memory."""
    waiting = ""
    for event in events:
        waiting += _traced_text(event)
        if len(waiting) > 2 * PASSAGE_CHARACTERS:
            *whole, last = list(cut(waiting)) or [""]
            yield from (Passage("trace", text) for text in whole)
            waiting = last + waiting[len(waiting.rstrip()) :][:1]
    yield from (Passage("trace", text) for text in cut(waiting))


def _traced_text(event: Event) -> str:
    match event:
        case AgentSaid() | AgentThought():
            return event.text
        case ToolCalled(status="completed" | "failed"):
            parts = (event.title, event.input, event.output)
            return "\n" + "\n".join(_ends(part, _TOOL_CHARACTERS) for part in parts if part) + "\n"
        case _:
            return ""


def _ends(text: str, size: int) -> str:
    """Long output says what it was for at its start, and how it went at its end."""
    half = size // 2 - 2
    return text if len(text) <= size else f"{text[:half]} … {text[-half:]}"


def _marks(session: Session, footprints: Iterable[FootprintRecorded]) -> Iterator[str]:
    yield marks.branch(session.branch)
    yield from (marks.lesson(given.version) for given in lessons_given(session))
    for footprint in footprints:
        yield from map(marks.commit, footprint.commits)
        yield from map(marks.hunk, footprint.fingerprints)
    for event in session.events:
        match event:
            case Pushed():
                yield marks.commit(event.sha)
            case CiSeen(merge_sha=str(sha)):
                yield marks.commit(sha)
            case PullRequestSet():
                yield from map(marks.commit, event.commits)
                if pull := marks.pull_request_at(event.url or ""):
                    yield pull
