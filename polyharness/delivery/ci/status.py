"""One look at all of a session's pull requests."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from polyharness.base.errors import PolyError
from polyharness.base.parallel import for_each
from polyharness.contracts.stakes import contracts_at_stake
from polyharness.delivery.ci.judging import CheckJudge, Evidence
from polyharness.delivery.ci.reading import PullFacts, read_repo, with_rules
from polyharness.delivery.ci.rules import RuleCheck
from polyharness.delivery.ci.vector import CheckView, Vector
from polyharness.delivery.order import LandingOrder
from polyharness.delivery.policy import LandingPolicy
from polyharness.delivery.work import Work, work_of
from polyharness.forges import Check, ForgeError, Forges
from polyharness.runner.excerpts import cut_to_failure
from polyharness.session.events.delivery import ChecksExplained, CiSeen
from polyharness.session.events.verification import Verified
from polyharness.session.local import LocalSession
from polyharness.session.pull_requests import last_seen
from polyharness.session.state import Session
from polyharness.session.verdicts import latest_verdicts, verdict_for

AT_ONCE = 32
_LOGS_PER_REPO = 3


def evidence_for(session: Session, work: Mapping[str, Work], readings: Mapping[str, PullFacts]) -> dict[str, Evidence]:
    if session.latest(Verified) is None:
        return {}
    knowable = [name for name in work if work[name].checkout or readings[name].has_change]
    read = for_each(knowable, lambda name: _tree(work[name], readings[name]))
    trees = {name: tree if isinstance(tree, str) else "unknown" for name, tree in read.items()}
    # What is not proposed is not committed, and will not land. It counts as it was when it was tested.
    latest, held = latest_verdicts(session), LandingPolicy.of(session).not_proposed
    trees |= {name: latest[name].trees.get(name, "unknown") for name in held & latest.keys() & trees.keys()}
    verdicts = filter(None, (verdict_for(session, name, trees) for name in work))
    heads = {name: reading.pull.head_sha for name, reading in readings.items() if reading.pull}
    trials = {event.repo: event for event in session.every(ChecksExplained) if heads.get(event.repo) == event.head_sha}
    return {verdict.repo: _evidence(verdict, session, trials.get(verdict.repo)) for verdict in verdicts}


def _tree(work: Work, reading: PullFacts) -> str | None:
    commit = reading.pull.head_sha if reading.pull and reading.pull.state == "open" else "HEAD"
    if work.checkout:
        return work.git.tree_of(commit)
    record = work.record
    return record.tree if record and reading.pull and reading.pull.head_sha == record.head_sha else None


def _evidence(verdict: Verified, session: Session, trial: ChecksExplained | None) -> Evidence:
    """A consumer that passes only by having adapted has no complaint, once the break is declared."""
    declared = session.plan.breaking if verdict.verdict == "pass" else []
    return Evidence(verdict.verdict, [owner for owner in verdict.owners if owner not in declared], trial, verdict.pairs)


@dataclass(frozen=True)
class PullStatus:
    local: LocalSession
    session: Session
    work: dict[str, Work]
    readings: dict[str, PullFacts]
    policy: LandingPolicy

    @classmethod
    def take(cls, local: LocalSession, forges: Forges, before: Self | None = None) -> Self:
        """With `before`, the reviews and rules can be as old as that."""
        session = local.state()
        work = work_of(local, session, forges)
        held, earlier = (policy := LandingPolicy.of(session)).not_proposed, before.readings if before else {}

        def read(name: str) -> PullFacts:
            return PullFacts(False) if name in held else read_repo(work[name], earlier.get(name))

        return cls(local, session, work, _readings(for_each(work, read, workers=AT_ONCE)), policy)

    def with_fresh_rules(self) -> Self:
        read = for_each(self.work, lambda name: with_rules(self.work[name], self.readings[name]), workers=AT_ONCE)
        return replace(self, readings=_readings(read))

    @cached_property
    def judge(self) -> CheckJudge:
        evidence = evidence_for(self.session, self.work, self.readings)
        checkouts = {name: work.checkout for name, work in self.work.items() if work.checkout}
        at_stake, outdated = contracts_at_stake(self.local.home, self.session, checkouts)
        evidence = {name: one for name, one in evidence.items() if name not in outdated}
        order = self._order().over([name for name in self.work if name not in self.policy.unordered])
        return CheckJudge(order, self.readings, evidence, at_stake)

    @cached_property
    def vector(self) -> Vector:
        return self.judge.vector()

    @property
    def is_running(self) -> bool:
        return any(reading.is_running for reading in self.readings.values())

    @property
    def is_held_up(self) -> bool:
        """By a forge that is down or behind."""
        readings = self.readings.values()
        return any(one.forge_lags or (isinstance(one.error, ForgeError) and one.error.passing) for one in readings)

    @property
    def awaits_first_check(self) -> bool:
        """A CI takes some seconds to notice a push."""
        return any(
            not one.checks or (one.rules and not one.pull.draft and RuleCheck(one, one.rules).unreported())
            for one in self.readings.values()
            if one.pull and one.pull.state == "open" and not one.is_plain
        )

    def _order(self) -> LandingOrder:
        """The log's, unless a repo has joined or a branch has moved without `poly pr`."""
        recorded = LandingOrder.recorded(self.session)
        checkouts = {name: work.checkout for name, work in self.work.items() if work.checkout}
        heads = {name: one.pull.head_sha for name, one in self.readings.items() if one.pull}
        pushed = {name: work.record.head_sha for name, work in self.work.items() if work.record}
        holds = set(recorded.repos) >= set(self.work) and heads.items() <= pushed.items()
        if holds or len(checkouts) < len(self.work):
            return recorded
        return LandingOrder.of_session(self.local.home, self.session, checkouts)

    def failing(self, errors: dict[str, PolyError]) -> Self:
        readings = {name: replace(self.readings[name], has_change=True, error=error) for name, error in errors.items()}
        return replace(self, readings=self.readings | readings) if errors else self

    def failed_checks(self, repo: str) -> list[Check]:
        return [check for check in self.readings[repo].checks if check.state == "failed"]

    def log(self, repo: str, check: Check, most_lines: int = 40) -> str | None:
        try:
            log = self.work[repo].remote.log(check)
        except PolyError as error:
            return f"[The log cannot be read. {error.message}]"
        # Cut twice: the whole log is too long to scan, and a key of many lines must be seen whole.
        return log and cut_to_failure(self.local.redactor.redact(cut_to_failure(log, 2_000)), most_lines)

    def with_logs(self) -> Vector:
        red = [result.repo for result in self.vector.repos if result.state == "failed"]
        wanted = [(repo, check) for repo in red for check in self.failed_checks(repo)[:_LOGS_PER_REPO]]
        logs = for_each(wanted, lambda pair: self.log(*pair))

        def view(repo: str, check: Check) -> CheckView:
            log = logs.get((repo, check))
            return CheckView(check.name, check.state, check.url, check.summary, log if isinstance(log, str) else None)

        repos = [
            replace(result, checks=[view(result.repo, check) for check in self.readings[result.repo].checks])
            for result in self.vector.repos
        ]
        return replace(self.vector, repos=repos)

    def post_gates(self) -> Self:
        """Only those that differ from what is there. A gate that cannot be posted is its repo's failure."""
        gates = {
            result.repo: Check(result.gate.name, result.gate.state, summary=result.gate.summary)
            for result in self.vector.repos
            if result.gate
        }

        def post(repo: str) -> None:
            reading, gate = self.readings[repo], gates[repo]
            posted = reading.gate and (reading.gate.state, reading.gate.summary)
            if reading.pull and posted != (gate.state, gate.summary):
                self.work[repo].remote.post_status(reading.pull, gate)

        return self.failing({repo: error for repo, error in for_each(gates, post).items() if error})

    def remember(self) -> None:
        """For `poly show` and the brief, which ask no forge."""
        before = {name: _gist(event) for name, event in last_seen(self.session).items()}
        events = [
            CiSeen(
                repo=one.repo,
                head_sha=one.head_sha,
                state=one.state,
                reason=one.reason,
                merge_sha=one.pr.merge_sha,
                rules=(self.local.redactor.redact(text) if one.rules and (text := one.rules.describe()) else None),
            )
            for one in self.vector.repos
            if one.pr and not one.error
        ]
        if news := [event for event in events if before.get(event.repo) != _gist(event)]:
            self.local.record(*news)


def _readings(read: Mapping[str, PullFacts | PolyError]) -> dict[str, PullFacts]:
    return {name: one if isinstance(one, PullFacts) else PullFacts(True, error=one) for name, one in read.items()}


def _gist(event: CiSeen) -> tuple[str | None, ...]:
    return event.head_sha, event.state, event.merge_sha, event.rules
