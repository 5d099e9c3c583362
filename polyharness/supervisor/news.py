"""What an agent is told before a task: the brief if it is fresh, or else what has happened since it last heard."""

from collections.abc import Sequence

from polyharness.base.text import shorten
from polyharness.brief import give_brief
from polyharness.session.events import Event
from polyharness.session.events.turns import MessageSent, QuestionAnswered, QuestionAsked, TurnEnded
from polyharness.session.events.work import BaseMoved, NoteAdded, PlanSet, RepoAdded, RepoRemoved
from polyharness.session.local import LocalSession
from polyharness.session.state import Session

_MOST_ITEMS = 15
_LONGEST_ITEM = 500


def context_for(local: LocalSession, session: Session, repo: str | None, *, seen: int, task: str) -> str:
    """`seen` is the time of the last event that the agent was told about. Empty if there is nothing to tell."""
    unseen = [event for event in session.events if event.time > seen]
    if seen:
        parts = [_section("Since your last turn", [event for event in unseen if _concerns(event, repo)])]
    else:
        messages = [event for event in unseen if isinstance(event, MessageSent) and _concerns(event, repo)]
        parts = [give_brief(local, repo, task=task), _section("Messages for you", messages[-3:])]
    return "\n\n".join([*filter(None, parts), "# Your task\n"]) if any(parts) else ""


def _concerns(event: Event, repo: str | None) -> bool:
    match event:
        case MessageSent():
            return repo is None and event.to is None  # A repo agent gets each message as a turn of its own.
        case QuestionAsked() | QuestionAnswered():
            return repo is None
        case TurnEnded():
            return event.repo not in (repo, None)
        case NoteAdded() | PlanSet():
            return event.author.agent is None or event.author.repo != repo
    return isinstance(event, RepoAdded | RepoRemoved | BaseMoved)


def _section(heading: str, events: Sequence[Event]) -> str:
    plan = next((event for event in reversed(events) if isinstance(event, PlanSet)), None)
    others = [event for event in events if not isinstance(event, PlanSet)]
    lines = [shorten(f"- {event.author}: {event.describe()}", _LONGEST_ITEM) for event in others[-_MOST_ITEMS:]]
    if len(others) > _MOST_ITEMS:
        lines.insert(0, "- More happened before this; `show_session` has it.")
    if plan:
        lines.append(f"- The plan is now (breaking: {', '.join(plan.breaking) or 'none'}):")
        lines += [
            f"  - [{'x' if step.done else ' '}] {step.repo or 'all'}: {shorten(step.text, _LONGEST_ITEM)}"
            for step in plan.steps
        ]
    return "\n".join([f"# {heading}", *lines]) if lines else ""
