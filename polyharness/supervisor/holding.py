"""Holding the lead back until the person has approved its plan."""

from polyharness.agents.menus import command_in
from polyharness.session.events.review import PlanApproval
from polyharness.session.state import Session

# session/prompts.py takes it off again.
_PLAN_ONLY = "\n\n(For now, only plan: call set_plan, change nothing, and end your turn. I approve the plan first.)"


def awaits_approval(session: Session) -> bool:
    approval = session.latest(PlanApproval)
    return approval is not None and not approval.approved


def as_sent(session: Session, repo: str | None, text: str) -> str:
    return text + _PLAN_ONLY if repo is None and awaits_approval(session) and not command_in(text) else text
