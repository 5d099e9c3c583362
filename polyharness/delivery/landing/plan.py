"""What a landing would do, and whatever would stop it that can be known before anything merges."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath

from polyharness.base.errors import PolyError
from polyharness.base.parallel import for_each
from polyharness.config import load_config
from polyharness.delivery.ci.status import PullStatus
from polyharness.delivery.landing.blockers import AGAIN, Blocker, hold_for
from polyharness.delivery.landing.commits import authored_head
from polyharness.delivery.landing.merging import method_for, review_hold
from polyharness.delivery.landing.model import Landing, LandOptions
from polyharness.delivery.landing.readiness import Readiness
from polyharness.delivery.landing.releases import Upstream
from polyharness.delivery.landing.report import involved, report, with_dependents
from polyharness.delivery.landing.route import AwaitedPackage, Route
from polyharness.delivery.landing.scratch import consumer_at
from polyharness.ecosystems.releases import Release, TooNewError
from polyharness.forges import PullRequest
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
        blockers = self.blockers()
        outcomes = self._outcomes | blockers
        landing = report(self.pull_status, self.route, self.options, blockers)
        repos = [
            replace(one, state="ready", steps=steps) if isinstance(steps := outcomes[one.repo], list) and steps else one
            for one in landing.repos
        ]
        is_ready = (self.route.is_piecemeal or not blockers) and any(one.state == "ready" for one in repos)
        return replace(landing, state="ready" if is_ready else landing.state, repos=repos)

    def blockers(self) -> dict[str, Blocker]:
        blockers = {name: one for name, one in self._outcomes.items() if isinstance(one, Blocker)}
        if not self.route.is_piecemeal:
            return blockers
        passed_over = {one.repo for one in self.agreed.repos if one.reason} if self.agreed else set()
        late = Blocker("pending", "it was not ready when the plan was shown", AGAIN)
        blockers |= {
            name: late for name in self.repos if name in passed_over - blockers.keys() and self._outcomes[name]
        }
        return with_dependents(self.pull_status, self.route, blockers)

    def check_unchanged(self) -> None:
        """What a coworker's landing has added since the plan was shown is no change."""
        if self.agreed is None:
            return
        shown, blockers = {one.repo: one.head_sha for one in self.agreed.repos}, self.blockers()
        for name, reading in self.pull_status.readings.items():
            if name in blockers or not reading.pull or reading.is_merged or shown.get(name) == reading.pull.head_sha:
                continue
            head, before = self._authored(name, reading.pull), shown.get(name)
            is_same = head == self._authored(name, replace(reading.pull, head_sha=before)) if before else None
            if not is_same and (before or head == reading.pull.head_sha):
                raise PolyError(f"{name} has changed since the plan was shown.", hint="Run `poly land` again.")

    @cached_property
    def repos(self) -> list[str]:
        return involved(self.pull_status, self.route)

    @cached_property
    def _readiness(self) -> Readiness:
        return Readiness(self.pull_status, self.route.order, self.options.accept)

    @cached_property
    def _outcomes(self) -> dict[str, list[str] | Blocker]:
        found = for_each(self.repos, self._steps_or_hold)
        return {name: hold_for(one) if isinstance(one, PolyError) else one for name, one in found.items()}

    @cached_property
    def _has_begun(self) -> bool:
        return any(map(self._is_touched, self.pull_status.readings))

    def _is_touched(self, name: str) -> bool:
        reading = self.pull_status.readings[name]
        pull = None if reading.error else reading.pull
        return pull is not None and (pull.state == "merged" or self._authored(name, pull) != pull.head_sha)

    def _is_under_way(self, name: str) -> bool:
        """Then verdicts and checks may be out of date by the landing's own doing. It renews them before each merge."""
        if self.route.is_piecemeal:
            return any(map(self._is_touched, [name, *self.route.order.above(name)]))
        return self._has_begun

    def _steps_or_hold(self, name: str) -> list[str] | Blocker:
        reading = self.pull_status.readings[name]
        if blocker := self._readiness.obstacle(name):
            return blocker
        if reading.is_merged:
            return []
        if blocker := self._unseen_commits(name) or self._not_green(name) or self._in_a_cycle(name):
            return blocker
        moves, settings = (
            self._moves(name),
            load_config(self.pull_status.local.home).for_repo(self.pull_status.work[name].repo),
        )
        if reading.pull is None:
            needed = ", ".join(need.package for need in self.route.needs_from(name))
            release = [f"wait for a release of {needed} (nothing here raises its version)"] if needed else []
            cutting = ["run its release command"] if needed and settings.release else []
            return (
                [*moves, "open a pull request and merge it, if that changes anything", *cutting, *release]
                if moves
                else []
            )
        rules = self.pull_status.work[name].remote.merge_rules(reading.pull)
        if name not in self.options.accept and (blocker := review_hold(rules, reading.pull)):
            return blocker
        method = method_for(rules, settings.merge_method)
        merging = "join the merge queue" if rules.has_queue else "merge" if method == "merge" else f"{method} and merge"
        return [*moves, *(["mark ready"] if reading.pull.draft else []), merging, *self._releases(name, reading.pull)]

    def _not_green(self, name: str) -> Blocker | None:
        readiness, reading = self._readiness, self.pull_status.readings[name]
        if reading.has_change and reading.pull is None and self._has_own_commits(name):
            reason = "its branch was deleted" if reading.was_pushed else "it has no pull request"
            return Blocker("pending", reason, "Run `poly pr`.")
        blocker = readiness.not_green(name)
        if not self._is_under_way(name):
            return blocker or (readiness.objection(name) if reading.pull else None)
        is_sure = blocker and blocker.state == "failed" and reading.pull and not readiness.changed_upstreams(name)
        return blocker if is_sure else None

    def _has_own_commits(self, name: str) -> bool:
        """As opposed to a branch that a landing pushed, and was stopped before it opened the pull request."""
        work = self.pull_status.work[name]
        return work.is_changed or work.record is not None

    def _unseen_commits(self, name: str) -> Blocker | None:
        work, pull = self.pull_status.work[name], self.pull_status.readings[name].pull
        if pull is None or name in self.options.accept:
            return None
        head = self._authored(name, pull)
        if work.git.is_ancestor(head, "HEAD") or (work.record and work.git.is_ancestor(head, work.record.head_sha)):
            return None
        who = work.git.run("show", "--no-patch", "--no-show-signature", "--format=%an", head)
        step = f"Run `git pull origin {pull.branches.head}` in {work.checkout}, look at it, and run `poly verify`."
        return Blocker("failed", f"{who} pushed {head[:10]} to it, which this session has not seen", step)

    def _in_a_cycle(self, name: str) -> Blocker | None:
        cycle = next((cycle for cycle in self.route.cycles(self.repos) if name in cycle), None)
        if cycle is None or self.options.allow_cycle:
            return None
        step = "Break the cycle, or land it as one wave, with its ranges as they are, with --allow-cycle."
        return Blocker("failed", f"{' and '.join(cycle)} depend on each other", step)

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
                consumer.move_ranges([self._likely(need) for need in needs.values()])
            except PolyError as error:
                hint = 'Mend that, or set released_by = "merge" for its upstream and move the range yourself.'
                raise PolyError(error.message, hint=error.hint or hint) from error
        return [f"move to the release of {', '.join(need.package for need in needs.values())}"]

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
        if needs and upstream.settings.release:
            yield "run its release command"
        for need in needs:
            raised, rank = upstream.raised(need), rules_for(need.ecosystem).rank
            is_checked = raised and not upstream.goes_by_tag(need) and name not in self.options.accept
            if raised and is_checked and rank(raised) in map(rank, upstream.known(need)):
                hint = "Give it a version that is new, and run `poly verify` and `poly pr`."
                raise PolyError(f"{need.package} {raised} is in the registry already, without this change", hint=hint)
            unchanged = f" (its manifest still says {version})" if (version := upstream.declared(need)) else ""
            yield f"wait for {upstream.awaited(need)}{'' if raised else unchanged}"

    def _upstream(self, name: str, pull: PullRequest) -> Upstream:
        return Upstream(self.pull_status.local, self.pull_status.work, name, pull)

    def _authored(self, name: str, pull: PullRequest) -> str:
        return authored_head(self.pull_status.work[name], self.pull_status.local.id, pull.head_sha)
