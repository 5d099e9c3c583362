"""The plan as a checklist that people and agents read, and that a person can edit."""

import re

from polyharness.base.errors import UsageError
from polyharness.session.events.work import PlanSet, Step
from polyharness.session.state import Session

_STEP = re.compile(r"\s*(?:[-*+•]|\d+[.)])\s+(?:\[(?P<mark>[ xX]?)\]\s*)?(?P<rest>.*)")
_BREAKING = re.compile(r"\s*breaking\s*:(?P<repos>.*)", re.IGNORECASE)


def plan_lines(plan: PlanSet) -> list[str]:
    steps = [
        f"{number}. [{'x' if step.done else ' '}] {f'{step.repo}: ' if step.repo else ''}{' '.join(step.text.split())}"
        for number, step in enumerate(plan.steps, start=1)
    ]
    return [*steps, f"Breaking: {', '.join(plan.breaking)}"] if plan.breaking else steps


def parse_plan(text: str, session: Session) -> tuple[list[Step], list[str]]:
    """The steps and the breaking repos. An indented line continues the step above; `#` starts a comment."""
    steps: list[Step] = []
    breaking: list[str] = []
    for number, line in enumerate(text.splitlines(), start=1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        if declared := _BREAKING.fullmatch(line):
            breaking += declared["repos"].replace(",", " ").split()
        elif item := _STEP.fullmatch(line):
            step = parse_step(item["rest"], session)
            steps.append(step.model_copy(update={"done": item["mark"] in ("x", "X")}))
        elif line[0].isspace() and steps:
            steps[-1] = steps[-1].model_copy(update={"text": f"{steps[-1].text} {line.strip()}"})
        else:
            hint = "Write a step as `- [ ] REPO: what to do`, and breaking changes as `Breaking: REPO`."
            raise UsageError(f"Line {number} of the plan is not a step: {line.strip()}", hint=hint)
    return steps, breaking


def parse_step(text: str, session: Session) -> Step:
    """`REPO: what to do`, or a step for no one repo."""
    head, colon, rest = text.partition(":")
    names = {spelling.casefold(): repo.name for repo in session.repos.values() for spelling in (repo.folder, repo.name)}
    repo = names.get(head.strip().casefold()) if colon else None
    return Step(repo=repo, text=(rest if repo else text).strip())
