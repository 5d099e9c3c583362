"""A landing. Each round looks at the remotes and takes the next step, so a second run is just more rounds."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.delivery.ci.status import PullStatus
from polyharness.delivery.landing.blockers import AGAIN, SETTLING_SECONDS, BlockedError, Blocker, blamed_on, stop_for
from polyharness.delivery.landing.deploying import Deployments
from polyharness.delivery.landing.last_test import LastTests
from polyharness.delivery.landing.merging import Merger
from polyharness.delivery.landing.model import Landing, LandOptions
from polyharness.delivery.landing.readiness import Readiness
from polyharness.delivery.landing.releases import Upstream
from polyharness.delivery.landing.report import involved, report
from polyharness.delivery.landing.route import Route
from polyharness.delivery.landing.watcher import RemoteWatcher
from polyharness.ecosystems.releases import Release
from polyharness.forges import Forges
from polyharness.session.local import LocalSession

_SHORTEST_PAUSE, _LONGEST_PAUSE = 1.0, 30.0
_STALE_LOOK = 10


@dataclass
class Waiting:
    forges: Forges
    timeout: float
    _since: dict[tuple[str, str], float] = field(default_factory=dict)

    def on(self, blockers: Mapping[str, Blocker]) -> None:
        """Pause before the next look, or raise if any of `holds` has lasted too long."""
        waited = self._waited(blockers)
        left = min(min(blocker.patience, self.timeout) - waited[repo] for repo, blocker in blockers.items())
        if left <= 0:
            raise BlockedError(blockers)
        progress.step("; ".join(f"{repo}: {blocker.reason}" for repo, blocker in blockers.items()))
        pause = min(max(_SHORTEST_PAUSE, min(waited.values()) / 4), _LONGEST_PAUSE)
        self.forges.clock.sleep(min(max(pause, self.forges.polling_pause()), left))

    def overdue(self, blockers: Mapping[str, Blocker]) -> dict[str, Blocker]:
        waited = self._waited(blockers)
        return {
            repo: blocker for repo, blocker in blockers.items() if waited[repo] >= min(blocker.patience, self.timeout)
        }

    def _waited(self, blockers: Mapping[str, Blocker]) -> dict[str, float]:
        now = self.forges.clock.now()
        return {repo: now - self._since.setdefault((repo, blocker.reason), now) for repo, blocker in blockers.items()}


@dataclass
class LandingRun:
    local: LocalSession
    forges: Forges
    route: Route
    options: LandOptions
    verify: Callable[[Sequence[str]], object]
    share: Callable[[], object]
    agreed: PullStatus
    passed_over: dict[str, Blocker]
    """Empty where it is all or nothing."""
    _moved: set[tuple[str, str]] = field(default_factory=set)
    """Each repo and commit that is known to use its upstreams' releases."""
    _verified: set[tuple[str | None, ...]] = field(default_factory=set)
    _looked_again: list[str] = field(default_factory=list)
    """The heads after whose last tests the remotes were read once more."""

    def __post_init__(self) -> None:
        self._watcher = RemoteWatcher(
            self.local, self.forges, self.route, self.options, self.share, self.agreed, self.passed_over
        )
        self._merger, self._last_tests = Merger(self.share), LastTests()
        self._deployments = Deployments(self.forges.clock)

    @property
    def pull_status(self) -> PullStatus:
        return self._watcher.pull_status

    def land(self) -> Landing:
        blockers: dict[str, Blocker] = {}
        try:
            for wave in self.route.order.over(involved(self.pull_status, self.route)).waves:
                self._land_wave(wave)
        except BlockedError as stop:
            blockers = dict(stop.blockers)
            self._watcher.look_once()
        return report(self.pull_status, self.route, self.options, self.passed_over | blockers)

    def _land_wave(self, wave: list[str]) -> None:
        waiting = Waiting(self.forges, self.options.timeout)
        while True:
            try:
                if self._round(wave):
                    return
            except BlockedError as stop:
                overdue = waiting.overdue(stop.blockers)
                passed_over = self._watcher.readiness.passed_over(self.passed_over | overdue)
                if passed_over and overdue.keys() - self.passed_over.keys():
                    self.passed_over.update(passed_over)
                else:
                    waiting.on(stop.blockers)

    def _round(self, wave: list[str]) -> bool:
        """True once the wave has landed, and False after a step. Raises when there is no step to take now."""
        readiness = self._watcher.look()
        left = [name for name in wave if not (readiness.is_merged(name) or name in self.passed_over)]
        stop_for(readiness.blocked_ahead() if left else {})
        releases = {name: self._releases_for(name) for name in left}
        if any(self._each(left, lambda name: self._advance(name, releases[name], readiness))):
            return False
        pulls = {name: pull for name in left if (pull := self.pull_status.readings[name].pull)}
        if not pulls:
            return True
        if self._renew_verdicts(readiness) or self._watcher.explain():
            return False
        stop_for(readiness.red_elsewhere(self.passed_over))
        settling = {name: self._watcher.settling(name) for name in pulls}
        if pause := max(readiness.pause_after_ready(name, settling[name]) for name in pulls):
            progress.step('Waiting for any checks that start on "ready"')
            self.forges.clock.sleep(pause)
            return False
        stop_for({name: readiness.in_its_turn(name, settling[name]) for name in pulls})
        stop_for({name: self._deployments.blocker(readiness, name) for name in pulls})
        tested, began = self._last_tests.blocker, self.forges.clock.now()
        self._each(pulls, lambda name: stop_for({name: tested(readiness, name, pulls[name], releases[name])}))
        # A merge can set off a release, so it must not rest on an old look at the consumers. The results are kept.
        heads = [pull.head_sha for pull in pulls.values()]
        if self.forges.clock.now() - began > _STALE_LOOK and self._looked_again != heads:
            self._looked_again = heads
            return False
        self._each(pulls, lambda name: stop_for({name: self._merger.merge(readiness, name, pulls[name])}))
        return False

    def _each(self, names: Iterable[str], step: Callable[[str], object]) -> list[object]:
        """Where repos can be passed over, it goes on past a failure: fifty must not take fifty looks at each remote."""
        results, blockers = [], dict[str, Blocker]()
        for name in names:
            try:
                with blamed_on(name):
                    results.append(step(name))
            except BlockedError as stop:
                blockers.update(stop.blockers)
                if self.pull_status.policy.all_or_nothing:
                    break
        stop_for(blockers)
        return results

    def _releases_for(self, consumer: str) -> list[Release]:
        found = []
        for need in self.route.needs_of(consumer):
            if pull := self.pull_status.readings[need.upstream].pull:
                upstream = Upstream(self.local, self.pull_status.work, need.upstream, pull)
                with blamed_on(need.upstream):
                    if upstream.changes(need):
                        found.append(upstream.require_release(need, self.options, self.share))
        return list(dict.fromkeys(found))

    def _advance(self, name: str, releases: list[Release], readiness: Readiness) -> bool:
        """Bring the branch up to its base and to `releases`. Returns whether it had to move."""
        branch = readiness.branch(name)
        pull, remote = branch.pull, branch.work.remote
        if pull is None and not releases:
            return False
        with blamed_on(name):
            rules = self.pull_status.readings[name].rules
            if pull and rules and (rules.is_queued or self._merger.has_sent(name, pull)):
                return False
            if pull is None and not branch.work.git.is_ancestor("HEAD", branch.base):
                raise PolyError(
                    f"it is not on {branch.branches.base}", hint="Update its version ranges, and run `poly pr`."
                )
            start = pull.head_sha if pull else branch.base
            head = start if rules and rules.has_queue else branch.with_base(start)
            if releases and (name, head) not in self._moved:
                progress.step(f"Updating {name} to {', '.join(map(str, releases))}")
                head = branch.with_releases(head, releases)
                self._moved.add((name, head))
            if head == start and readiness.failed_too_early(name) and not branch.is_ours(head):
                head = branch.for_another_run(head)
            if head != start and not branch.push(head):
                blocker = Blocker("pending", "its branch changed just before poly pushed", AGAIN, SETTLING_SECONDS)
                raise BlockedError({name: blocker})
            if pull and pull.draft:
                remote.mark_ready(pull)
        return head != start or bool(pull and pull.draft)

    def _renew_verdicts(self, readiness: Readiness) -> bool:
        heads = tuple(work.status.head_sha for work in self.pull_status.work.values())
        names = [name for name in readiness.unverified() if name not in self.passed_over]
        if not names or heads in self._verified:
            return False
        self._verified.add(heads)
        with blamed_on(names[0]):
            self.verify(names)
        return True
