"""From facts to results. Nothing here reads or writes anything."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from polyharness.base.errors import PolyError
from polyharness.base.text import plural, shorten
from polyharness.delivery.ci.reading import GATE, PullFacts
from polyharness.delivery.ci.rules import RuleCheck, rules_view
from polyharness.delivery.ci.vector import CheckView, PullView, RepoResult, State, Vector, vector_of
from polyharness.delivery.order import LandingOrder
from polyharness.forges import Check, ForgeError, PullRequest
from polyharness.session.events.delivery import ChecksExplained
from polyharness.session.events.verification import MixedPair


@dataclass(frozen=True)
class Evidence:
    """What `poly verify` found for the trees that were pushed."""

    verdict: str
    owners: Sequence[str] = ()
    """The repos that must change."""
    trial: ChecksExplained | None = None
    """Of the pushed head with the released upstreams, made once its CI is red."""
    pairs: Sequence[MixedPair] = ()


@dataclass(frozen=True)
class _Finding:
    state: State
    reason: str | None = None
    next_step: str | None = None


FIX_IT = "Send it to an agent with `poly fix`."
_UNVERIFIED = "Run `poly verify`."
_UNPUSHED = "Run `poly pr` first: a verdict counts only for what is pushed."
_IF_NO_CI = "Wait with `poly ci --watch`. If it has no CI, set `has_ci = false` for it in config.toml."
_BETTER_TOKEN = "Use a token that may read checks, such as a classic one or an app's."
_UNTRIED = _Finding(
    "failed", next_step="To see whether it is only waiting for an upstream, run `poly ci` in its workspace."
)


@dataclass(frozen=True)
class CheckJudge:
    order: LandingOrder
    readings: Mapping[str, PullFacts]
    evidence: Mapping[str, Evidence]
    at_stake: Collection[str] = ()
    """The repos that need a verdict whatever their checks say."""

    def vector(self) -> Vector:
        return vector_of(self._result(name) for name in self.order.repos if self._counts(name))

    def unexplained(self) -> list[str]:
        """The red consumers that may only be waiting on an upstream, and have yet to be tried with its release."""
        return [result.repo for result in self.vector().repos if result.next_step == _UNTRIED.next_step]

    def waits(self, name: str, check: str) -> bool:
        """Whether that failed check only waits on an upstream."""
        evidence = self.evidence.get(name)
        return bool(evidence and evidence.verdict == "pass" and evidence.trial and evidence.trial.waits.get(check))

    def _counts(self, name: str) -> bool:
        return self.readings[name].has_change or bool(self._unlanded_upstreams(name))

    def _changed_upstreams(self, name: str) -> list[str]:
        return [upstream for upstream in self.order.above(name) if self.readings[upstream].has_change]

    def _unlanded_upstreams(self, name: str) -> list[str]:
        return [upstream for upstream in self._changed_upstreams(name) if not self.readings[upstream].is_merged]

    def _result(self, name: str) -> RepoResult:
        reading, finding = self.readings[name], self._finding(name)
        pull = reading.pull
        return RepoResult(
            repo=name,
            state=finding.state,
            reason=finding.reason,
            next_step=finding.next_step,
            head_sha=(pull.head_sha or None) if pull else None,
            pr=PullView.of(pull) if pull else None,
            checks=[CheckView(check.name, check.state, check.url, check.summary) for check in reading.checks],
            verdict=self.evidence[name].verdict if name in self.evidence else None,
            gate=self._gate(name, finding) if pull and pull.state == "open" and not reading.is_plain else None,
            error=reading.error,
            rules=rules_view(reading),
        )

    def _finding(self, name: str) -> _Finding:
        reading = self.readings[name]
        if reading.error:
            return _of_error(reading.error)
        if not reading.has_change:
            return self._verified(name, otherwise="pending")
        if reading.pull is None and reading.was_pushed:
            return _Finding("failed", "its branch was deleted", "Push it again with `poly pr`.")
        if reading.pull is None:
            return _Finding("pending", "no pull request yet", "Run `poly pr`.")
        if obstacle := _obstacle(reading, reading.pull):
            return obstacle
        if reading.is_merged:
            return _Finding("passed", "merged")
        if not reading.goes_by_verdict:
            return self._checked(name)
        verified = self._verified(name, otherwise="no_checks")
        if verified.state != "passed":
            return verified
        return _out_of_sight(reading) or _Finding("passed", "no CI ran; `poly verify` passes")

    def _checked(self, name: str) -> _Finding:
        reading = self.readings[name]
        checks = reading.checks
        failed = [check.name for check in checks if check.state == "failed"]
        running = [check.name for check in checks if check.state == "pending" and not check.needs_person]
        if failed and ((red := self._explained(name, failed)).state == "failed" or not running):
            return red
        needs_verdict = name in self.at_stake or self._unlanded_upstreams(name)
        verified = self._verified(name, otherwise="pending") if needs_verdict else _Finding("passed")
        if verified.state == "failed":
            return verified
        if running:
            return _Finding("pending", f"{_listed(running)} running")
        if held := next((check for check in checks if check.needs_person), None):
            return _for_a_person(held)
        if not any(check.state == "passed" for check in checks):
            return _unchecked(reading)
        return _out_of_sight(reading) or verified

    def _explained(self, name: str, failed: list[str]) -> _Finding:
        upstreams, evidence = ", ".join(self._changed_upstreams(name)), self.evidence.get(name)
        failure = f"{_listed(failed)} failed"
        if upstreams and not evidence:
            return _Finding("failed", failure, "Run `poly verify` to see whether it is only waiting for an upstream.")
        if not (upstreams and evidence and evidence.verdict == "pass"):
            return _Finding("failed", failure, FIX_IT)
        if evidence.trial is None or not evidence.trial.waits.keys() >= set(failed):
            return replace(_UNTRIED, reason=failure)
        if evidence.trial.with_releases == "passes":
            return _Finding("failed", f"{failure}, though its tests pass here with the released {upstreams}", FIX_IT)
        if own := [check for check in failed if not self.waits(name, check)]:
            return _Finding(
                "failed", f"{_listed(own)} failed, but not because the change in {upstreams} is missing", FIX_IT
            )
        lack = "cannot be installed" if evidence.trial.with_releases == "cannot_install" else "fails"
        verb = "Land and release" if self._unlanded_upstreams(name) else "Release"
        return _Finding(
            "waiting_on_upstream",
            f"{failure}: it {lack} with the released {upstreams}, and passes with the change",
            f"{verb} {upstreams}, and then run its checks again.",
        )

    def _verified(self, name: str, *, otherwise: State) -> _Finding:
        """`otherwise` is the state while there is no evidence either way."""
        evidence = self.evidence.get(name)
        if evidence is None:
            upstreams = self._unlanded_upstreams(name)
            is_local = any(self.readings[one].pull is None or self.readings[one].unpushed for one in upstreams)
            reason = f"not verified with {', '.join(upstreams)}" if upstreams else "not verified"
            return _Finding(otherwise, reason, _UNPUSHED if is_local else _UNVERIFIED)
        if evidence.verdict == "pass":
            return _Finding("passed")
        state: State = otherwise if evidence.verdict == "untested" else "failed"
        return _Finding(state, f"its verdict is {evidence.verdict}", "`poly verify` shows why.")

    def _gate(self, name: str, own: _Finding) -> CheckView:
        """It names no repo, since it may be posted in public."""
        among = [other for other, reading in self.readings.items() if reading.has_change]
        unlanded = [up for up in self.order.lands_before(name, among) if not self.readings[up].is_merged]
        consumers = [
            self.evidence.get(other)
            for other in self.order.repos
            if name in self.order.above(other) and not self.readings[other].is_merged
        ]
        if own.state == "failed":
            return CheckView(GATE, "failed", summary="Its own checks do not pass")
        if (rules := self.readings[name].rules) and rules.reviews.changes_requested_by:
            return CheckView(GATE, "pending", summary="Waiting for the changes that a reviewer asked for")
        if any(evidence and name in evidence.owners for evidence in consumers):
            return CheckView(GATE, "failed", summary="It breaks a consumer: fix it, or mark the change as breaking")
        if unlanded:
            return CheckView(GATE, "pending", summary=f"Waiting for {plural(len(unlanded), 'repo')} to land first")
        if own.state != "passed":
            return CheckView(GATE, "pending", summary="Waiting for its own checks")
        if unverified := sum(evidence is None or evidence.verdict != "pass" for evidence in consumers):
            return CheckView(GATE, "pending", summary=f"Waiting for {plural(unverified, 'consumer')} to be verified")
        return CheckView(GATE, "passed", summary="It is ready, its upstreams have landed and its consumers' tests pass")


def _listed(checks: list[str]) -> str:
    return shorten(", ".join(checks), 60)


def _for_a_person(check: Check) -> _Finding:
    reason = f"{_listed([check.name])} {check.summary or 'waits for a person'}"
    return _Finding("pending", reason, f"Handle that at {check.url or 'its forge'}.")


def _unchecked(reading: PullFacts) -> _Finding:
    if reading.hidden_checks:
        return _Finding("no_checks", "no check that the token can read has passed", _BETTER_TOKEN)
    if not reading.checks:
        return _Finding("no_checks", "no check has reported", _IF_NO_CI)
    is_draft = reading.pull and reading.pull.draft
    return _Finding("no_checks", "every check was skipped", "Run `poly pr --ready`." if is_draft else None)


def _out_of_sight(reading: PullFacts) -> _Finding | None:
    """What keeps it from green though every check that is seen has passed."""
    rules = RuleCheck(reading, reading.rules) if reading.rules else None
    if reading.hidden_checks and (rules is None or rules.may_hide_a_failure):
        reason = f"the token cannot read the {reading.hidden_checks}, and the forge does not report that they pass"
        return _Finding("pending", reason, _BETTER_TOKEN)
    # A draft's may start only once it is ready, and a landing waits for them then.
    if rules and reading.pull and not reading.pull.draft and (missing := rules.unreported()):
        return _Finding("pending", *unreported(missing))
    return None


def unreported(required: list[str]) -> tuple[str, str]:
    """The reason, and the next step."""
    step = "Make its CI run those checks on this commit, or fix the branch's rule."
    return f"{_listed(required)} {'is' if len(required) == 1 else 'are'} required, but not reported", step


def _of_error(error: PolyError) -> _Finding:
    is_passing = isinstance(error, ForgeError) and error.passing
    return _Finding("pending" if is_passing else "failed", error.message, error.hint)


def _obstacle(reading: PullFacts, pull: PullRequest) -> _Finding | None:
    """What makes the checks beside the point."""
    if pull.state == "closed":
        return _Finding("failed", "closed, or its branch was deleted", "Reopen it, or run `poly pr --new`.")
    if reading.forge_lags:
        return _Finding("pending", "the forge does not show the latest push", "If this persists, run `poly pr`.")
    if reading.unpushed:
        return _Finding("pending", "there is work that is not pushed", "Run `poly pr`.")
    if reading.conflicts:
        step = "Merge that branch and run `poly pr`, or have its agent resolve the conflict with `poly land --resolve`."
        return _Finding("failed", f"conflicts with {pull.branches.base}", step)
    return None
