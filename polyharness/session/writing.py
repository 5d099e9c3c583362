"""Writing to a session: notes, the plan and the summary."""

from collections.abc import Sequence
from typing import cast

from polyharness.base.errors import UsageError
from polyharness.base.files import locked
from polyharness.session.events import Author
from polyharness.session.events.work import NoteAdded, NoteKind, PlanSet, Step, SummarySet
from polyharness.session.local import LocalSession


def add_note(local: LocalSession, text: str, kind: NoteKind = "note", *, author: Author | None = None) -> NoteAdded:
    (note,) = local.record(NoteAdded(note_kind=kind, text=_not_blank(text, "note")), author=author)
    return cast(NoteAdded, note)


def set_summary(local: LocalSession, text: str, *, author: Author | None = None) -> None:
    local.record(SummarySet(text=_not_blank(text, "summary")), author=author)


def set_plan(
    local: LocalSession, steps: Sequence[Step], breaking: Sequence[str] | None = None, *, author: Author | None = None
) -> None:
    """With no `breaking`, the same repos stay declared so."""
    session = local.state()
    checked = [
        Step(repo=step.repo and session.repo(step.repo).name, text=_not_blank(step.text, "step"), done=step.done)
        for step in steps
    ]
    names = session.plan.breaking if breaking is None else [session.repo(name).name for name in breaking]
    local.record(PlanSet(steps=checked, breaking=list(dict.fromkeys(names))), author=author)


def amend_plan(
    local: LocalSession,
    *,
    add: Sequence[Step] = (),
    done: Sequence[int] = (),
    breaking: Sequence[str] = (),
    not_breaking: Sequence[str] = (),
) -> None:
    """Small changes to the plan. Steps are numbered from 1."""
    with locked(local.folder / "plan.lock"):  # The whole plan is written back, which would undo a change meanwhile.
        session = local.state()
        steps = [*session.plan.steps, *add]
        for number in done:
            if not 1 <= number <= len(steps):
                raise UsageError(
                    f"The plan has no step {number}.", hint="`poly plan` shows the steps with their numbers."
                )
            steps[number - 1] = steps[number - 1].model_copy(update={"done": True})
        mended = {session.repo(name).name for name in not_breaking}
        declared = [*session.plan.breaking, *(session.repo(name).name for name in breaking)]
        set_plan(local, steps, [name for name in declared if name not in mended])


def _not_blank(text: str, what: str) -> str:
    if not text.strip():
        raise UsageError(f"The {what} is empty.", hint="Give it some text.")
    return text.strip()
