"""May this merge? Every rule that one look at the remotes decides is here. Nothing here changes anything.

A landing asks five times: `before_landing` for its plan, `meanwhile` after each look, `blocked_ahead` before anything
is released, `in_its_turn` when a wave's branches are up to date, and `at_the_last_moment` just before each merge.
Between the last two comes `last_test.py`, which runs code.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf

from polyharness.base.errors import PolyError
from polyharness.base.text import listed
from polyharness.delivery.ci.judging import unreported
from polyharness.delivery.ci.reading import READY_SECONDS
from polyharness.delivery.ci.rules import RuleCheck
from polyharness.delivery.ci.status import PullStatus
from polyharness.delivery.ci.vector import RepoResult
from polyharness.delivery.landing.blockers import (
    AGAIN,
    SETTLING_SECONDS,
    Blocker,
    MergeConflictError,
    blamed_on,
    hold_for,
    together,
)
from polyharness.delivery.landing.branch import Branch
from polyharness.delivery.landing.commits import authored_head
from polyharness.delivery.landing.model import Landing, LandOptions
from polyharness.delivery.landing.report import involved
from polyharness.delivery.landing.route import Route
from polyharness.forges import PullRequest
from polyharness.forges.model import MergeRules
from polyharness.session.deployment import required_steps


@dataclass(frozen=True)
class Settling:
    """What only a run of looks can tell of a pull request: whether more checks may be about to start."""

    expected: frozenset[str] = frozenset()
    """The workflows and checks that ran on the head that the person pushed."""
    quiet_for: float = inf
    """Seconds for which no check of this head has been seen to run."""
    ready_for: float = inf
    """Seconds since it ceased to be a draft, unless a check has started since."""


@dataclass(frozen=True)
class Readiness:
    pull_status: PullStatus
    route: Route
    options: LandOptions

    def before_landing(self, name: str) -> Blocker | None:
        blocker = self._obstacle(name, checks_history=True)
        if self.is_merged(name):
            return blocker
        # What checks and reviewers say is of a head that has yet to change.
        if blocker := blocker or self._unseen_commits(name):
            return together([blocker, self._in_a_cycle(name)])
        return together(
            [
                self._changes_requested(name),
                self._not_green_in_plan(name),
                self._in_a_cycle(name),
                self._known_to_be_blocked(name),
            ]
        )

    def demand(self, name: str) -> Blocker | None:
        """What reviewers or the forge want of it first. Accepting a repo gets past none of this."""
        reading = self.pull_status.readings[name]
        if reading.rules_error:
            return hold_for(reading.rules_error)
        return self._demand(name, reading.pull, reading.rules) if reading.pull and reading.rules else None

    def blocked_ahead(self) -> dict[str, Blocker]:
        """A review can come at any time, and no upstream is merged or released for a consumer that cannot follow."""
        names = self.involved if self.pull_status.policy.all_or_nothing else []
        return {name: blocker for name in names if name not in self.options.accept and (blocker := self.demand(name))}

    def meanwhile(self, name: str, agreed_head: str | None) -> Blocker | None:
        """The history is not checked in every round, since that asks the remotes."""
        return self._intrusion(name, agreed_head) or self._obstacle(name, checks_history=False)

    def red_elsewhere(self, passed_over: Collection[str]) -> dict[str, Blocker]:
        """What, in any wave, keeps this one from merging. Until the first merge, all of it must be green."""
        has_merged, found = any(map(self.is_merged, self._results)), {}
        for name in self._results:
            # Checks that failed before their upstreams landed are run again when that repo's turn comes.
            is_stale = self.failed_too_early(name) and not self.unlanded_upstreams(name)
            blocker = None if self.is_merged(name) or is_stale or name in passed_over else self._not_green(name)
            if blocker and (blocker.state == "failed" or not has_merged):
                found[name] = blocker
        return found

    def pause_after_ready(self, name: str, settling: Settling) -> float:
        """Seconds. Until its first run shows, nothing tells of a workflow that starts on "ready"."""
        rules = self.pull_status.readings[name].rules
        return max(0.0, READY_SECONDS - settling.ready_for) if rules and rules.ready_at else 0.0

    def in_its_turn(self, name: str, settling: Settling) -> Blocker | None:
        waits_in_cycle = self.options.allow_cycle and self.unlanded_upstreams(name)
        with blamed_on(name):
            return (
                self._changes_requested(name)
                or self._not_green(name)
                or (None if waits_in_cycle else self._still_red(name))
                or self._yet_to_start(name, settling)
                or self._objection(name)
                or self._order_has_changed(name)
                or self.demand(name)
                or self._required_checks(name)
            )

    def at_the_last_moment(self, name: str, pull: PullRequest, rules: MergeRules) -> Blocker | None:
        """Against the base and the `rules` as they are now. The last test may have taken long."""
        (branch := self.branch(name)).check(pull.head_sha)
        if not rules.has_queue and not branch.work.git.is_ancestor(branch.base, pull.head_sha):
            return Blocker("pending", f"{pull.branches.base} keeps getting new commits", AGAIN, inf)
        if RuleCheck(self.pull_status.readings[name], rules).may_hide_a_failure and name not in self.options.accept:
            return Blocker("pending", "a check that the token cannot read may not pass", AGAIN, SETTLING_SECONDS)
        return self._demand(name, pull, rules)

    def may_begin(self, blockers: Mapping[str, Blocker]) -> bool:
        return not (blockers and self.pull_status.policy.all_or_nothing)

    def passed_over(self, blockers: Mapping[str, Blocker]) -> dict[str, Blocker]:
        """Where the rest may land without these: they, and those that land after them."""
        if self.pull_status.policy.all_or_nothing:
            return {}
        unmerged = [name for name in self.involved if not self.is_merged(name)]
        stuck = blockers.keys() & unmerged
        causes = {name: ", ".join(one for one in self.route.order.above(name) if one in stuck) for name in unmerged}
        waiting = {name: Blocker("pending", f"it lands after {above}") for name, above in causes.items() if above}
        return waiting | dict(blockers)

    def not_shown_ready(self, shown: Landing, names: Iterable[str]) -> dict[str, Blocker]:
        """The person agreed to a plan that passed these over."""
        if self.pull_status.policy.all_or_nothing:
            return {}
        late = Blocker("pending", "it was not ready when the plan was shown", AGAIN)
        passed_over = {one.repo for one in shown.repos if one.reason}
        return {name: late for name in names if name in passed_over}

    def check_as_shown(self, shown: Landing, *, skipping: Collection[str]) -> None:
        """What a coworker's landing has added since the plan was shown is no change."""
        heads = {one.repo: one.head_sha for one in shown.repos}
        for name, reading in self.pull_status.readings.items():
            before = heads.get(name)
            if name in skipping or not reading.pull or reading.is_merged or before == reading.pull.head_sha:
                continue
            head = self.authored(name, reading.pull.head_sha)
            if head != self.authored(name, before) if before else head == reading.pull.head_sha:
                raise PolyError(f"{name} has changed since the plan was shown.", hint="Run `poly land` again.")

    def unverified(self) -> list[str]:
        """Those that need a verdict and have none for their trees as they are now."""
        judge = self.pull_status.judge
        return [
            name
            for name in self._results
            if not (self.is_merged(name) or name in self.options.accept or name in judge.evidence)
            and (
                not self.pull_status.work[name].has_ci
                or self.unlanded_upstreams(name)
                or name in self.route.callers(name)
                or name in judge.at_stake
            )
        ]

    def failed_too_early(self, name: str) -> bool:
        return any(map(self.is_merged, self.changed_upstreams(name))) and bool(self._still_red(name))

    @cached_property
    def involved(self) -> list[str]:
        return involved(self.pull_status, self.route)

    def is_merged(self, name: str) -> bool:
        return self.pull_status.readings[name].is_merged

    def unlanded_upstreams(self, name: str) -> list[str]:
        return [one for one in self.changed_upstreams(name) if not self.is_merged(one)]

    def branch(self, name: str) -> Branch:
        return Branch(self.pull_status.local, self.pull_status.work[name], self.pull_status.readings[name].pull)

    def authored(self, name: str, head: str) -> str:
        return authored_head(self.pull_status.work[name], self.pull_status.local.id, head)

    @cached_property
    def _results(self) -> dict[str, RepoResult]:
        return {result.repo: result for result in self.pull_status.vector.repos}

    def changed_upstreams(self, name: str) -> list[str]:
        return [one for one in self.route.order.above(name) if self.pull_status.readings[one].has_change]

    def _obstacle(self, name: str, *, checks_history: bool) -> Blocker | None:
        """What comes before any check. Accepting a repo only gets past work that is not pushed."""
        reading = self.pull_status.readings[name]
        if reading.error:
            return hold_for(reading.error)
        if (pull := reading.pull) is None:
            return None
        if pull.state == "closed":
            return Blocker("failed", "its pull request was closed", f"Reopen it, or run `poly remove {name}`.")
        if reading.forge_lags:
            return Blocker("pending", "the forge does not show the latest push", "Run `poly pr`.", SETTLING_SECONDS)
        if checks_history and pull.state == "open" and (blocker := self._unfit(name, pull)):
            return blocker
        if reading.conflicts:
            return hold_for(MergeConflictError(self.pull_status.work[name], pull.branches.base))
        if reading.unpushed and name not in self.options.accept:
            return Blocker("pending", "it has work that is not pushed", "Run `poly verify` and `poly pr`.")
        return None

    def _unfit(self, name: str, pull: PullRequest) -> Blocker | None:
        try:
            self.branch(name).check(pull.head_sha)
        except PolyError as error:
            return hold_for(error)
        return None

    def _not_green(self, name: str) -> Blocker | None:
        """A consumer that only waits on an upstream counts as green."""
        result = self._results.get(name)
        if not result or name in self.options.accept or result.state in ("passed", "waiting_on_upstream"):
            return None
        step = f"{result.next_step or 'Wait with `poly ci --watch`.'} Or land anyway with --accept {name}."
        if result.state == "failed":
            return Blocker("failed", result.reason or "its checks fail", step, accepting=(name,))
        reason = result.reason or "its checks have not passed"
        return Blocker("pending", reason, step, self._patience(name), accepting=(name,))

    def _patience(self, name: str) -> float:
        """With its checks."""
        reading = self.pull_status.readings[name]
        is_held = not self.pull_status.work[name].has_ci or any(check.needs_person for check in reading.checks)
        return inf if reading.is_running else 0 if is_held else SETTLING_SECONDS

    def _demand(self, name: str, pull: PullRequest, rules: MergeRules) -> Blocker | None:
        if who := rules.reviews.changes_requested_by:
            step = (
                "Make the changes, for example with `poly fix`, and get an approval. Or have the review dismissed at "
                f"{pull.url}."
            )
            return Blocker("failed", f"{listed(who)} asked for changes", step)
        earlier = {one.url for up in self.route.order.above(name) if (one := self.pull_status.readings[up].pull)}
        others = [f"{url} to merge" for url in rules.blocked_by if url not in earlier]
        if not (lacks := [*filter(None, [rules.lacks_approval]), *rules.lacks, *others]):
            return None
        ask = "Run `poly pr --ready`, and get that" if pull.draft else "Get that"
        return Blocker("pending", f"still waiting for {listed(lacks)}", f"{ask} at {pull.url}.")

    def _changes_requested(self, name: str) -> Blocker | None:
        """It is told before any check, whose way out would be to accept the repo."""
        rules = self.pull_status.readings[name].rules
        is_asked = rules and rules.reviews.changes_requested_by and name not in self.options.accept
        return self.demand(name) if is_asked else None

    def _known_to_be_blocked(self, name: str) -> Blocker | None:
        """Accepting a repo lets the earlier waves go. What it lacks is still needed in its turn."""
        reading = self.pull_status.readings[name]
        if reading.rules is None or reading.pull is None:
            return self.demand(name)
        if name in self.options.accept:
            return None
        blocker = self.demand(name)
        wish = None if blocker else RuleCheck(reading, reading.rules).unexplained()
        # For a commit that a landing has just pushed, a deployment or a scan may still come.
        if wish and not self.branch(name).is_ours(reading.pull.head_sha):
            blocker = Blocker(
                "pending", f"its forge blocks the merge, and requires {wish}", f"See why at {reading.pull.url}."
            )
        if not (blocker and self.unlanded_upstreams(name)):
            return blocker
        in_vain = reading.rules.lacks_approval and reading.rules.dismisses_approvals and self.route.needs_of(name)
        warning = " The commit that updates it to the release will dismiss an approval given now." if in_vain else ""
        step = f"{blocker.next_step}{warning} Or let the earlier waves go first with --accept {name}."
        return replace(blocker, next_step=step)

    def _required_checks(self, name: str) -> Blocker | None:
        """They bind a repo that is accepted too."""
        reading = self.pull_status.readings[name]
        if reading.rules is None:
            return None
        rules = RuleCheck(reading, reading.rules)
        if failed := [check.name for check in rules.not_passed() if check.state == "failed"]:
            return Blocker("failed", f"{listed(failed)} failed, and the forge requires it", "See why with `poly ci`.")
        if pending := [check.name for check in rules.not_passed()]:
            reason = f"still waiting for {listed(pending)}, which the forge requires"
            return Blocker("pending", reason, AGAIN, self._patience(name))
        missing = rules.unreported()
        return Blocker("pending", *unreported(missing), self._patience(name)) if missing else None

    def _still_red(self, name: str) -> Blocker | None:
        """At its turn, no upstream is left to blame for a failed check."""
        failed = ", ".join(check.name for check in self.pull_status.failed_checks(name))
        if not failed or name in self.options.accept:
            return None
        return Blocker("failed", f"{failed} failed", f"See why with `poly ci`, or land anyway with --accept {name}.")

    def _objection(self, name: str) -> Blocker | None:
        """From a consumer that has yet to land."""
        for consumer in self.route.order.repos:
            is_concerned = name in self.route.order.above(consumer) or consumer in self.route.callers(name)
            if not is_concerned or self.is_merged(consumer):
                continue
            evidence = self.pull_status.judge.evidence.get(consumer)
            if evidence and name in evidence.owners and name not in self.options.accept:
                step = f"Fix it, or run `poly plan --breaking {name}`."
                return Blocker("failed", f"it breaks {consumer}", step, accepting=(name,))
            if consumer not in self.options.accept and (evidence is None or evidence.verdict != "pass"):
                step = f"Run `poly verify`, or land anyway with --accept {consumer}."
                found = f"has the verdict {evidence.verdict}" if evidence else "is not verified"
                who = "it" if consumer == name else f"its consumer {consumer}"
                return Blocker("pending", f"{who} {found}", step, accepting=(consumer,))
        return None

    def _order_has_changed(self, name: str) -> Blocker | None:
        """The waves are fixed when a landing starts, and it may have renewed verdicts since."""
        planned = set(required_steps(self.route.order.pairs))
        for pair in (pair for evidence in self.pull_status.judge.evidence.values() for pair in evidence.pairs):
            repos = {pair.provider, pair.consumer}
            is_concerned = name in repos and name not in self.options.accept and repos <= set(self.route.order.repos)
            if is_concerned and not planned.issuperset(required_steps([pair])):
                return Blocker("pending", f"the order of deployment has changed: {pair}", "Run `poly land` again.")
        return None

    def _yet_to_start(self, name: str, settling: Settling) -> Blocker | None:
        """A quick check can pass before a slow one has appeared. But some never come again, so each wait has an end."""
        checks = self.pull_status.readings[name].checks
        if name in self.options.accept:
            return None
        missing = settling.expected - {check.workflow or check.name for check in checks}
        if missing and settling.quiet_for < SETTLING_SECONDS:
            return Blocker("pending", f"still waiting for {', '.join(sorted(missing))} to start", AGAIN, inf)
        skipped = [check.name for check in checks if check.state == "skipped"]
        if skipped and settling.ready_for < SETTLING_SECONDS:
            return Blocker("pending", f"{listed(skipped, 3)} may start, now that it is no longer a draft", AGAIN, inf)
        return None

    def _intrusion(self, name: str, agreed_head: str | None) -> Blocker | None:
        """Someone has changed what the person agreed to."""
        reading, branch = self.pull_status.readings[name], self.branch(name)
        if reading.error:
            return None
        if reading.pull is None:
            is_lost = agreed_head or branch.work.record or (reading.has_change and branch.work.is_changed)
            return Blocker("failed", "it has changes but no pull request", "Run `poly pr`.") if is_lost else None
        if reading.pull.state != "open":
            return None
        with blamed_on(name):
            head = self.authored(name, reading.pull.head_sha)
            if head == agreed_head if agreed_head else branch.work.git.is_ancestor(head, branch.base):
                return None
        return Blocker(
            "failed",
            f"someone pushed {head[:10]} to it in the meantime",
            "Review that commit, and run `poly land` again.",
        )

    def _not_green_in_plan(self, name: str) -> Blocker | None:
        reading = self.pull_status.readings[name]
        if reading.has_change and reading.pull is None and self._has_own_commits(name):
            reason = "its branch was deleted" if reading.was_pushed else "it has no pull request"
            return Blocker("pending", reason, "Run `poly pr`.")
        blocker = self._not_green(name)
        if not self._is_under_way(name):
            return blocker or (self._objection(name) if reading.pull else None)
        is_sure = blocker and blocker.state == "failed" and reading.pull and not self.changed_upstreams(name)
        return blocker if is_sure else None

    def _has_own_commits(self, name: str) -> bool:
        """As opposed to a branch that a landing pushed, and was stopped before it opened the pull request."""
        work = self.pull_status.work[name]
        return work.is_changed or work.record is not None

    def _unseen_commits(self, name: str) -> Blocker | None:
        work, pull = self.pull_status.work[name], self.pull_status.readings[name].pull
        if pull is None or name in self.options.accept:
            return None
        head = self.authored(name, pull.head_sha)
        if work.git.is_ancestor(head, "HEAD") or (work.record and work.git.is_ancestor(head, work.record.head_sha)):
            return None
        who = work.git.run("show", "--no-patch", "--no-show-signature", "--format=%an", head)
        pulling = f"git pull {work.git.remote()} {pull.branches.head}"
        step = f"Run `{pulling}` in {work.checkout}, review the new commits, and run `poly verify`."
        return Blocker("failed", f"{who} pushed {head[:10]} to it, which this session has not seen", step)

    def _in_a_cycle(self, name: str) -> Blocker | None:
        cycle = next((cycle for cycle in self.route.cycles(self.involved) if name in cycle), None)
        if cycle is None or self.options.allow_cycle:
            return None
        if unsafe := self.route.why_no_order(cycle):
            step = (
                "Make one side work with both the old and the new version of the other, and run `poly verify` and "
                "`poly pr`. Or merge them together, and accept the failures in between, with --allow-cycle."
            )
            return Blocker("failed", unsafe, step, allowing_cycle=True)
        step = "Break the cycle, or pass --allow-cycle to land these repos in one wave without changing their ranges."
        return Blocker("failed", f"{' and '.join(cycle)} depend on each other", step, allowing_cycle=True)

    @cached_property
    def _has_begun(self) -> bool:
        return any(map(self._is_touched, self.pull_status.readings))

    def _is_touched(self, name: str) -> bool:
        reading = self.pull_status.readings[name]
        pull = None if reading.error else reading.pull
        return pull is not None and (pull.state == "merged" or self.authored(name, pull.head_sha) != pull.head_sha)

    def _is_under_way(self, name: str) -> bool:
        """Then verdicts and checks may be out of date by the landing's own doing. It renews them before each merge."""
        if self.pull_status.policy.all_or_nothing:
            return self._has_begun
        return any(map(self._is_touched, [name, *self.route.order.above(name)]))
