"""Merging a session's pull requests in dependency order."""

from collections.abc import Sequence
from dataclasses import replace

from polyharness.agents.processes import runs_under_agent
from polyharness.base import progress
from polyharness.base.errors import PolyError, UsageError
from polyharness.base.files import locked
from polyharness.config import load_config
from polyharness.delivery.ci.explaining import explained
from polyharness.delivery.ci.status import PullStatus
from polyharness.delivery.landing.model import Landing, LandOptions
from polyharness.delivery.landing.plan import Planner
from polyharness.delivery.landing.route import Route
from polyharness.delivery.landing.run import LandingRun
from polyharness.forges import Forges
from polyharness.forges.pacing import Clock
from polyharness.handoff.publish import publish_if_due, remind_to_share
from polyharness.handoff.trust import require_trust
from polyharness.session.events.landing import LandingFinished, LandingStarted
from polyharness.session.landed import has_landed
from polyharness.session.local import LocalSession
from polyharness.session.occupancy import needs_still_checkouts
from polyharness.session.rollout import NothingOpenError
from polyharness.session.state import Session
from polyharness.verify.api import VerifyOptions, verify
from polyharness_graph.versions.rules import looks_like_version

__all__ = ["LandOptions", "Landing", "land", "plan_landing"]


@needs_still_checkouts
def plan_landing(local: LocalSession, options: LandOptions | None = None) -> Landing:
    """What `land` would do. Its state is `ready` if nothing that can be known now would stop it."""
    return _planner(local, options, Forges(load_config(local.home))).plan()


@needs_still_checkouts
def land(
    local: LocalSession,
    options: LandOptions | None = None,
    *,
    agreed: Landing | None = None,
    clock: Clock | None = None,
    forges: Forges | None = None,
) -> Landing:
    """Merge, release and move consumers, wave by wave. With `agreed`, only the heads that this plan showed."""
    if runs_under_agent(local):
        raise PolyError("An agent cannot land: that is a person's decision.", hint="Ask them to run `poly land`.")
    forges = forges or Forges(load_config(local.home), clock)

    def renew_verdicts(repos: Sequence[str]) -> None:
        verify(local, VerifyOptions(repos=repos))

    def share() -> None:
        publish_if_due(local, final=True, tell=progress.notice)

    with locked(local.folder / "land.lock"):
        planner = replace(_planner(local, options, forges), agreed=agreed)
        plan = planner.plan()
        if plan.state not in ("ready", "landed"):
            return plan
        if agreed:
            planner.readiness.check_as_shown(agreed, skipping=planner.blockers())
        if plan.state == "ready":
            heads = {one.repo: one.head_sha for one in plan.repos if one.head_sha and not (one.merge_sha or one.reason)}
            following = [one.repo for one in plan.repos if one.steps and not one.head_sha]
            local.record(LandingStarted(heads=heads, accepted=list(planner.options.accept), following=following))
        landing = LandingRun(
            local,
            forges,
            planner.route,
            planner.options,
            renew_verdicts,
            share,
            planner.pull_status,
            planner.blockers(),
        ).land()
        if landing.state == "landed" and (plan.state == "ready" or not has_landed(local.state())):
            local.record(LandingFinished())
        share()
        remind_to_share(local)
        return landing


def _planner(local: LocalSession, options: LandOptions | None, forges: Forges) -> Planner:
    local.require_workspace()
    require_trust(local)  # Asking a registry and locking run the repos' own tools and settings.
    progress.step("Reading the remotes")
    route = Route.of(local)
    options = _resolved(local.state(), route, options or LandOptions())
    pull_status = PullStatus.take(local, forges)
    if not any(reading.has_change for reading in pull_status.readings.values()):
        if pull_status.policy.not_proposed:
            raise NothingOpenError(pull_status.session)
        raise PolyError("No repo has changed, so there is nothing to land.", hint="See the session with `poly show`.")
    return Planner(explained(pull_status, skipping=options.accept), route, options)


def _resolved(session: Session, route: Route, options: LandOptions) -> LandOptions:
    """With the session's own names for the repos, and the keys of a monorepo's packages."""
    released = {
        route.member_named(name) or session.repo(name).name: text.removeprefix("v")
        for name, text in options.released.items()
    }
    if wrong := [text for text in released.values() if not looks_like_version(text)]:
        raise UsageError(f"{wrong[0]!r} is not a version.", hint="For example: --released ui=2.0.0.")
    accept = list(dict.fromkeys(session.repo(name).name for name in options.accept))
    again = [session.repo(name).name for name in options.release_again]
    return replace(options, accept=accept, released=released, release_again=again)
