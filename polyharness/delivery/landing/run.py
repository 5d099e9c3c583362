"""A landing. Each round looks at the remotes and takes the next step, so a second run is just more rounds."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import inf

from polyharness.config import load_config
from polyharness.delivery.ci.survey import Survey
from polyharness.delivery.landing.branch import Branch
from polyharness.delivery.landing.commits import authored_head
from polyharness.delivery.landing.merging import method_for, open_gate, review_hold, try_merge
from polyharness.delivery.landing.model import Hold, Landing, Options, StoppedError
from polyharness.delivery.landing.readiness import SETTLING_SECONDS, Readiness, hold_for
from polyharness.delivery.landing.releases import Upstream
from polyharness.delivery.landing.report import involved, report
from polyharness.delivery.landing.route import Need, Route
from polyharness.delivery.landing.waiting import Waiting
from polyharness.errors import PolyError
from polyharness.forges import Forges, PullRequest
from polyharness.progress import Progress
from polyharness.session.events.landing import Merged, MergeStarted
from polyharness.session.local import LocalSession
from polyharness.toolchains.releasing.base import Release

_AGAIN = "Run `poly land` again, and it carries on."


@dataclass
class Run:
    local: LocalSession
    forges: Forges
    route: Route
    options: Options
    progress: Progress
    verify: Callable[[Sequence[str]], object]
    share: Callable[[], object]
    survey: Survey
    """The latest. The first is the one that the person agreed to."""
    _agreed: dict[str, str] = field(default_factory=dict)
    _expected_checks: dict[str, set[str]] = field(default_factory=dict)
    _moved: set[tuple[str, str]] = field(default_factory=set)
    """Each repo and commit that is known to use its upstreams' releases."""
    _verified: set[tuple[str | None, ...]] = field(default_factory=set)
    _sent: set[tuple[str, str]] = field(default_factory=set)
    """Each repo and head that a forge has taken, to merge or to queue."""

    def land(self) -> Landing:
        for name, reading in self.survey.readings.items():
            self._expected_checks[name] = {check.name for check in reading.checks}
            if reading.pull:
                self._agreed[name] = self._authored(name, reading.pull)
        holds: dict[str, Hold] = {}
        try:
            for wave in self.route.order.over(involved(self.survey, self.route)).waves:
                self._land_wave(wave)
        except StoppedError as stop:
            holds = dict(stop.holds)
            self._look_once()
        return report(self.survey, self.route, self.options, holds)

    def _land_wave(self, wave: list[str]) -> None:
        waiting = Waiting(self.forges, self.options.timeout, self.progress)
        while True:
            try:
                if self._round(wave):
                    return
            except StoppedError as stop:
                waiting.on(stop.holds)

    def _round(self, wave: list[str]) -> bool:
        """True once the wave has landed, and False after a step. Raises when there is no step to take now."""
        readiness = self._look()
        left = [name for name in wave if not readiness.is_merged(name)]
        releases = {name: self._releases_for(name) for name in left}
        if sum(self._advance(name, releases[name], readiness) for name in left):
            return False
        pulls = {name: pull for name in left if (pull := self.survey.readings[name].pull)}
        if not pulls:
            return True
        if self._renew_verdicts(readiness):
            return False
        later = {name: readiness.not_green(name) for name in readiness.results if not readiness.is_merged(name)}
        _stop_for({name: hold for name, hold in later.items() if hold and hold.state == "failed"})
        _stop_for({name: self._hold(name, pull, readiness) for name, pull in pulls.items()})
        for name, pull in pulls.items():
            with _blamed_on(name):
                _stop_for({name: self._merge(name, pull)})
        return False

    def _look(self) -> Readiness:
        """A survey in which the checkouts and the log have caught up with what any landing pushed."""
        self._look_once()
        while sum(map(self._catch_up, involved(self.survey, self.route))):
            self._look_once()
        readiness = Readiness(self.survey, self.route.order, self.options.accept)
        _stop_for({name: readiness.obstacle(name) or self._intrusion(name) for name in self.survey.readings})
        return readiness

    def _look_once(self) -> None:
        self.survey = Survey.take(self.local, self.forges)
        self.survey.remember()
        known = {event.merge_sha for event in self.survey.session.every(Merged)}
        for name, reading in self.survey.readings.items():
            if (pull := reading.pull) and pull.merge_sha and pull.merge_sha not in known:
                self.local.record(Merged(repo=name, head_sha=pull.head_sha or pull.merge_sha, merge_sha=pull.merge_sha))
                self.progress.item(name, "done")
                self.share()

    def _catch_up(self, name: str) -> bool:
        branch = self._branch(name)
        with _blamed_on(name):
            if self.survey.readings[name].error or (branch.pull is None and branch.work.record):
                return False
            pull = branch.pull or branch.adopted()
            return pull is not None and branch.catch_up(pull)

    def _intrusion(self, name: str) -> Hold | None:
        """Someone has changed what the person agreed to."""
        reading, branch = self.survey.readings[name], self._branch(name)
        if reading.pull is None:
            is_lost = name in self._agreed or branch.work.record or branch.work.is_changed
            return Hold("failed", "it has work and no pull request", "Run `poly pr`.") if is_lost else None
        if reading.is_merged:
            return None
        with _blamed_on(name):
            head = self._authored(name, reading.pull)
            if head == self._agreed[name] if name in self._agreed else branch.work.git.is_ancestor(head, branch.base):
                return None
        return Hold("failed", f"someone pushed {head[:10]} to it meanwhile", "Look at that, and run `poly land` again.")

    def _releases_for(self, consumer: str) -> list[Release]:
        found = []
        for need in self.route.needs_of(consumer):
            if pull := self.survey.readings[need.upstream].pull:
                upstream = Upstream(self.local, self.survey.work, need.upstream, pull)
                with _blamed_on(need.upstream):
                    found += [self._release(upstream, need)] if upstream.changes(need) else []
        return list(dict.fromkeys(found))

    def _release(self, upstream: Upstream, need: Need) -> Release:
        release, named = upstream.release(need), self.options.released.get(upstream.name)
        if named and (release is None or release.version != named):
            return upstream.note(Release(need.ecosystem, need.package, named))
        if release:
            return release
        failure = None
        if upstream.may_cut(need):
            self.progress.step(f"Releasing {upstream.name}")
            try:
                upstream.cut(need)
            except PolyError as error:  # It also fails when a coworker's has just succeeded.
                failure = error
            if release := upstream.release(need):
                return release
        if failure:
            raise failure
        step = f"Release it, and run `poly land` again. If it is out, name it: --released {upstream.name}=VERSION."
        raise StoppedError({upstream.name: Hold("pending", f"still waiting for {upstream.awaited(need)}", step, inf)})

    def _advance(self, name: str, releases: list[Release], readiness: Readiness) -> bool:
        """Bring the branch up to its base and to `releases`. Returns whether it had to move."""
        branch = self._branch(name)
        pull, remote = branch.pull, branch.work.remote
        if pull is None and not releases:
            return False
        with _blamed_on(name):
            rules = remote.merge_rules(pull) if pull else None
            if pull and rules and (rules.is_queued or (name, pull.head_sha) in self._sent):
                return False
            if pull is None and not branch.work.git.is_ancestor("HEAD", branch.base):
                raise PolyError(f"it is not on {branch.branches.base}", hint="Move its ranges, and run `poly pr`.")
            start = pull.head_sha if pull else branch.base
            head = start if rules and rules.has_queue else branch.with_base(start)
            if releases and (name, head) not in self._moved:
                self.progress.step(f"Moving {name} to {', '.join(map(str, releases))}")
                head = branch.with_releases(head, releases)
                self._moved.add((name, head))
            if head == start and self._failed_too_early(name, readiness) and not branch.is_ours(head):
                head = branch.for_another_run(head)
            if head != start and not branch.push(head):
                hold = Hold("pending", "its branch is not where it was just seen", _AGAIN, SETTLING_SECONDS)
                raise StoppedError({name: hold})
            if pull and pull.draft:
                remote.mark_ready(pull)
        return head != start or bool(pull and pull.draft)

    def _failed_too_early(self, name: str, readiness: Readiness) -> bool:
        has_landed = any(map(readiness.is_merged, readiness.changed_upstreams(name)))
        return has_landed and bool(readiness.still_red(name))

    def _renew_verdicts(self, readiness: Readiness) -> bool:
        heads = tuple(work.status.head_sha for work in self.survey.work.values())
        if not (names := readiness.unverified()) or heads in self._verified:
            return False
        self._verified.add(heads)
        with _blamed_on(names[0]):
            self.verify(names)
        return True

    def _hold(self, name: str, pull: PullRequest, readiness: Readiness) -> Hold | None:
        waits_in_cycle = self.options.allow_cycle and readiness.unlanded_upstreams(name)
        hold = readiness.not_green(name) or (None if waits_in_cycle else readiness.still_red(name))
        with _blamed_on(name):
            rules = self.survey.work[name].remote.merge_rules(pull)
        return hold or self._missing_checks(name) or readiness.objection(name) or review_hold(rules, pull)

    def _missing_checks(self, name: str) -> Hold | None:
        """After a push, a quick check can pass before a slow one has so much as appeared."""
        missing = self._expected_checks[name] - {check.name for check in self.survey.readings[name].checks}
        if not missing or name in self.options.accept:
            return None
        return Hold("pending", f"still waiting for {', '.join(sorted(missing))} to start", _AGAIN, SETTLING_SECONDS)

    def _merge(self, name: str, pull: PullRequest) -> Hold | None:
        work, accepted = self.survey.work[name], name in self.options.accept
        rules = work.remote.merge_rules(pull)
        if rules.is_queued:
            self._sent.add((name, pull.head_sha))
            if rules.queue_sha and (name, rules.queue_sha) not in self._sent:
                open_gate(work, pull, accepted=accepted, at=rules.queue_sha)
                self._sent.add((name, rules.queue_sha))
            return Hold("pending", "still waiting for the merge queue", _AGAIN, inf)
        if (name, pull.head_sha) in self._sent:
            reason = "it left the merge queue unmerged" if rules.has_queue else "it does not show as merged"
            return Hold("failed", reason, f"See why at {pull.url or 'its remote'}.", patience=10)
        self.progress.step(f"Merging {name}")
        upstream = Upstream(self.local, self.survey.work, name, pull)
        known = {need.key: upstream.known(need) for need in self.route.needs_from(name)}
        if not rules.has_queue and not work.git.is_ancestor(self._branch(name).base, pull.head_sha):
            return Hold("pending", f"{pull.branches.base} keeps moving", _AGAIN, inf)
        self.local.record(MergeStarted(repo=name, head_sha=pull.head_sha, known=known))
        open_gate(work, pull, accepted=accepted)
        hold = try_merge(work, pull, method_for(rules, load_config(self.local.home).for_repo(name).merge_method))
        if hold is None:
            self._sent.add((name, pull.head_sha))
        return hold

    def _branch(self, name: str) -> Branch:
        return Branch(self.local, self.survey.work[name], self.survey.readings[name].pull)

    def _authored(self, name: str, pull: PullRequest) -> str:
        return authored_head(self.survey.work[name], self.local.id, pull.head_sha)


def _stop_for(holds: dict[str, Hold | None]) -> None:
    if found := {name: hold for name, hold in holds.items() if hold}:
        raise StoppedError(found)


@contextmanager
def _blamed_on(name: str) -> Iterator[None]:
    try:
        yield
    except StoppedError:
        raise
    except PolyError as error:
        raise StoppedError({name: hold_for(error)}) from error
