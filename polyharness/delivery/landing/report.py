"""What has landed, and what has not."""

from polyharness.delivery.ci.rules import rules_view
from polyharness.delivery.ci.status import PullStatus
from polyharness.delivery.ci.vector import PullView
from polyharness.delivery.landing.blockers import Blocker, held_state
from polyharness.delivery.landing.model import Landing, LandOptions, RepoLanding, RepoState
from polyharness.delivery.landing.route import Route
from polyharness.session.events.landing import Released


def involved(pull_status: PullStatus, route: Route) -> list[str]:
    """The repos that changed, and all that depend on them."""
    changed = {name for name, reading in pull_status.readings.items() if reading.has_change}
    return [name for name in route.order.repos if changed & {name, *route.order.above(name)}]


def report(pull_status: PullStatus, route: Route, options: LandOptions, blockers: dict[str, Blocker]) -> Landing:
    """Exactly what has landed, as of `survey`."""
    names, released = involved(pull_status, route), pull_status.local.state().every(Released)

    def row(name: str) -> RepoLanding:
        pull, blocker = pull_status.readings[name].pull, blockers.get(name)
        merge_sha = pull.merge_sha if pull else None
        idle: RepoState = "not_merged" if pull or (blockers and route.needs_of(name)) else "unchanged"
        own = [f"{one.package} {one.version}" for one in released if (one.repo, one.merge_sha) == (name, merge_sha)]
        return RepoLanding(
            repo=name,
            state="merged" if merge_sha else blocker.state if blocker else idle,
            reason=blocker.reason if blocker else None,
            next_step=blocker.next_step if blocker else None,
            head_sha=pull.head_sha if pull else None,
            merge_sha=merge_sha,
            pr=PullView.of(pull) if pull else None,
            releases=list(dict.fromkeys(own)),
            accepted=name in options.accept,
            conflicts=blocker.conflicts if blocker else False,
            rules=rules_view(pull_status.readings[name]),
        )

    waves = route.order.over(names).waves
    cycles = [cycle for cycle in route.cycles(names) if not route.why_no_order(cycle)]
    return Landing(held_state(blockers) if blockers else "landed", waves, list(map(row, names)), cycles)
