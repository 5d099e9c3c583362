"""A rollout's state, folded from its session's events."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

from polyharness.base.errors import PolyError
from polyharness.config import Config
from polyharness.session.events import Event
from polyharness.session.events.delivery import CiSeen, PullRequestSet, PushStarted
from polyharness.session.events.landing import Merged
from polyharness.session.events.rollout import (
    CanariesApproved,
    Diff,
    FixAccepted,
    FixLearned,
    Hold,
    PullNoted,
    RepairStarted,
    RolloutPaused,
    RolloutSet,
    RolloutStarted,
    RolloutStep,
    TargetsAdded,
)
from polyharness.session.events.turns import TurnEnded, TurnStarted
from polyharness.session.events.work import BaseMoved, RepoAdded, RepoRemoved
from polyharness.session.local import short_id
from polyharness.session.state import Session

State = Literal[
    "queued",
    "assigned",
    "changed",
    "broken",
    "held",
    "ready",
    "open",
    "repairing",
    "merged",
    "unchanged",
    "failed",
    "closed",
    "removed",
]
IN_HAND: tuple[State, ...] = ("assigned", "changed", "broken", "held", "ready", "repairing")
"""Checked out, and on the way to a push."""
_NOTICED = (
    TurnStarted,
    TurnEnded,
    FixAccepted,
    RepairStarted,
    PullNoted,
    PushStarted,
    PullRequestSet,
    Merged,
    CiSeen,
    RepoAdded,
    BaseMoved,
    RepoRemoved,
)


class NothingOpenError(PolyError):
    def __init__(self, session: Session) -> None:
        hint = f"`poly rollout -s {short_id(session.id)}` opens them, or says what it is waiting for."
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
    still_locked: list[str] | None = None
    fixed_by: str | None = None
    pull: PullRequestSet | None = None
    turns: list[TurnEnded] = field(default_factory=list)
    """Its agent's, since the change was made or retried. One that was cut short is no attempt."""
    needs_vetting: bool = False
    """Whether an agent, or another repo's patch, has ever been at work in it."""
    vetted: str | None = None
    """The latest tree in which nothing needs a person's look."""
    vetted_on: str | None = None
    """The base that it had then."""
    pushed: set[str] = field(default_factory=set)
    """The commits that poly pushed itself, each after that check."""
    base: str | None = None
    passes: int | None = None
    note: PullNoted | None = None
    hold: Hold | None = None
    repair: RepairStarted | None = None
    """The latest."""
    repairs: int = 0
    """How many its agent has made of its pull request, since that was opened or retried."""
    sent: set[str] = field(default_factory=set)
    """The digests of what those were about."""

    @property
    def has_open_pull(self) -> bool:
        return self.pull is not None and self.state not in ("merged", "closed", "removed")

    def vet(self, tree: str | None) -> None:
        if tree:
            self.vetted, self.vetted_on = tree, self.base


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
            case TurnStarted() | TurnEnded() if event.repo is None:  # The lead may have written anywhere.
                for target in self.targets.values():
                    target.needs_vetting |= target.state != "queued"
            case _ if isinstance(event, _NOTICED) and (target := self.targets.get(event.repo or "")):
                _notice(target, event)


def _take_step(target: Target, event: RolloutStep) -> None:
    if target.state == "repairing" and target.repair and target.turns and event.state != "repairing":
        target.repairs += 1
        target.sent.update(target.repair.digests)
    if target.state in ("failed", "open") and event.state == "changed":  # A person has retried it.
        target.repairs, target.sent = 0, set()
    target.state, target.reason, target.hint, target.hold = event.state, event.reason, event.hint, event.hold
    if event.state in ("queued", "unchanged"):
        target.diff = target.tree = target.fixed_by = target.vetted = target.passes = None
    target.note = None
    target.vet(event.vetted or (None if target.needs_vetting else event.tree))
    target.passes = target.passes if event.passes is None else event.passes
    target.needs_vetting |= event.fixed_by not in (None, "person")
    if event.state in ("assigned", "changed", "repairing"):
        target.turns = []
    target.diff = event.diff or target.diff
    target.tree = event.tree or target.tree
    target.still_locked = target.still_locked if event.still_locked is None else event.still_locked
    target.fixed_by = event.fixed_by or target.fixed_by


def _notice(target: Target, event: Event) -> None:
    """What the session's other commands have done to it."""
    match event:
        case TurnStarted():
            target.needs_vetting = True
        case RepoAdded() | BaseMoved():
            target.base = event.base_sha
        case PullNoted():
            target.note = event if event.reason else None
        case FixAccepted():
            target.vet(event.tree)
            target.passes = target.passes if event.passes is None else event.passes
            if target.state == "held":
                target.state, target.reason, target.hint, target.hold = "ready", None, None, None
        case RepairStarted():
            target.state, target.reason, target.hint = "repairing", event.about, None
            target.repair, target.turns, target.note = event, [], None
            target.vetted, target.vetted_on = event.tree, event.merging or target.base
        case TurnEnded() if event.status == "done" or event.failure in ("crashed", "hung", "error"):
            target.turns.append(event)
        case PullRequestSet():
            target.reason = None if target.state != "ready" else target.reason
            target.state, target.hint, target.pull, target.hold = "open", None, event, None
            target.note = None
            is_checked = event.head_sha in target.pushed or not target.needs_vetting
            target.vet(event.tree if is_checked else None)
        case PushStarted():
            target.pushed.add(event.sha)
        case Merged() | CiSeen() if event.merge_sha:
            target.state, target.reason, target.hint = "merged", None, None
        case RepoRemoved() if target.state not in ("merged", "unchanged"):
            target.state, target.reason, target.hint = "removed", None, None
