"""A landing's view of the remotes, where others may merge, close, push or land at any moment."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from math import inf

from polyharness.base import progress
from polyharness.delivery.ci.explaining import explained
from polyharness.delivery.ci.reading import GATE
from polyharness.delivery.ci.status import PullStatus
from polyharness.delivery.landing.blockers import blamed_on, stop_for
from polyharness.delivery.landing.model import LandOptions
from polyharness.delivery.landing.readiness import Readiness, Settling
from polyharness.delivery.landing.route import Route
from polyharness.forges import Check, Forges
from polyharness.session.events.landing import Merged
from polyharness.session.local import LocalSession


@dataclass
class RemoteWatcher:
    local: LocalSession
    forges: Forges
    route: Route
    options: LandOptions
    share: Callable[[], object]
    pull_status: PullStatus
    """The latest. The first is the one that the person agreed to."""
    passed_over: Collection[str]
    _agreed: dict[str, str] = field(init=False)
    _expected: dict[str, frozenset[str]] = field(default_factory=dict)
    _quiet_since: dict[tuple[str, str], float] = field(default_factory=dict)
    """By repo and head."""
    _ready: dict[str, tuple[float, list[Check]]] = field(default_factory=dict)
    """When each ceased to be a draft, and the checks that it had then."""

    def __post_init__(self) -> None:
        self._quiet_since |= self.options.quiet_since
        readings = self.pull_status.readings
        pulls = {name: pull for name in self._among(readings) if (pull := readings[name].pull)}
        self._agreed = {name: self.readiness.authored(name, pull.head_sha) for name, pull in pulls.items()}
        self._note_times(self.pull_status)

    @property
    def readiness(self) -> Readiness:
        return Readiness(self.pull_status, self.route, self.options)

    def look(self) -> Readiness:
        """A look after which the checkouts and the log have caught up with what any landing pushed."""
        self.look_once()
        while sum(map(self._catch_up, self._among(self.readiness.involved))):
            self.look_once()
        readiness, names = self.readiness, self._among(self.pull_status.readings)
        stop_for({name: readiness.meanwhile(name, self._agreed.get(name)) for name in names})
        return readiness

    def explain(self) -> bool:
        """Try the red consumers of later waves with their released upstreams. Returns whether anything was learnt."""
        readiness, before = self.readiness, self.pull_status.judge.unexplained()
        settled = [name for name in before if name in self.options.accept or not readiness.unlanded_upstreams(name)]
        after = explained(self.pull_status, skipping=[*settled, *self.passed_over])
        return after.judge.unexplained() != before

    def settling(self, name: str) -> Settling:
        reading, now = self.pull_status.readings[name], self.forges.clock.now()
        ready_at, as_draft = self._ready.get(name, (-inf, []))
        # A workflow that starts again replaces its earlier jobs, the skipped ones too.
        skipped = [check for check in as_draft if check.state == "skipped"]
        has_started = bool(skipped) and not any(check in reading.checks for check in skipped)
        quiet_since = self._quiet_since.get((name, reading.pull.head_sha if reading.pull else ""), now)
        return Settling(self._expected_checks(name), now - quiet_since, inf if has_started else now - ready_at)

    def look_once(self) -> None:
        before, self.pull_status = self.pull_status, PullStatus.take(self.local, self.forges)
        self._note_times(before)
        self.pull_status.remember()
        known = {event.merge_sha for event in self.pull_status.session.every(Merged)}
        for name, reading in self.pull_status.readings.items():
            if (pull := reading.pull) and pull.merge_sha and pull.merge_sha not in known:
                self.local.record(Merged(repo=name, head_sha=pull.head_sha or pull.merge_sha, merge_sha=pull.merge_sha))
                progress.item(name, "done")
                self.share()

    def _expected_checks(self, name: str) -> frozenset[str]:
        """Those of the head that the person pushed, whatever this landing or an earlier one has put on top.

        A job's name is no guide: a matrix that is skipped reports under one name, and under several once it runs.
        """
        pull, agreed = self.pull_status.readings[name].pull, self._agreed.get(name)
        if pull is None or agreed in (None, pull.head_sha):
            return frozenset()
        if name not in self._expected:
            with blamed_on(name):
                checks = self.pull_status.work[name].remote.checks(replace(pull, head_sha=self._agreed[name]))
            ran = [check for check in checks if check.state != "skipped" and not check.is_hidden]
            self._expected[name] = frozenset(check.workflow or check.name for check in ran) - {GATE}
        return self._expected[name]

    def _note_times(self, before: PullStatus) -> None:
        now = self.forges.clock.now()
        for name, reading in self.pull_status.readings.items():
            if (pull := reading.pull) is None:
                continue
            if reading.is_running:
                self._quiet_since.pop((name, pull.head_sha), None)
            else:
                self._quiet_since.setdefault((name, pull.head_sha), now)
            earlier = before.readings.get(name)
            if earlier and earlier.pull and earlier.pull.draft and not pull.draft:
                self._ready[name] = now, reading.checks
            elif name not in self._ready and reading.rules and reading.rules.ready_at:
                self._ready[name] = min(now, reading.rules.ready_at.timestamp()), reading.checks

    def _among(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if name not in self.passed_over]

    def _catch_up(self, name: str) -> bool:
        branch = self.readiness.branch(name)
        with blamed_on(name):
            if self.pull_status.readings[name].error or (branch.pull is None and branch.work.record):
                return False
            pull = branch.pull or branch.adopted()
            return pull is not None and branch.catch_up(pull)
