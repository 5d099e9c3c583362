"""Reading a rollout, and the decisions that are a person's. Each returns at once: `advance` does the work."""

from collections.abc import Sequence

from polyharness.base.actor import require_person
from polyharness.base.errors import PolyError, did_you_mean
from polyharness.base.names import name_meant
from polyharness.config import load_config
from polyharness.delivery.holds.person import refuse_agents
from polyharness.delivery.rollout.indexed import IndexedRepos
from polyharness.delivery.rollout.table import RolloutTable, table_of
from polyharness.session.events.rollout import CanariesApproved, FixAccepted
from polyharness.session.local import LocalSession
from polyharness.session.rollout import Rollout, State, Target, step


def rollout_table(local: LocalSession) -> RolloutTable | None:
    """None for a session that is not a rollout. It reads only the log, so it is safe beside a run."""
    rollout = Rollout.of(local.state())
    return table_of(rollout, load_config(local.home)) if rollout else None


def required_table(local: LocalSession) -> RolloutTable:
    return table_of(Rollout.required(local.state()), load_config(local.home))


def unindexed_urls(local: LocalSession) -> list[str]:
    """Of the queued repos that cannot start on this machine, as after a handoff."""
    rollout, indexed = Rollout.required(local.state()), IndexedRepos(local.home)
    return [target.url for target in rollout.having("queued") if indexed.lacks(rollout, target)]


def approve_canaries(local: LocalSession) -> None:
    """Let the canaries be pushed, and the other repos follow."""
    refuse_agents(local, "approve canaries")
    if not Rollout.required(local.state()).approved:
        local.record(CanariesApproved())


def accept_fixes(local: LocalSession, repos: Sequence[str] = ()) -> list[str]:
    """Let held fixes, by default all, be pushed as they were when they were held. Returns their repos' names."""
    refuse_agents(local, "accept a fix")
    require_person("accept a held fix")
    rollout = Rollout.required(local.state())
    accepted = []
    for target in [_target(rollout, name) for name in repos] or rollout.having("held"):
        if target.state != "held" or target.hold is None:
            raise PolyError(
                f"{target.name} is {target.state}.", hint="Only a fix that is held for review can be accepted."
            )
        accepted.append(FixAccepted(repo=target.name, tree=target.hold.tree, passes=target.hold.passes))
    if accepted:
        local.record(*accepted)
    return [one.repo for one in accepted]


def retry(local: LocalSession, repos: Sequence[str] = ()) -> list[str]:
    """Give failed repos, by default all, another go. What was done in their checkouts stays. Returns their names."""
    refuse_agents(local, "retry a repo")
    rollout = Rollout.required(local.state())
    targets = [_failed(rollout, name) for name in repos] or rollout.having("failed")
    if targets:
        local.record(*(step(target.name, _starting_state(rollout, target)) for target in targets))
    return [target.name for target in targets]


def _starting_state(rollout: Rollout, target: Target) -> State:
    if target.name not in rollout.session.repos:
        return "queued"
    return "assigned" if rollout.recipe.prompt and not target.diff else "changed"


def _target(rollout: Rollout, text: str) -> Target:
    if not (name := name_meant(text, rollout.targets)):
        hint = did_you_mean(text, rollout.targets, otherwise="`poly rollout --status` lists its repos.")
        raise PolyError(f"The rollout has no repo {text}.", hint=hint)
    return rollout.targets[name]


def _failed(rollout: Rollout, text: str) -> Target:
    target = _target(rollout, text)
    if target.state not in ("failed", "removed") and not (target.state == "open" and target.repairs):
        hint = "Only a repo that failed or was removed can be retried. `--watch` deals with failed checks."
        raise PolyError(f"{target.name} is {target.state}.", hint=hint)
    return target
