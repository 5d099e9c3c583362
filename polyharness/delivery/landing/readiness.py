"""Whether a repo may merge, judged from one survey. Nothing here changes anything."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from math import inf

from polyharness.base.errors import PolyError
from polyharness.delivery.ci.status import PullStatus
from polyharness.delivery.ci.vector import RepoResult
from polyharness.delivery.landing.blockers import SETTLING_SECONDS, Blocker, MergeConflictError, hold_for
from polyharness.delivery.landing.branch import Branch
from polyharness.delivery.order import LandingOrder
from polyharness.forges import PullRequest


@dataclass(frozen=True)
class Readiness:
    pull_status: PullStatus
    order: LandingOrder
    accepted: Collection[str]
    checks_history: bool = True
    """That asks the remotes, so a landing does it for its plan and before each merge, and not in every round."""

    @cached_property
    def results(self) -> dict[str, RepoResult]:
        return {result.repo: result for result in self.pull_status.vector.repos}

    def is_merged(self, name: str) -> bool:
        return self.pull_status.readings[name].is_merged

    def changed_upstreams(self, name: str) -> list[str]:
        return [one for one in self.order.above(name) if self.pull_status.readings[one].has_change]

    def unlanded_upstreams(self, name: str) -> list[str]:
        return [one for one in self.changed_upstreams(name) if not self.is_merged(one)]

    def obstacle(self, name: str) -> Blocker | None:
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
        if self.checks_history and pull.state == "open" and (blocker := self._unfit(name, pull)):
            return blocker
        if reading.conflicts:
            return hold_for(MergeConflictError(self.pull_status.work[name], pull.branches.base))
        if reading.unpushed and name not in self.accepted:
            return Blocker("pending", "it has work that is not pushed", "Run `poly verify` and `poly pr`.")
        return None

    def _unfit(self, name: str, pull: PullRequest) -> Blocker | None:
        try:
            Branch(self.pull_status.local, self.pull_status.work[name], pull).check(pull.head_sha)
        except PolyError as error:
            return hold_for(error)
        return None

    def not_green(self, name: str) -> Blocker | None:
        """A consumer that only waits on an upstream counts as green."""
        result = self.results.get(name)
        if not result or name in self.accepted or result.state in ("passed", "waiting_on_upstream"):
            return None
        step = f"{result.next_step or 'Wait with `poly ci --watch`.'} Or go past it with --accept {name}."
        if result.state == "failed":
            return Blocker("failed", result.reason or "it is red", step)
        checks, is_plain = self.pull_status.readings[name].checks, self.pull_status.work[name].is_plain
        is_running = any(check.state == "pending" for check in checks)
        patience = inf if is_running else 0 if is_plain else SETTLING_SECONDS
        return Blocker("pending", result.reason or "it is not green", step, patience)

    def still_red(self, name: str) -> Blocker | None:
        """At its turn, no upstream is left to blame for a failed check."""
        failed = ", ".join(check.name for check in self.pull_status.failed_checks(name))
        if not failed or name in self.accepted:
            return None
        return Blocker("failed", f"{failed} failed", f"See why with `poly ci`, or go past it with --accept {name}.")

    def objection(self, name: str) -> Blocker | None:
        """From a consumer that has yet to land."""
        for consumer in self.order.repos:
            if name not in self.order.above(consumer) or self.is_merged(consumer):
                continue
            evidence = self.pull_status.judge.evidence.get(consumer)
            if evidence and name in evidence.owners and name not in self.accepted:
                return Blocker("failed", f"it breaks {consumer}", f"Mend it, or run `poly plan --breaking {name}`.")
            if consumer not in self.accepted and (evidence is None or evidence.verdict != "pass"):
                step = f"Run `poly verify`, or go past it with --accept {consumer}."
                found = f"has the verdict {evidence.verdict}" if evidence else "is not verified"
                return Blocker("pending", f"its consumer {consumer} {found}", step)
        return None

    def unverified(self) -> list[str]:
        """Those that need a verdict and have none for their trees as they are now."""
        return [
            name
            for name in self.results
            if not (self.is_merged(name) or name in self.accepted or name in self.pull_status.judge.evidence)
            and (self.pull_status.work[name].is_plain or self.unlanded_upstreams(name))
        ]
