"""What the stages of one run of a rollout share."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from polyharness.agents.permissions import Approve
from polyharness.base.home import Cached
from polyharness.base.text import listed, plural
from polyharness.config import Config, load_config
from polyharness.delivery.rollout.changing import ChangeMaker
from polyharness.handoff.kept import REMOVE, put_away_checkout
from polyharness.session.events.rollout import RolloutPaused, RolloutStep
from polyharness.session.events.work import RepoRemoved
from polyharness.session.local import LocalSession
from polyharness.session.naming import folder_name
from polyharness.session.rollout import Rollout, RolloutLimits, Target
from polyharness.session.state import SessionRepo
from polyharness.supervisor.following import Audience

AN_HOUR = 3600


@dataclass
class RolloutRun:
    local: LocalSession
    approve: Approve | None
    audience: Audience
    on: str | None = None
    """The address of a Dask scheduler, whose workers then change and test the repos."""
    pauses: dict[str, RolloutPaused] = field(default_factory=dict)
    """What this run has come up against, by what it waits for."""
    rests: dict[str, float] = field(default_factory=dict)
    """For those of them where another try costs something: how many seconds a watch lets pass first."""

    def read(self) -> Rollout:
        return Rollout.required(self.local.state())

    @cached_property
    def config(self) -> Config:
        return load_config(self.local.home)

    @cached_property
    def settings(self) -> RolloutLimits:
        return self.read().settings(self.config)

    def pause(self, waiting_for: str, reason: str, hint: str | None, *, rest: float = 0) -> None:
        if rest:
            self.rests[waiting_for] = max(rest, self.rests.get(waiting_for, 0))
        self.pauses.setdefault(waiting_for, RolloutPaused(waiting_for=waiting_for, reason=reason, hint=hint))

    def await_release(self, change: ChangeMaker) -> None:
        self.pause("release", f"Still waiting for {change.bump}.", "Run `poly rollout` again once it is published.")

    def await_index(self, targets: Sequence[Target]) -> None:
        """A coworker who has just resumed may have indexed nothing, and that is no failure of the repos."""
        names = listed([target.name for target in targets], 3)
        reason = f"{plural(len(targets), 'repo is', 'repos are')} not indexed on this machine: {names}."
        if len(targets) <= 3:
            indexing = f"Run `poly index {shlex.join(target.url for target in targets)}`"
        else:
            indexing = f"Index their organisation or folder with `poly index` (one is at {targets[0].url})"
        self.pause("index", reason, f"{indexing}, and continue with `poly rollout`.")

    def await_answer(self) -> None:
        self.pause(
            "agent", "An agent is waiting for your answer.", "Answer it in `poly attach`, and run the command again."
        )

    def change_in(self, rollout: Rollout, repo: str, checkout: Path, script: str | None = None) -> ChangeMaker:
        log = self.local.home.logs_of("rollout", self.local.id) / f"{folder_name(repo.replace('/', '-'))}.log"
        settings = self.config.for_repo(rollout.targets[repo])
        tools, recipe = self.local.home.cached(Cached.TOOLS), rollout.recipe
        return ChangeMaker(settings, repo, checkout, log, tools, recipe.bump, script, recipe.raises_floor)

    def release_checkout(self, repo: SessionRepo, last_step: RolloutStep, *, merged: Sequence[str] = ()) -> None:
        """For a repo that has no work of its own left."""
        self.local.record(last_step, RepoRemoved(repo=repo.name))
        put_away_checkout(self.local, repo, by=REMOVE, pushed=merged)
