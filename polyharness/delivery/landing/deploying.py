"""Waiting until the side of an API that must go first is out. What a forge runs on the merge is taken to deploy it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from math import inf

from polyharness.base.text import listed
from polyharness.delivery.ci.reading import GATE
from polyharness.delivery.landing.blockers import AGAIN, Blocker, blamed_on
from polyharness.delivery.landing.readiness import Readiness
from polyharness.forges.pacing import Clock
from polyharness.session.deployment import required_steps

_STARTING_SECONDS = 20


def deployed_before(readiness: Readiness, name: str) -> list[str]:
    """The repos without which it does not work, and that land in an earlier wave."""
    earlier = readiness.route.order.lands_before(name, readiness.route.order.repos)
    return [first for first, then in required_steps(readiness.route.order.pairs) if then == name and first in earlier]


def deployment_steps(readiness: Readiness, name: str) -> Iterator[str]:
    for first in deployed_before(readiness, name):
        if (work := readiness.pull_status.work[first]).is_plain:
            yield f"follow {first}, which must be deployed first (plain git does not show when it is)"
        elif not work.has_ci:
            yield f"follow {first}, which must be deployed first (only a check on its merge would show when it is)"
        else:
            yield f"wait for the checks on the merge of {first}, which must be deployed first"


@dataclass
class Deployments:
    clock: Clock
    _quiet_since: dict[str, float] = field(default_factory=dict)
    """By repo, since when nothing has been seen to run on its merge."""

    def blocker(self, readiness: Readiness, name: str) -> Blocker | None:
        firsts = [] if name in readiness.options.accept else deployed_before(readiness, name)
        return next(filter(None, (self._not_out(readiness, first, name) for first in firsts)), None)

    def _not_out(self, readiness: Readiness, first: str, then: str) -> Blocker | None:
        work, pull = readiness.pull_status.work[first], readiness.pull_status.readings[first].pull
        # A repo that runs nothing on its pull requests may well deploy what is merged.
        if work.is_plain or not (pull and pull.merge_sha):
            return None
        with blamed_on(first):
            checks = [one for one in work.remote.checks(replace(pull, head_sha=pull.merge_sha)) if one.name != GATE]
        if failed := [check.name for check in checks if check.state == "failed"]:
            step = f"Deploy {first}, and run that check again. If it is deployed, continue with --accept {then}."
            return Blocker(
                "failed", f"{listed(failed)} failed on the merge of {first}, which must be deployed first", step
            )
        if running := [check.name for check in checks if check.state == "pending"]:
            self._quiet_since.pop(first, None)
            return Blocker("pending", f"still waiting for {listed(running)} on the merge of {first}", AGAIN, inf)
        # One workflow often starts when another has passed.
        if self.clock.now() - self._quiet_since.setdefault(first, self.clock.now()) < _STARTING_SECONDS:
            reason = f"waiting {_STARTING_SECONDS} seconds, in case the merge of {first} starts a deployment"
            return Blocker("pending", reason, AGAIN, inf)
        return None
