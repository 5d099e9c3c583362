"""A person's say over the plan, and second opinions on the change."""

from typing import Literal

from polyharness.session.events.base import Event, Text
from polyharness.session.events.turns import Usage


class PlanApproval(Event):
    """Until the latest one says `approved`, the lead cannot delegate."""

    kind: Literal["plan_approval"] = "plan_approval"
    approved: bool

    def describe(self) -> str:
        return "approved the plan" if self.approved else "asked to approve the plan before work starts"


class OpinionGiven(Event):
    """Its author is an agent that read a copy of the change."""

    kind: Literal["opinion_given"] = "opinion_given"
    text: Text
    usage: Usage | None = None

    def describe(self) -> str:
        return f"second opinion: {self.text}"


class ReviewWithdrawn(Event):
    """It takes back every earlier mark on the file."""

    kind: Literal["review_withdrawn"] = "review_withdrawn"
    repo: str
    path: Text

    def describe(self) -> str:
        return f"marked {self.path} in {self.repo} as not reviewed"
