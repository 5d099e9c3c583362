"""Notes, the summary and the plan, which is also a checklist that people and agents read and a person can edit."""

import re
from collections.abc import Sequence
from typing import cast

from polyharness.base.errors import UsageError
from polyharness.base.files import locked
from polyharness.session.events import Author
from polyharness.session.events.work import NoteAdded, NoteKind, PlanSet, Step, SummarySet
from polyharness.session.local import LocalSession
from polyharness.session.state import Session

_STEP = re.compile(r"\s*(?:[-*+•]|\d+[.)])\s+(?:\[(?P<mark>[ xX]?)\]\s*)?(?P<rest>.*)")
_DECLARED = re.compile(r"\s*(?:(?P<breaking>breaking)|features?)\s*:(?P<repos>.*)", re.IGNORECASE)


def add_note(local: LocalSession, text: str, kind: NoteKind = "note", *, author: Author | None = None) -> NoteAdded:
    (note,) = local.record(NoteAdded(note_kind=kind, text=_not_blank(text, "note")), author=author)
    return cast(NoteAdded, note)


def set_summary(local: LocalSession, text: str, *, author: Author | None = None) -> None:
    local.record(SummarySet(text=_not_blank(text, "summary")), author=author)


def set_plan(
    local: LocalSession,
    steps: Sequence[Step],
    breaking: Sequence[str] | None = None,
    features: Sequence[str] | None = None,
    *,
    author: Author | None = None,
) -> None:
    """With no `breaking`, or no `features`, the same repos stay declared so."""
    session = local.state()
    checked = [
        Step(repo=step.repo and session.repo(step.repo).name, text=_not_blank(step.text, "step"), done=step.done)
        for step in steps
    ]
    names = session.plan.breaking if breaking is None else [session.repo(name).name for name in breaking]
    gaining = session.plan.features if features is None else [session.repo(name).name for name in features]
    plan = PlanSet(steps=checked, breaking=list(dict.fromkeys(names)), features=list(dict.fromkeys(gaining)))
    local.record(plan, author=author)


def amend_plan(
    local: LocalSession,
    *,
    add: Sequence[Step] = (),
    done: Sequence[int] = (),
    breaking: Sequence[str] = (),
    not_breaking: Sequence[str] = (),
    features: Sequence[str] = (),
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
        gaining = [name for name in session.plan.features if name in session.repos]
        set_plan(local, steps, [name for name in declared if name not in mended], [*gaining, *features])


def plan_lines(plan: PlanSet) -> list[str]:
    steps = [
        f"{number}. [{'x' if step.done else ' '}] {f'{step.repo}: ' if step.repo else ''}{' '.join(step.text.split())}"
        for number, step in enumerate(plan.steps, start=1)
    ]
    declared = {"Breaking": plan.breaking, "Feature": plan.features}
    return [*steps, *(f"{label}: {', '.join(repos)}" for label, repos in declared.items() if repos)]


def parse_plan(text: str, session: Session) -> tuple[list[Step], list[str], list[str]]:
    """The steps, the breaking repos and those with a feature.

    An indented line continues the step above; `#` starts a comment.
    """
    steps: list[Step] = []
    breaking: list[str] = []
    features: list[str] = []
    for number, line in enumerate(text.splitlines(), start=1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        if declared := _DECLARED.fullmatch(line):
            (breaking if declared["breaking"] else features).extend(declared["repos"].replace(",", " ").split())
        elif item := _STEP.fullmatch(line):
            step = parse_step(item["rest"], session)
            steps.append(step.model_copy(update={"done": item["mark"] in ("x", "X")}))
        elif line[0].isspace() and steps:
            steps[-1] = steps[-1].model_copy(update={"text": f"{steps[-1].text} {line.strip()}"})
        else:
            hint = "Write a step as `- [ ] REPO: what to do`, and breaking changes as `Breaking: REPO`."
            raise UsageError(f"Line {number} of the plan is not a step: {line.strip()}", hint=hint)
    return steps, breaking, features


def parse_step(text: str, session: Session) -> Step:
    """`REPO: what to do`, or a step for no one repo."""
    head, colon, rest = text.partition(":")
    names = {spelling.casefold(): repo.name for repo in session.repos.values() for spelling in (repo.folder, repo.name)}
    repo = names.get(head.strip().casefold()) if colon else None
    return Step(repo=repo, text=(rest if repo else text).strip())


def _not_blank(text: str, what: str) -> str:
    if not text.strip():
        raise UsageError(f"The {what} is empty.", hint="Give it some text.")
    return text.strip()
