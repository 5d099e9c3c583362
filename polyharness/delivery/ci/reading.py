"""The facts about one repo, from its forge and its checkout, before anything is concluded."""

from dataclasses import dataclass, field

from polyharness.base.errors import PolyError
from polyharness.delivery.work import Work
from polyharness.forges import Check, PullRequest

GATE = "poly/gate"


@dataclass(frozen=True)
class PullFacts:
    has_change: bool
    """Whether the session has changed this repo, here or on any other machine."""
    pull: PullRequest | None = None
    checks: list[Check] = field(default_factory=list)
    """Less the gate, which would otherwise wait for itself."""
    gate: Check | None = None
    is_plain: bool = False
    was_pushed: bool = False
    unpushed: bool = False
    forge_lags: bool = False
    """The checkout's head was pushed, and the pull request still shows an older one."""
    conflicts: bool = False
    error: PolyError | None = None

    @property
    def is_merged(self) -> bool:
        return self.pull is not None and self.pull.state == "merged"


def read_repo(work: Work) -> PullFacts:
    if not (work.record or work.pushes or work.is_changed):
        return PullFacts(has_change=False)
    pull = work.current_pull()
    if pull is None:
        return PullFacts(has_change=True, was_pushed=work.record is not None)
    checks = work.remote.checks(pull) if pull.state == "open" else []
    unpushed = work.is_ahead_of(pull)
    pushes = [push.sha for push in work.pushes]
    just_pushed = work.record is not None and work.record.head_sha == work.status.head_sha
    return PullFacts(
        has_change=True,
        pull=pull,
        checks=[check for check in checks if check.name != GATE],
        gate=next((check for check in checks if check.name == GATE), None),
        is_plain=work.is_plain,
        was_pushed=True,
        unpushed=unpushed,
        forge_lags=unpushed and just_pushed and pull.head_sha in pushes[:-1] and pull.state == "open",
        conflicts=pull.state == "open" and _conflicts(work, pull),
    )


def _conflicts(work: Work, pull: PullRequest) -> bool:
    if pull.conflicts is not None or not work.checkout or not pull.base_sha:
        return bool(pull.conflicts)
    return work.conflicts(pull.head_sha, pull.base_sha)
