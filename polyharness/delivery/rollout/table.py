"""A rollout as people see it: a row for each repo, and the repos that share a diff. Only the log is read."""

from collections import Counter
from dataclasses import dataclass
from itertools import count, product
from string import ascii_uppercase
from typing import Literal

from polyharness.base.errors import PolyError
from polyharness.config import Config
from polyharness.session.events.rollout import Bump
from polyharness.session.pull_requests import last_seen
from polyharness.session.rollout import IN_HAND, Rollout, RolloutLimits, Target


@dataclass(frozen=True)
class RolloutRow:
    repo: str
    state: str
    """One of `State`, or `agent` while its agent is at work."""
    canary: bool
    group: str | None
    fixed_by: str | None
    """`agent`, `person`, or `patch from REPO`."""
    pr: str | None
    """Its URL, or on plain git its branch."""
    ci: str | None
    """As last seen. Plain git has none, and neither has a repo with `has_ci = false`."""
    note: str | None
    error: PolyError | None
    """Why it has failed, or what else it needs of a person."""
    concerns: list[str]
    """For a fix that is held: how it may weaken the tests or CI."""
    still_locked: list[str]
    """Older versions of the package that other packages keep in its lockfiles."""


@dataclass(frozen=True)
class DiffGroup:
    name: str
    files: list[str]
    repos: list[str]


@dataclass(frozen=True)
class RolloutWait:
    on: str
    """`approval`, `fix`, `pull_requests`, `disk`, `budget`, `release`, `index`, `agent`, `forge`, `push`, `merge` or
    `run`."""
    reason: str
    hint: str | None


@dataclass(frozen=True)
class RolloutTable:
    id: str
    name: str
    change: str
    bump: Bump | None
    state: Literal["done", "failed", "pending"]
    approved: bool
    waiting: RolloutWait | None
    settings: RolloutLimits
    counts: dict[str, int]
    repos: list[RolloutRow]
    groups: list[DiffGroup]


def table_of(rollout: Rollout, config: Config) -> RolloutTable:
    session, groups = rollout.session, _groups(rollout)
    group_of = {repo: group.name for group in groups for repo in group.repos}
    at_work = {turn.started.repo for turn in session.turns.values() if not turn.ended}
    checks = {name: seen.state for name, seen in last_seen(session).items()}

    def has_ci(target: Target) -> bool:
        repo = session.repos.get(target.name)
        return bool(repo and target.pull and target.pull.url and config.for_repo(repo).has_ci)

    def row(target: Target) -> RolloutRow:
        is_wrong = target.state in ("failed", "broken", "closed", "held")
        noted = target.note if target.state == "open" else None
        need = PolyError(noted.reason, hint=noted.hint) if noted and noted.reason and noted.hint else None
        return RolloutRow(
            repo=target.name,
            state="agent" if target.name in at_work and target.state in IN_HAND else target.state,
            canary=target.is_canary,
            group=group_of.get(target.name),
            fixed_by=target.fixed_by,
            pr=(target.pull.url or target.pull.branch) if target.pull else None,
            ci=checks.get(target.name) if target.state == "open" and has_ci(target) else None,
            note=None if is_wrong else noted.reason if noted and not need else target.reason,
            error=PolyError(target.reason or target.state, hint=target.hint) if is_wrong else need,
            concerns=target.hold.concerns if target.hold and target.state == "held" else [],
            still_locked=target.still_locked or [],
        )

    rows, waiting = list(map(row, rollout.targets.values())), _waiting(rollout)
    return RolloutTable(
        id=session.id,
        name=session.name,
        change=rollout.recipe.change,
        bump=rollout.recipe.bump,
        state="failed" if rollout.having("failed") else "pending" if waiting else "done",
        approved=rollout.approved,
        waiting=waiting,
        settings=rollout.settings(config),
        counts=dict(Counter(one.state for one in rows)),
        repos=rows,
        groups=groups,
    )


def _waiting(rollout: Rollout) -> RolloutWait | None:
    if not rollout.having("queued", *IN_HAND):
        return None
    if pause := rollout.pause:
        return RolloutWait(pause.waiting_for, pause.reason, pause.hint)
    return RolloutWait(
        "run", "It is running, or was interrupted.", "If it is not running, continue with `poly rollout`."
    )


def _groups(rollout: Rollout) -> list[DiffGroup]:
    names = ("".join(letters) for length in count(1) for letters in product(ascii_uppercase, repeat=length))
    groups: dict[str, DiffGroup] = {}
    for target in rollout.targets.values():
        if (diff := target.diff) and target.state != "removed":
            if diff.digest not in groups:
                groups[diff.digest] = DiffGroup(next(names), diff.files, [])
            groups[diff.digest].repos.append(target.name)
    return list(groups.values())
