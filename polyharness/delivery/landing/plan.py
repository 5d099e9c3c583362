"""What a landing would do, and whatever would stop it that can be known before anything merges."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath

from polyharness.base.errors import PolyError
from polyharness.base.parallel import for_each
from polyharness.base.text import listed, plural
from polyharness.config import load_config
from polyharness.delivery.ci.status import PullStatus
from polyharness.delivery.landing.blockers import Blocker, hold_for, together
from polyharness.delivery.landing.deploying import deployment_steps
from polyharness.delivery.landing.merging import method_for
from polyharness.delivery.landing.model import Landing, LandOptions
from polyharness.delivery.landing.readiness import Readiness
from polyharness.delivery.landing.releases import Upstream
from polyharness.delivery.landing.report import report
from polyharness.delivery.landing.route import AwaitedPackage, Route
from polyharness.delivery.landing.scratch import consumer_at
from polyharness.ecosystems.registry import release_tool_of
from polyharness.ecosystems.releases import Release, TooNewError
from polyharness.forges import PullRequest
from polyharness.forges.model import MergeRules
from polyharness.linking.consumer import Consumer
from polyharness.repos.checkout_graph import graph_of_checkouts
from polyharness_graph.ecosystems.registry import rules_for
from polyharness_graph.graph import Graph
from polyharness_graph.model import Produces

_MADE_UP = ".9999.0"


def brought_along(graph: Graph, need: AwaitedPackage) -> list[AwaitedPackage]:
    """What the needed package depends on among those that the graph's repos make, at any depth."""
    made = {one.package: one for one in graph.produces if one.ecosystem == need.ecosystem}
    found: dict[str, Produces] = {}
    waiting = [made[need.package]] if need.package in made else []
    while waiting:
        user = waiting.pop()
        for row in graph.consumes:
            is_own = (row.repo, row.manifest) == (user.repo, user.manifest) and row.direct
            is_shipped = row.scope not in ("dev", "build") and row.origin in ("registry", "path")
            if is_own and is_shipped and row.package in made.keys() - found.keys() - {need.package}:
                found[row.package] = made[row.package]
                waiting.append(made[row.package])
    return [
        AwaitedPackage(
            need.consumer, one.repo, one.ecosystem, name, str(PurePosixPath(one.manifest).parent), False, need.is_locked
        )
        for name, one in found.items()
    ]


@dataclass(frozen=True)
class Planner:
    pull_status: PullStatus
    route: Route
    options: LandOptions
    """With the session's own names for its repos."""
    agreed: Landing | None = None
    """The plan that the person was shown."""

    def plan(self) -> Landing:
        blockers, overrides = self._with_those_behind(self.blockers())
        outcomes = self._outcomes | blockers
        landing = report(self.pull_status, self.route, self.options, blockers)
        repos = [
            replace(one, state="ready", steps=steps) if isinstance(steps := outcomes[one.repo], list) and steps else one
            for one in landing.repos
        ]
        is_ready = self.readiness.may_begin(blockers) and any(one.state == "ready" for one in repos)
        return replace(landing, state="ready" if is_ready else landing.state, repos=repos, overrides=overrides)

    def _with_those_behind(self, blockers: dict[str, Blocker]) -> tuple[dict[str, Blocker], list[str]]:
        """Also what a run would meet that overrode these, and the arguments that get past all of it, if any do."""
        if self.readiness.may_begin(blockers):
            return blockers, []
        rounds, options = [blockers], self.options
        while True:
            met = rounds[-1].values()
            accept = list(dict.fromkeys([*options.accept, *(name for one in met for name in one.accepting)]))
            allow_cycle = options.allow_cycle or any(one.allowing_cycle for one in met)
            if set(accept) == set(options.accept) and allow_cycle == options.allow_cycle:
                break
            options = replace(options, accept=accept, allow_cycle=allow_cycle)
            rounds.append(replace(self, options=options).blockers())
        found = {name: one for name in self.repos if (one := together(each.get(name) for each in rounds))}
        return found, [] if any(one.is_firm for one in found.values()) else options.arguments()

    def blockers(self) -> dict[str, Blocker]:
        blockers = {name: one for name, one in self._outcomes.items() if isinstance(one, Blocker)}
        if self.agreed:
            blockers = self.readiness.not_shown_ready(self.agreed, filter(self._outcomes.get, self.repos)) | blockers
        return self.readiness.passed_over(blockers) or blockers

    @cached_property
    def readiness(self) -> Readiness:
        return Readiness(self.pull_status, self.route, self.options)

    @property
    def repos(self) -> list[str]:
        return self.readiness.involved

    @cached_property
    def _outcomes(self) -> dict[str, list[str] | Blocker]:
        found = for_each(self.repos, self._steps_or_hold)
        return {name: hold_for(one) if isinstance(one, PolyError) else one for name, one in found.items()}

    def _steps_or_hold(self, name: str) -> list[str] | Blocker:
        reading = self.pull_status.readings[name]
        if not (self.options.only is None or name in self.options.only or reading.is_merged):
            return Blocker("pending", "it is left for later")
        if blocker := self.readiness.before_landing(name):
            return blocker
        if reading.is_merged:
            return []
        moves, settings = (
            self._moves(name),
            load_config(self.pull_status.local.home).for_repo(self.pull_status.work[name].repo),
        )
        has_forge = not self.pull_status.work[name].is_plain
        if has_forge and name not in self.options.accept and self._may_commit(name, moves=bool(moves)):
            self.readiness.branch(name).check_signing()
        if reading.pull is None:
            needed = ", ".join(need.package for need in self.route.needs_from(name))
            checkout = self.pull_status.work[name].checkout
            tools = (release_tool_of(checkout, need.folder) for need in self.route.needs_from(name) if checkout)
            tool = next(filter(None, tools), None)
            how = f"{tool.name} makes it{' through a pull request' * bool(tool.pull_branch)}" if tool else None
            release = (
                [f"wait for a release of {needed} ({how or 'this change does not raise its version'})"]
                if needed
                else []
            )
            cutting = ["run its release command"] if needed and settings.release else []
            opening = "open a pull request and merge it, if that changes anything"
            return [*moves, opening, *self._reviews_to_come(name), *cutting, *release] if moves else []
        rules = reading.rules
        assert rules is not None
        method = method_for(rules, settings.merge_method)
        merging = "join the merge queue" if rules.has_queue else "merge" if method == "merge" else f"{method} and merge"
        ready = ["mark ready"] if reading.pull.draft else []
        waits = self._waits(name, reading.pull, rules, moves=bool(moves))
        return [
            *deployment_steps(self.readiness, name),
            *self._without_an_order(name),
            *moves,
            *self._left_as_they_are(name),
            *ready,
            *waits,
            merging,
            *self._releases(name, reading.pull),
            *self._not_awaited(name),
        ]

    def _not_awaited(self, name: str) -> Iterator[str]:
        """A monorepo's other packages with a new version. Nobody here asks for them, so they are easily forgotten."""
        awaited, work = {need.package for need in self.route.needs_from(name)}, self.pull_status.work[name]
        others = [
            one for one in self._graph.produces if one.repo == name and not one.private and one.package not in awaited
        ]
        if awaited and others and work.checkout:
            tree = {name: work.repo.base_sha}
            base = graph_of_checkouts(self.pull_status.local.home, {name: work.checkout}, tree, apis=False)
            before = {(one.package, one.version) for one in base.produces}
            if raised := [f"{one.package} {one.version}" for one in others if (one.package, one.version) not in before]:
                yield f"leave the release of {listed(raised)} to you: no repo of this session asks for that"

    def _without_an_order(self, name: str) -> Iterator[str]:
        for cycle in self.route.cycles(self.repos):
            if name in cycle and (why := self.route.why_no_order(cycle)):
                yield f"land in one wave with {listed([one for one in cycle if one != name])}, though {why}"

    def _left_as_they_are(self, name: str) -> list[str]:
        rows = (row for row, upstream in self.route.unmoved if row.repo == name and upstream in self.repos)
        return [
            f"leave the range of {row.package} in {row.manifest} unchanged, and do not wait for its {row.ecosystem} "
            "release"
            for row in rows
        ]

    def _reviews_to_come(self, name: str) -> list[str]:
        """Of a pull request that cannot be opened before the release."""
        branch = self.readiness.branch(name)
        needed = branch.work.remote.approvals_needed(branch.branches.base)
        return [f"stop before that merge for {plural(needed, 'approval')}"] if needed else []

    def _waits(self, name: str, pull: PullRequest, rules: MergeRules, *, moves: bool) -> Iterator[str]:
        """Where the landing will stop for people, so that it comes as no surprise after a release."""
        if blocker := self.readiness.demand(name):
            yield f"stop: {blocker.reason}"
        if not rules.reviews.approved_by or rules.dismisses_approvals is False:
            return
        approval = f"the approval of {listed(rules.reviews.approved_by)}"
        if moves and not self._is_moved(name, pull) and rules.dismisses_approvals:
            yield f"stop for a new review: poly's commit dismisses {approval}"
        elif self._may_commit(name, moves=moves):
            yield f"stop for a new review, if poly's commit dismisses {approval}"

    def _may_commit(self, name: str, *, moves: bool) -> bool:
        """To move a range, to start failed checks again, or to merge the base."""
        reading, branch = self.pull_status.readings[name], self.readiness.branch(name)
        if not (reading.pull and reading.rules):
            return moves
        runs_again = self.readiness.changed_upstreams(name) and self.pull_status.failed_checks(name)
        if (moves or runs_again) and not self._is_moved(name, reading.pull):
            return True
        return not (reading.rules.has_queue or branch.work.git.is_ancestor(branch.base, reading.pull.head_sha))

    def _is_moved(self, name: str, pull: PullRequest) -> bool:
        return self.readiness.branch(name).is_ours(pull.head_sha) and not self.readiness.unlanded_upstreams(name)

    def _moves(self, name: str) -> list[str]:
        """Tried with a made-up version, so that a range that cannot move is found while nothing has merged."""
        needs = {need.key: need for need in self.route.needs_of(name) if need.upstream in self.repos}
        if not needs:
            return []
        with consumer_at(self.pull_status.local, self.pull_status.work[name], "HEAD") as consumer:
            for need in needs.values():
                if not need.from_git and self._is_awaited(need):
                    self._check_registry(consumer, need)
            try:
                consumer.check_ranges([self._likely(need) for need in needs.values()])
            except PolyError as error:
                hint = 'Fix that, or set released_by = "merge" for its upstream and update the range yourself.'
                raise PolyError(error.message, hint=error.hint or hint) from error
        return [f"update to the release of {', '.join(need.package for need in needs.values())}"]

    def _check_registry(self, consumer: Consumer, need: AwaitedPackage) -> None:
        """That the consumer's own tool works, and will take the release when it is minutes old."""
        pull = self.pull_status.readings[need.upstream].pull
        if need.is_locked or (pull and not self._upstream(need.upstream, pull).goes_by_tag(need)):
            for use in consumer.uses(need.ecosystem, need.package)[:1]:
                consumer.find(use)
        if need.consumer in self.options.accept:
            return
        for one in (need, *filter(self._is_awaited, brought_along(self._graph, need))):
            release = self._likely(one)
            if self.pull_status.readings[one.upstream].is_merged and release.version.endswith(_MADE_UP):
                continue  # Its real version may be old enough by now. That is checked when the range moves.
            try:
                consumer.check_age(release, through=None if one is need else need.package)
            except TooNewError as error:
                error.hint = (
                    f"{error.hint} Then run `poly verify` and `poly pr`. Or let the earlier waves go first with "
                    f"`--accept {need.consumer}`, and run `poly land` again when the release is old enough."
                )
                raise

    def _is_awaited(self, need: AwaitedPackage) -> bool:
        """Whether this landing leads to a new release of the package."""
        if need.upstream not in self.repos:
            return False
        pull = self.pull_status.readings[need.upstream].pull
        return pull is None or self._upstream(need.upstream, pull).changes(need)

    @cached_property
    def _graph(self) -> Graph:
        checkouts = {name: work.checkout for name, work in self.pull_status.work.items() if work.checkout}
        return graph_of_checkouts(self.pull_status.local.home, checkouts, apis=False)

    def _likely(self, need: AwaitedPackage) -> Release:
        pull = self.pull_status.readings[need.upstream].pull
        version = pull and self._upstream(need.upstream, pull).raised(need)
        major = rules_for(need.ecosystem).major_in_name(need.package) or 9999
        return Release(need.ecosystem, need.package, version or f"{major}{_MADE_UP}")

    def _releases(self, name: str, pull: PullRequest) -> Iterator[str]:
        upstream = self._upstream(name, pull)
        needs = list(filter(upstream.changes, self.route.needs_from(name)))
        unnamed, accepted = (
            [need for need in needs if not upstream.named(need, self.options)],
            name in self.options.accept,
        )
        yield from dict.fromkeys(step for need in unnamed for step in upstream.steps(need, accepted=accepted))
        for need in needs:
            raised, rank = upstream.raised(need), rules_for(need.ecosystem).rank
            is_checked = need in unnamed and not pull.merge_sha and not upstream.goes_by_tag(need)
            if raised and is_checked and rank(raised) in map(rank, upstream.known(need)):
                hint = (
                    "Give it a new version, and run `poly verify` and `poly pr`. "
                    "If that release does contain the change, pass --released."
                )
                raise PolyError(f"{need.package} {raised} is already in the registry, without this change", hint=hint)
            unchanged = f" (its manifest still says {version})" if (version := upstream.declared(need)) else ""
            yield f"wait for {upstream.awaited(need)}{'' if raised or upstream.tool_of(need) else unchanged}"

    def _upstream(self, name: str, pull: PullRequest) -> Upstream:
        return Upstream(self.pull_status.local, self.pull_status.work, name, pull)
