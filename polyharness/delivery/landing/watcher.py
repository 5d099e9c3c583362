"""A landing's view of the remotes, where others may merge, close, push or land at any moment."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace

from polyharness.base.progress import Progress
from polyharness.delivery.ci.explaining import explained
from polyharness.delivery.ci.reading import GATE
from polyharness.delivery.ci.status import PullStatus
from polyharness.delivery.landing.blockers import Blocker, blamed_on, stop_for
from polyharness.delivery.landing.branch import Branch
from polyharness.delivery.landing.commits import authored_head
from polyharness.delivery.landing.readiness import Readiness
from polyharness.delivery.landing.report import involved
from polyharness.delivery.landing.route import Route
from polyharness.forges import Forges, PullRequest
from polyharness.session.events.landing import Merged
from polyharness.session.local import LocalSession


@dataclass
class RemoteWatcher:
    local: LocalSession
    forges: Forges
    route: Route
    accepted: Collection[str]
    progress: Progress
    share: Callable[[], object]
    pull_status: PullStatus
    """The latest. The first is the one that the person agreed to."""
    passed_over: Collection[str]
    _agreed: dict[str, str] = field(init=False)
    _expected: dict[str, set[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        readings = self.pull_status.readings
        self._agreed = {
            name: self._authored(name, pull) for name in self._among(readings) if (pull := readings[name].pull)
        }

    def look(self) -> Readiness:
        """A survey in which the checkouts and the log have caught up with what any landing pushed."""
        self.look_once()
        while sum(map(self._catch_up, self._among(involved(self.pull_status, self.route)))):
            self.look_once()
        readiness = Readiness(self.pull_status, self.route.order, self.accepted, checks_history=False)
        stop_for(
            {name: self._intrusion(name) or readiness.obstacle(name) for name in self._among(self.pull_status.readings)}
        )
        return readiness

    def explain(self) -> bool:
        """Try the red consumers of later waves with their released upstreams. Returns whether anything was learnt."""
        readiness, before = (
            Readiness(self.pull_status, self.route.order, self.accepted),
            self.pull_status.judge.unexplained(),
        )
        settled = [name for name in before if name in self.accepted or not readiness.unlanded_upstreams(name)]
        return (
            explained(self.pull_status, self.progress, skipping=[*settled, *self.passed_over]).judge.unexplained()
            != before
        )

    def expected_checks(self, name: str) -> set[str]:
        """Those of the head that the person pushed, whatever this landing or an earlier one has put on top."""
        if name not in self._expected and name in self._agreed and (pull := self.pull_status.readings[name].pull):
            checks = self.pull_status.work[name].remote.checks(replace(pull, head_sha=self._agreed[name]))
            self._expected[name] = {check.name for check in checks} - {GATE}
        return self._expected.get(name, set())

    def look_once(self) -> None:
        self.pull_status = PullStatus.take(self.local, self.forges)
        self.pull_status.remember()
        known = {event.merge_sha for event in self.pull_status.session.every(Merged)}
        for name, reading in self.pull_status.readings.items():
            if (pull := reading.pull) and pull.merge_sha and pull.merge_sha not in known:
                self.local.record(Merged(repo=name, head_sha=pull.head_sha or pull.merge_sha, merge_sha=pull.merge_sha))
                self.progress.item(name, "done")
                self.share()

    def _among(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if name not in self.passed_over]

    def _catch_up(self, name: str) -> bool:
        branch = self.branch(name)
        with blamed_on(name):
            if self.pull_status.readings[name].error or (branch.pull is None and branch.work.record):
                return False
            pull = branch.pull or branch.adopted()
            return pull is not None and branch.catch_up(pull)

    def _intrusion(self, name: str) -> Blocker | None:
        """Someone has changed what the person agreed to."""
        reading, branch = self.pull_status.readings[name], self.branch(name)
        if reading.error:
            return None
        if reading.pull is None:
            is_lost = name in self._agreed or branch.work.record or (reading.has_change and branch.work.is_changed)
            return Blocker("failed", "it has work and no pull request", "Run `poly pr`.") if is_lost else None
        if reading.pull.state != "open":
            return None
        with blamed_on(name):
            head = self._authored(name, reading.pull)
            if head == self._agreed[name] if name in self._agreed else branch.work.git.is_ancestor(head, branch.base):
                return None
        return Blocker(
            "failed", f"someone pushed {head[:10]} to it meanwhile", "Look at that, and run `poly land` again."
        )

    def branch(self, name: str) -> Branch:
        return Branch(self.local, self.pull_status.work[name], self.pull_status.readings[name].pull)

    def _authored(self, name: str, pull: PullRequest) -> str:
        return authored_head(self.pull_status.work[name], self.local.id, pull.head_sha)
