"""The one step that cannot be taken back."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from math import inf

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.config import load_config
from polyharness.delivery.ci.reading import GATE
from polyharness.delivery.ci.rules import RuleCheck
from polyharness.delivery.landing.blockers import AGAIN, Blocker
from polyharness.delivery.landing.readiness import Readiness
from polyharness.delivery.landing.releases import Upstream
from polyharness.delivery.work import Work
from polyharness.forges import Check, ForgeError, PullRequest
from polyharness.forges.model import MergeMethod, MergeRules
from polyharness.session.events.landing import MergeStarted

# A forge gives these for a head that has moved and for a rule that is not met, but also while it is still thinking.
_NOT_NOW = (405, 406, 409, 422)
_REFUSAL_SECONDS = 30


@dataclass
class Merger:
    share: Callable[[], object]
    _sent: set[tuple[str, str]] = field(default_factory=set)
    """Each repo and head that a forge has taken, to merge or to queue."""

    def has_sent(self, name: str, pull: PullRequest) -> bool:
        return (name, pull.head_sha) in self._sent

    def merge(self, readiness: Readiness, name: str, pull: PullRequest) -> Blocker | None:
        pull_status = readiness.pull_status
        local, work, reading = pull_status.local, pull_status.work[name], pull_status.readings[name]
        accepted = name in readiness.options.accept
        rules = work.remote.merge_rules(pull)
        if rules.is_queued:
            self._sent.add((name, pull.head_sha))
            if rules.queue_sha and (name, rules.queue_sha) not in self._sent:
                open_gate(work, replace(pull, head_sha=rules.queue_sha), RuleCheck(reading, rules), accepted=accepted)
                self._sent.add((name, rules.queue_sha))
            return Blocker("pending", "still waiting for the merge queue", AGAIN, inf)
        if self.has_sent(name, pull):
            reason = "it left the merge queue without being merged" if rules.has_queue else "it is not marked as merged"
            return Blocker("failed", reason, f"See why at {pull.url or 'its remote'}.", patience=10)
        progress.step(f"Merging {name}")
        upstream = Upstream(local, pull_status.work, name, pull)
        known = {need.key: upstream.known(need) for need in readiness.route.needs_from(name)}
        local.record(MergeStarted(repo=name, head_sha=pull.head_sha, known=known))
        if any(known.values()):  # Whoever carries on tells the new version by it.
            self.share()
        if blocker := readiness.at_the_last_moment(name, pull, rules):
            return blocker
        open_gate(work, pull, RuleCheck(reading, rules), accepted=accepted)
        method = method_for(rules, load_config(local.home).for_repo(work.repo).merge_method)
        blocker = try_merge(work, pull, method, upstream.squash_message() if method == "squash" else None)
        if blocker is None:
            self._sent.add((name, pull.head_sha))
        return blocker


def method_for(rules: MergeRules, configured: MergeMethod | None) -> MergeMethod:
    if not rules.methods:
        raise PolyError("it allows no merge method that poly supports", hint="Merge it by hand, and run this again.")
    if configured and configured not in rules.methods:
        hint = f"Set merge_method in config.toml to {' or '.join(rules.methods)}, or remove that setting."
        raise PolyError(f"it cannot be merged by {configured}", hint=hint)
    return configured or rules.methods[0]


def open_gate(work: Work, pull: PullRequest, check: RuleCheck, *, accepted: bool) -> None:
    """Where no rule can name it, only one that is there already is in the way."""
    if work.is_plain or not (check.rules.names_statuses or check.reading.gate):
        return
    summary = "Accepted by the person who ran `poly land`" if accepted else "It is ready and its consumers' tests pass"
    try:
        work.remote.post_status(pull, Check(GATE, "passed", summary=summary))
    except ForgeError as error:
        # Posting takes a right of its own, which a token that may merge can lack.
        if error.status != 403 or check.requires_gate:
            raise


def try_merge(work: Work, pull: PullRequest, method: MergeMethod, message: str | None) -> Blocker | None:
    """A refusal may only mean that someone else has just merged it. The next survey tells."""
    try:
        work.remote.merge(pull, method, message)
    except ForgeError as error:
        if error.status not in _NOT_NOW:
            raise
        return Blocker("pending", error.message, error.hint, _REFUSAL_SECONDS)
    return None
