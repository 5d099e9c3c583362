"""Carrying a rewind out. The present is kept first, so that it can be undone, or finished after a kill."""

from collections.abc import Iterator
from dataclasses import dataclass

from polyharness.base import progress
from polyharness.base.actor import require_person
from polyharness.base.errors import PolyError
from polyharness.base.parallel import for_each
from polyharness.handoff.checkpoint import checkpoints_held, store_snapshot, take_while_held
from polyharness.handoff.restore_points import RestorePoint, write_point
from polyharness.lifecycle.rewind.moments import cut_short
from polyharness.lifecycle.rewind.preview import Preview, RewindPlan, base_at, plan_while_held
from polyharness.linking.links import refresh_links
from polyharness.session.events.rewind import RewindStarted, Rewound
from polyharness.session.events.work import BaseMoved
from polyharness.session.local import LocalSession, new_id
from polyharness.session.occupancy import checkouts_moving
from polyharness.session.pull_requests import recorded_pulls
from polyharness.supervisor.prompting import refuse_while_agents_work


@dataclass(frozen=True)
class Shortfall:
    repo: str
    path: str
    reason: str


@dataclass(frozen=True)
class RewindResult(Preview):
    id: str
    """`poly rewind` with this id undoes it, at any later time."""
    differences: list[Shortfall]
    """What is not as it was then."""


def rewind(local: LocalSession, agreed: RewindPlan) -> RewindResult:
    """It does what the person was shown, or nothing."""
    require_person("rewind the session")
    with checkouts_moving(local):
        # A turn that starts now waits for this lock, since it begins with a restore point.
        with checkpoints_held(local):
            refuse_while_agents_work(local)
            plan = plan_while_held(local, agreed.preview.to.id, own_clones=agreed.own_clones)
            if _effect(plan) != _effect(agreed):
                hint = "Run the rewind again to see what it would undo now."
                raise PolyError("The session has changed since that preview, so nothing was rewound.", hint=hint)
            moves = list(_moved_bases(local, plan))
            id = _keep_the_present(local, plan)
            differences = _restore(local, plan)
            local.record(*moves, *plan.records, _outcome(id, plan))
            take_while_held(local, local.state())
        relink(local, plan.changing)
    return RewindResult(**vars(plan.preview), id=id, differences=differences)


def _effect(plan: RewindPlan) -> object:
    changing = {name: (plan.returns[name].now, plan.returns[name].wanted) for name in plan.changing}
    return changing, plan.undone, plan.records


def _keep_the_present(local: LocalSession, plan: RewindPlan) -> str:
    last = take_while_held(local, local.state()).snapshots
    snapshots = {
        name: store_snapshot(local, way.objects, way.now, last.get(name)) for name, way in plan.returns.items()
    }
    write_point(local, id := new_id(), RestorePoint(time=local.log.latest_time(), snapshots=last | snapshots))
    local.record(RewindStarted(rewind=id, to=plan.preview.to.id, own_clones=plan.own_clones))
    return id


def _restore(local: LocalSession, plan: RewindPlan) -> list[Shortfall]:
    def restore(name: str) -> dict[str, str]:
        try:
            return plan.returns[name].carry_out()
        except OSError as error:
            raise PolyError(f"{error}.") from error

    differences, faults = [], []
    for name, result in for_each(plan.changing, restore, doing="Rewinding").items():
        if isinstance(result, PolyError):
            faults.append(f"{name}: {result.message} {result.hint or ''}".strip())
        else:
            differences += [Shortfall(name, path, reason) for path, reason in result.items()]
    if faults:
        raise PolyError(f"Not every repo was rewound. {' '.join(faults)}", hint=cut_short(local, local.state()))
    return differences


def _moved_bases(local: LocalSession, plan: RewindPlan) -> Iterator[BaseMoved]:
    """Also of a repo that an attempt which was cut short has already rewound."""
    now = local.state()
    for repo in map(now.repos.__getitem__, plan.returns if cut_short(local, now) else plan.changing):
        base, branch = base_at(now, plan.then, repo), plan.then.repos.get(repo.name, repo).lands_on
        follows_another = branch != repo.lands_on and repo.name not in recorded_pulls(now)
        if base != repo.base_sha or follows_another:
            yield BaseMoved(repo=repo.name, base_sha=base, base_branch=branch if follows_another else None)


def _outcome(id: str, plan: RewindPlan) -> Rewound:
    to = plan.preview.to
    return Rewound(
        rewind=id,
        to=to.id,
        prompt=to.prompt[:200] if to.kind == "turn" else None,
        repos=plan.changing,
        left=[one.repo for one in plan.preview.repos if one.state == "left"],
        undone=plan.undone,
    )


def relink(local: LocalSession, changed: list[str]) -> None:
    try:
        failures = [one for one in refresh_links(local, *changed).values() if isinstance(one, PolyError)]
    except PolyError as error:
        failures = [error]
    for failure in failures:
        progress.notice(f"The repos are rewound, but not linked again: {failure.message} Run `poly setup`.")
