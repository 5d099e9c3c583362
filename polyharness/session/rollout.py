"""A rollout's state, folded from its session's events."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

from polyharness.base.errors import PolyError
from polyharness.config import Config
from polyharness.session.events import Event
from polyharness.session.events.delivery import CiSeen, PullRequestSet
from polyharness.session.events.landing import Merged
from polyharness.session.events.rollout import (
    CanariesApproved,
    Diff,
    FixLearned,
    RolloutPaused,
    RolloutSet,
    RolloutStarted,
    RolloutStep,
    TargetsAdded,
)
from polyharness.session.events.turns import TurnEnded
from polyharness.session.events.work import RepoRemoved
from polyharness.session.local import short_id
from polyharness.session.state import Session

State = Literal[
    "queued", "assigned", "changed", "broken", "ready", "open", "merged", "unchanged", "failed", "closed", "removed"
]
IN_HAND: tuple[State, ...] = ("assigned", "changed", "broken", "ready")
"""Checked out, and on the way to a pull request."""


class NothingOpenError(PolyError):
    def __init__(self, session: Session) -> None:
        hint = f"`poly rollout -s {short_id(session.id)}` opens them, or says what it waits for."
        super().__init__("No repo of this rollout has a pull request yet.", hint=hint)


def step(repo: str, state: State, reason: str | None = None, **known: object) -> RolloutStep:
    return RolloutStep.model_validate({"repo": repo, "state": state, "reason": reason, **known})


def failure(repo: str, error: PolyError) -> RolloutStep:
    return step(repo, "failed", error.message, hint=error.hint)


@dataclass
class Target:
    name: str
    url: str
    state: str = "queued"
    reason: str | None = None
    hint: str | None = None
    is_canary: bool = False
    diff: Diff | None = None
    tree: str | None = None
    """With the change made, and nothing fixed yet."""
    fixed_by: str | None = None
    pull: PullRequestSet | None = None
    turns: list[TurnEnded] = field(default_factory=list)
    """Its agent's, since the change was made or retried. One that was cut short is no attempt."""

    @property
    def has_open_pull(self) -> bool:
        return self.pull is not None and self.state not in ("merged", "closed", "removed")


@dataclass(frozen=True)
class RolloutLimits:
    canaries: int
    max_agents: int
    max_open: int
    max_disk: int
    test: bool = True
    draft: bool = True


@dataclass
class Rollout:
    session: Session
    recipe: RolloutStarted
    targets: dict[str, Target] = field(default_factory=dict)
    approved: bool = False
    fixes: dict[str, FixLearned] = field(default_factory=dict)
    pause: RolloutPaused | None = None

    @classmethod
    def of(cls, session: Session) -> Self | None:
        if (recipe := session.latest(RolloutStarted)) is None:
            return None
        rollout = cls(session, recipe)
        for event in session.events:
            rollout._apply(event)
        return rollout

    @classmethod
    def required(cls, session: Session) -> Self:
        if (rollout := cls.of(session)) is None:
            raise PolyError(
                f"The session {session.name} is not a rollout.", hint="Start one with `poly rollout PKG@VERSION`."
            )
        return rollout

    def settings(self, config: Config) -> RolloutLimits:
        defaults = config.rollout
        settings = RolloutLimits(defaults.canaries, config.max_agents, defaults.max_open, defaults.max_disk)
        for event in self.session.every(RolloutSet):
            settings = replace(settings, **event.settings)  # type: ignore[arg-type]
        return settings

    def having(self, *states: State) -> list[Target]:
        return [target for target in self.targets.values() if target.state in states]

    @property
    def canaries(self) -> list[Target]:
        """A repo that needed nothing shows nothing, so another takes its place."""
        return [one for one in self.targets.values() if one.is_canary and one.state not in ("unchanged", "removed")]

    def room(self, settings: RolloutLimits) -> int:
        """How many more repos may be started. Each one in hand has a pull request's place kept for it."""
        free = settings.max_open - sum(one.state in IN_HAND or one.has_open_pull for one in self.targets.values())
        if not self.approved:
            free = min(free, settings.canaries - sum(one.state != "queued" for one in self.canaries))
        return max(free, 0)

    def _apply(self, event: Event) -> None:
        match event:
            case TargetsAdded():
                self.targets |= {
                    name: Target(name, url) for name, url in event.repos.items() if name not in self.targets
                }
            case CanariesApproved():
                self.approved, self.pause = True, None
            case FixLearned():
                self.fixes[event.repo] = event
            case RolloutPaused():
                self.pause = event
            case RolloutStep() if target := self.targets.get(event.repo):
                self.pause = None
                target.is_canary |= not self.approved
                _take_step(target, event)
            case TurnEnded() | PullRequestSet() | Merged() | CiSeen() | RepoRemoved():
                if target := self.targets.get(event.repo or ""):
                    _notice(target, event)


def _take_step(target: Target, event: RolloutStep) -> None:
    target.state, target.reason, target.hint = event.state, event.reason, event.hint
    if event.state in ("queued", "unchanged"):
        target.diff = target.tree = target.fixed_by = None
    if event.state in ("assigned", "changed"):
        target.turns = []
    target.diff = event.diff or target.diff
    target.tree = event.tree or target.tree
    target.fixed_by = event.fixed_by or target.fixed_by


def _notice(target: Target, event: Event) -> None:
    """What the session's other commands have done to it."""
    match event:
        case TurnEnded() if event.status == "done" or event.failure in ("crashed", "hung", "error"):
            target.turns.append(event)
        case PullRequestSet():
            target.reason = None if target.state != "ready" else target.reason
            target.state, target.hint, target.pull = "open", None, event
        case Merged() | CiSeen() if event.merge_sha:
            target.state, target.reason, target.hint = "merged", None, None
        case RepoRemoved() if target.state not in ("merged", "unchanged"):
            target.state, target.reason, target.hint = "removed", None, None
