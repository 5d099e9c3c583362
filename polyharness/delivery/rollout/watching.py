"""Keeping a rollout going until it is done.

Looking and waiting take no lock of the session's. All that must outlast a kill is in the log: what is remembered here
only saves requests.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from math import inf

from polyharness.agents.permissions import Approve
from polyharness.base.errors import PolyError
from polyharness.base.files import BusyError, locked
from polyharness.base.parallel import for_each
from polyharness.base.text import plural
from polyharness.config import load_config
from polyharness.delivery.ci.reading import PullFacts
from polyharness.delivery.ci.status import PullStatus
from polyharness.delivery.landing.api import LandOptions, land
from polyharness.delivery.landing.blockers import AGAIN, SETTLING_SECONDS
from polyharness.delivery.rollout.context import RolloutRun
from polyharness.delivery.rollout.repairing import Order
from polyharness.delivery.rollout.running import check_may_run, closings, run_once
from polyharness.delivery.rollout.table import RolloutTable, RolloutWait, table_of
from polyharness.delivery.rollout.triage import Need, Triage
from polyharness.forges import ForgeError, Forges, PullRequest
from polyharness.forges.pacing import Clock
from polyharness.session.events import Event
from polyharness.session.events.delivery import CiSeen, PullRequestSet
from polyharness.session.events.landing import MergeStarted
from polyharness.session.events.rollout import PullNoted, RepairStarted, RolloutPaused, RolloutStep
from polyharness.session.local import LocalSession
from polyharness.session.rollout import IN_HAND, Rollout, Target
from polyharness.supervisor.following import NOBODY, Audience

_SHORTEST_PAUSE, _LONGEST_PAUSE = 15, 120
_THOROUGH_SECONDS = 600
"""Between two looks at what no check tells of: comments, reviews and base branches."""
_PATIENCE_SECONDS = 3600
"""With a check that keeps running, and before another try at what has failed."""
_PASSING = ("release", "forge")
_TRIES_IN_A_QUEUE = 2
_OF_NOTE = ("broken", "held", "failed", "closed", "unchanged")


@dataclass(frozen=True)
class WatchOptions:
    merge: bool = False
    timeout: float | None = None
    tell: Callable[[str], None] = lambda news: None


def watch_rollout(
    local: LocalSession,
    options: WatchOptions,
    *,
    approve: Approve | None = None,
    audience: Audience = NOBODY,
    clock: Clock | None = None,
    on: str | None = None,
) -> RolloutTable:
    """Until no pull request is open, and nothing is left but what needs a person."""
    check_may_run(local)
    with _only_watcher(local):
        return _Watch(RolloutRun(local, approve, audience, on), options, Forges(load_config(local.home), clock)).run()


@contextmanager
def _only_watcher(local: LocalSession) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(local.folder / "watch.lock", seconds=0))
        except BusyError:
            hint = "See it with `poly rollout --status`. You can run other commands in the meantime."
            raise PolyError("This rollout is already being watched.", hint=hint) from None
        yield


@dataclass
class _Watch:
    template: RolloutRun
    options: WatchOptions
    forges: Forges
    _status: PullStatus | None = None
    _thorough_at: float = -inf
    _judged: dict[str, object] = field(default_factory=dict)
    """By repo, what its pull request and its place in the rollout were when it was last dealt with."""
    _pushed_at: dict[tuple[str, str], float] = field(default_factory=dict)
    _quiet_since: dict[tuple[str, str], float] = field(default_factory=dict)
    """Both by repo and head."""
    _unlandable: dict[str, tuple[object, float, Need]] = field(default_factory=dict)
    """By repo: as it was when a landing refused it, when to try again, and why."""
    _resting: dict[str, tuple[RolloutPaused, float]] = field(default_factory=dict)
    _unsettled: set[str] = field(default_factory=set)
    """The repos that have had to wait for their checks to stay quiet."""
    _ran_after: object = None
    _told: dict[str, int] = field(default_factory=dict)
    """By writer, the last event that was told."""
    _is_down: bool = False

    def run(self) -> RolloutTable:
        clock, limit = self.forges.clock, self.options.timeout
        deadline, pause = clock.now() + (inf if limit is None else limit), float(_SHORTEST_PAUSE)
        self._told = {event.writer: event.seq for event in self._read().session.events}
        while True:
            has_moved = self._round()
            if self._unsettled and limit is not None and limit < SETTLING_SECONDS and clock.now() >= deadline:
                clock.sleep(SETTLING_SECONDS)  # Each run of so short a watch would start that wait anew.
                self._round()
            self._tell_news()
            rollout = self._read()
            if clock.now() >= deadline or not (has_moved or self._has_a_future(rollout)):
                return self._ending(rollout)
            pause = (
                _SHORTEST_PAUSE
                if has_moved
                else min(pause * 1.5, _THOROUGH_SECONDS if self._is_down else _LONGEST_PAUSE)
            )
            if self._has_a_future(rollout):
                clock.sleep(max(min(max(pause, self.forges.polling_pause()), deadline - clock.now()), 0))

    def _round(self) -> bool:
        """Whether anything has changed."""
        now, local = self.forges.clock.now(), self.template.local
        local.require_workspace()
        if is_thorough := now >= self._thorough_at:
            self._thorough_at = now + _THOROUGH_SECONDS
        status, before = self._look(is_thorough), _outline(self._read())
        rollout = self._read()
        states = {one.name: self._state_of(one, status.readings[one.name]) for one in self._tended(rollout, status)}
        news = [name for name in states if self._judged.get(name) != states[name]]
        due = list(states) if is_thorough else news
        needs = self._needs(rollout, status, due)
        self._judged |= {name: states[name] for name in needs}
        orders = {
            name: Order(pull, need)
            for name, need in needs.items()
            if (pull := status.readings[name].pull) and need.kind != "time"
            if need.kind not in ("person", "nothing") or rollout.targets[name].state == "repairing"
        }
        if orders or closings(rollout, status) or self._has_work(rollout, is_thorough):
            needs |= {name: _of_error(error) for name, error in self._work(status, orders).items()}
            self._tell_news()
        if self.options.merge:
            needs |= self._merge(status, {name: states[name] for name in needs if needs[name].kind == "nothing"})
        self._note(needs)
        return bool(news and needs) or _outline(self._read()) != before

    def _look(self, is_thorough: bool) -> PullStatus:
        before, now = self._status, self.forges.clock.now()
        if before and is_thorough:
            before = replace(before, readings={name: one for name, one in before.readings.items() if one.is_merged})
        status = PullStatus.take(self.template.local, self.forges, before)
        if _refusal(status):  # The token may have been renewed since it was read.
            self.forges = Forges(load_config(self.template.local.home), self.forges.clock)
            status = PullStatus.take(self.template.local, self.forges)
            if error := _refusal(status):
                raise error
        status.remember()
        outages = [one.error for one in status.readings.values() if _is_outage(one.error)]
        if bool(outages) != self._is_down:
            cause = outages[0] and outages[0].message if outages else None
            self.options.tell(f"{cause.rstrip('.')}. Still watching." if cause else "The forge is reachable again.")
        self._status, self._is_down = status, bool(outages)
        for name, reading in status.readings.items():
            if reading.pull and reading.pull.state == "open":
                self._pushed_at.setdefault(key := (name, reading.pull.head_sha), now)
                if reading.is_running:
                    self._quiet_since.pop(key, None)
                else:
                    self._quiet_since.setdefault(key, now)
        return status

    def _tended(self, rollout: Rollout, status: PullStatus) -> list[Target]:
        at_work = {turn.started.repo for turn in rollout.session.turns.values() if not turn.ended}
        return [
            target
            for target in rollout.having("open", "repairing")
            if target.name in status.work and status.work[target.name].checkout and target.name not in at_work
            if not (target.state == "repairing" and target.turns)
        ]

    def _state_of(self, target: Target, reading: PullFacts) -> object:
        pull = reading.pull
        seen = (pull.state, pull.head_sha, pull.draft, self._is_settled(target.name, pull)) if pull else None
        facts = (reading.checks, reading.rules, reading.conflicts, reading.unpushed, bool(reading.error))
        return seen, facts, target.state, target.repairs, sorted(target.sent)

    def _is_settled(self, name: str, pull: PullRequest) -> bool:
        return self.forges.clock.now() - self._quiet_since.get((name, pull.head_sha), inf) >= SETTLING_SECONDS

    def _needs(self, rollout: Rollout, status: PullStatus, names: list[str]) -> dict[str, Need]:
        """Those that an outage hides are left out."""

        def judge(name: str) -> Need:
            if error := status.readings[name].error:
                raise error
            triage = self._triage(rollout, status, name)
            return triage.need() if triage else Need("time")

        found = for_each(names, judge)
        return {
            name: _of_error(one) if isinstance(one, PolyError) else one
            for name, one in found.items()
            if not _is_outage(one)
        }

    def _triage(self, rollout: Rollout, status: PullStatus, name: str) -> Triage | None:
        if (pull := status.readings[name].pull) is None or pull.state != "open":
            return None
        is_recent = self.forges.clock.now() - self._pushed_at[name, pull.head_sha] < _PATIENCE_SECONDS
        return Triage(status, rollout.targets[name], pull, self.template.config.rollout.max_repairs, is_recent)

    def _has_work(self, rollout: Rollout, is_thorough: bool) -> bool:
        """What stopped the last run is tried again once the log has news, or after a while."""
        may_start = rollout.having("queued") and rollout.room(rollout.settings(self.template.config))
        is_new = self._ran_after != _decisions(rollout)
        return (is_new and self._ran_after is None) or bool(
            (rollout.having(*IN_HAND) or may_start) and (is_new or is_thorough) and not self._is_out_of_reach
        )

    @property
    def _is_out_of_reach(self) -> bool:
        readings = self._status.readings.values() if self._status else ()
        return self._is_down and not any(one.pull and one.pull.state == "open" for one in readings)

    def _work(self, status: PullStatus, orders: dict[str, Order]) -> dict[str, PolyError]:
        now = self.forges.clock.now()
        resting = {key: pause for key, (pause, until) in self._resting.items() if now < until}
        context = replace(self.template, pauses=dict(resting), rests={})
        errors = run_once(context.local, context, self.forges, status, orders)
        for key, seconds in context.rests.items():
            if key not in resting:
                self._resting[key] = context.pauses[key], self.forges.clock.now() + seconds
        if (pause := context.pauses.get("budget") or context.pauses.get("agent")) and orders:
            stopped = PolyError(pause.reason, hint=pause.hint)
            targets = self._read().targets
            unsent = [name for name, one in orders.items() if one.need.kind in ("repair", "conflict")]
            errors = {name: stopped for name in unsent if targets[name].repair == _repair_before(status, name)} | errors
        self._ran_after = _decisions(self._read())
        return errors

    def _merge(self, status: PullStatus, states: dict[str, object]) -> dict[str, Need]:
        """The landing decides. It is given no time to wait, since it would hold its locks meanwhile."""
        rollout, now = self._read(), self.forges.clock.now()
        checked = for_each(states, lambda name: self._against_landing(rollout, status, name, states[name]))
        needs = {name: _of_error(one) if isinstance(one, PolyError) else one for name, one in checked.items() if one}
        if not (names := [name for name in states if name not in needs and rollout.targets[name].state == "open"]):
            return needs
        options = LandOptions(timeout=0, only=names, quiet_since=self._quiet_since)
        try:
            landing = land(self.template.local, options, forges=self.forges)
        except PolyError as error:
            return needs | dict.fromkeys(names, _of_error(error))
        for one in (one for one in landing.repos if one.repo in names and one.reason and not one.merge_sha):
            if one.state == "pending" and one.next_step == AGAIN:
                del self._judged[one.repo]
                continue
            is_moved = one.head_sha != (pull.head_sha if (pull := status.readings[one.repo].pull) else None)
            needs[one.repo] = Need("time") if is_moved else Need("person", f"Not merged: {one.reason}.", one.next_step)
            if one.state == "failed":
                self._unlandable[one.repo] = states[one.repo], now + _PATIENCE_SECONDS, needs[one.repo]
        return needs

    def _against_landing(self, rollout: Rollout, status: PullStatus, name: str, state: object) -> Need | None:
        """Why not to try, where a try would only do harm or be refused again."""
        triage, rules = self._triage(rollout, status, name), status.readings[name].rules
        assert triage is not None
        pull = triage.pull
        if (refused := self._unlandable.get(name)) and refused[0] == state and self.forges.clock.now() < refused[1]:
            return refused[2]
        if triage.may_lack_checks() and not self._is_settled(name, pull):
            self._unsettled.add(name)
            return Need("time")
        if need := triage.outrun():
            return need
        if triage.would_lose_approval():
            reason = f"A landing would first merge {pull.branches.base} into it, and that would dismiss its approval."
            return Need("person", reason, f"Merge it at {pull.url}, or run `poly land`.")
        tries = sum((one.repo, one.head_sha) == (name, pull.head_sha) for one in rollout.session.every(MergeStarted))
        if rules and rules.has_queue and not rules.is_queued and tries >= _TRIES_IN_A_QUEUE:
            return Need("person", "It keeps leaving the merge queue without being merged.", f"See why at {pull.url}.")
        return None

    def _note(self, needs: dict[str, Need]) -> None:
        targets, redact = self._read().targets, self.template.local.redactor.redact
        notes = []
        for name, need in needs.items():
            reason = redact(need.reason) if need.reason and need.kind in ("person", "nothing") else None
            target = targets[name]
            if target.state == "open" and reason != (target.note.reason if target.note else None):
                notes.append(PullNoted(repo=name, reason=reason, hint=need.hint if reason else None))
        if notes:
            self.template.local.record(*notes)

    def _has_a_future(self, rollout: Rollout) -> bool:
        """Whether anything can still happen that is no person's doing in poly."""
        if any(one.has_open_pull and one.state != "failed" for one in rollout.targets.values()):
            return True
        return bool(rollout.having("queued", *IN_HAND) and rollout.pause and rollout.pause.waiting_for in _PASSING)

    def _ending(self, rollout: Rollout) -> RolloutTable:
        """A rollout that is watched is done only when its change has landed everywhere."""
        table = table_of(rollout, self.template.config)
        if (count := len(rollout.having("open"))) and not table.waiting:
            reason = f"{plural(count, 'pull request is', 'pull requests are')} still open."
            table = replace(table, waiting=RolloutWait("merge", reason, "Continue with `poly rollout --watch`."))
        has_failed = bool(rollout.having("failed", "closed"))
        return replace(table, state="failed" if has_failed else "pending" if table.waiting else "done")

    def _tell_news(self) -> None:
        for event in self._read().session.events:
            if event.seq > self._told.get(event.writer, -1):
                self._told[event.writer] = event.seq
                if text := _news(event):
                    self.options.tell(text)

    def _read(self) -> Rollout:
        return self.template.read()


def _news(event: Event) -> str | None:
    match event:
        case RolloutStep() if event.state in _OF_NOTE:
            return " ".join(filter(None, [event.describe(), event.hint]))
        case PullNoted() if event.reason:
            return " ".join(filter(None, [f"{event.repo}: {event.reason}", event.hint]))
        case RolloutPaused() if event.waiting_for != "pull_requests":
            return " ".join(filter(None, [event.reason, event.hint]))
        case RepairStarted():
            return f"{event.repo} is being repaired: {event.about}."
        case PullRequestSet():
            return f"{event.repo} is at {event.head_sha[:10]} in {event.url or event.branch}."
        case CiSeen() if event.merge_sha:
            return f"{event.repo} is merged."
    return None


def _repair_before(status: PullStatus, name: str) -> RepairStarted | None:
    return next((one for one in reversed(status.session.every(RepairStarted)) if one.repo == name), None)


def _outline(rollout: Rollout) -> list[object]:
    return [(one.state, one.pull and one.pull.head_sha) for one in rollout.targets.values()]


def _decisions(rollout: Rollout) -> object:
    """It changes when a repo moves on, and whenever a person decides something."""
    return _outline(rollout), sum(not isinstance(event, CiSeen | PullNoted) for event in rollout.session.events)


def _is_outage(error: object) -> bool:
    return isinstance(error, ForgeError) and error.passing


def _refusal(status: PullStatus) -> PolyError | None:
    errors = (one.error for one in status.readings.values())
    return next((error for error in errors if isinstance(error, ForgeError) and error.status == 401), None)


def _of_error(error: PolyError) -> Need:
    return Need("time") if _is_outage(error) else Need("person", error.message, error.hint)
