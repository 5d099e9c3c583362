"""What an open pull request of a rollout needs next. Nothing here changes a branch, a checkout or the log."""

import hashlib
import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from polyharness.base.text import listed, plural, shorten
from polyharness.delivery.ci.api import ReviewComment, comments_on, failures_of
from polyharness.delivery.ci.reading import PullFacts
from polyharness.delivery.ci.status import PullStatus
from polyharness.delivery.landing.branch import Branch
from polyharness.delivery.landing.commits import authored_head
from polyharness.delivery.work import Work
from polyharness.forges import ForgeError, PullRequest
from polyharness.session.events.verification import CommentsSent
from polyharness.session.rollout import Target
from polyharness.verify.tasks import Task

_BOT = re.compile(r"(?i)\[bot\]$|(^|[-_.])(ro)?bot([-_.]|$)|^service_account|^(ghost|gitea-actions|copilot)$")
# poly's own comments, commands for a bot, and applause.
_NO_REQUEST = re.compile(r"(?is)[^>]*<!-- ?poly\b.*|/[\w-]+( \S+){0,3}|(lgtm|looks good( to me)?|thanks|\+1|\W)*")
_MOST_COMMENTS = 20
_MOST_UPDATES = 10


@dataclass(frozen=True)
class Need:
    kind: Literal["update", "conflict", "repair", "person", "time", "nothing"]
    """`time` is that it is too early to tell. With `nothing`, it is for a landing to say whether it may merge."""
    reason: str | None = None
    hint: str | None = None
    tasks: list[Task] = field(default_factory=list)
    digests: list[str] = field(default_factory=list)
    """Of the failures among them, or of the conflict."""


@dataclass(frozen=True)
class Triage:
    status: PullStatus
    target: Target
    pull: PullRequest
    max_repairs: int
    waits_for_checks: bool
    """So that one push answers all that is wrong. A check that hangs must not hold up the rest for ever."""

    def need(self) -> Need:
        reading, work = self._reading, self._work
        if reading.forge_lags or (reading.rules and reading.rules.is_queued):
            return Need("time" if reading.forge_lags else "nothing")
        if need := self._taken_over():
            return need
        if self.pull.head_sha not in self.target.pushed:
            self._branch.check_not_held(self.pull.head_sha)
        is_behind = work.status.head_sha != self.pull.head_sha or self._recorded_head != self.pull.head_sha
        if self.target.state == "open" and is_behind and self._branch.is_ours(self.pull.head_sha):
            return Need("update")  # A landing has pushed, and was stopped before the checkout followed.
        if reading.conflicts:
            return self.outrun() or self._conflict()
        if reading.is_running and self.waits_for_checks:
            return Need("time")
        need = self._feedback() or self._staleness() or self._left_to_people()
        return (self.outrun() or need) if need.kind == "update" else need

    def outrun(self) -> Need | None:
        """A base that moves faster than the checks run would be chased for ever, with a run of CI each time."""
        rules, span = self._reading.rules, f"{self._authored}..{self.pull.head_sha}"
        if self._authored == self.pull.head_sha or not self._is_behind:
            return None
        if rules and rules.has_queue and not (self._reading.conflicts or self._failed):
            return None
        if (count := int(self._work.git.run("rev-list", "--count", "--first-parent", span, "--"))) < _MOST_UPDATES:
            return None
        reason = f"{self.pull.branches.base} has moved again after {plural(count, 'update')} in a row."
        return Need("person", reason, "Merge it by hand, or run `poly land`.")

    def may_lack_checks(self) -> bool:
        """A quick one can pass before a slow one has appeared. A landing knows which to expect of its own commits."""
        return not (self._reading.is_plain or self._branch.is_ours(self.pull.head_sha))

    def would_lose_approval(self) -> bool:
        """By the merge of its base with which a landing begins."""
        rules = self._reading.rules
        if not (rules and rules.reviews.approved_by and rules.dismisses_approvals) or rules.has_queue:
            return False
        return self._is_behind and not rules.needs_update

    def _taken_over(self) -> Need | None:
        """Fetching a person's commits would also hide them from the landing, which asks that they be looked at."""
        work = self._work
        if not work.git.is_ancestor(self._authored, "HEAD"):
            who = work.git.run("show", "--no-patch", "--no-show-signature", "--format=%an", self._authored)
            pulling = f"git pull {work.git.remote()} {self.pull.branches.head}"
            reason = f"{shorten(who, 60)} has pushed to it, so it is left alone."
            return Need("person", reason, f"To let the rollout update it again, run `{pulling}` in {work.checkout}.")
        if self._reading.unpushed and self.target.state == "open":
            hint = f"Push that with `poly pr --repo {work.name}`, or undo it."
            return Need("person", "Its checkout has work that is not pushed, so it is left alone.", hint)
        return None

    def _conflict(self) -> Need:
        base = self.pull.branches.base
        if not self._work.conflicts(self.pull.head_sha, self._branch.base):
            return Need("update", f"its forge cannot merge it with {base}") if self._is_behind else Need("time")
        return self._within_limit(Need("conflict", f"it conflicts with {base}"))

    def _feedback(self) -> Need | None:
        name, base = self._work.name, self.pull.branches.base
        new = [check for check in self._failed if self._digest(check) not in self.target.sent]
        new = [check for check in new if check not in self._failing_at_tip]
        if new and self._is_behind and (old := self._failing_at(self._fork).intersection(new)):
            return Need("update", f"{listed(sorted(old), 3)} failed on {base} too, and no longer does")
        failures = [one for one in failures_of(self.status, name) if one.check in new] if new else []
        tasks = [one.task() for one in failures] + [one.task() for one in self._comments()]
        if not tasks:
            return None
        about = listed(list(dict.fromkeys(task.title for task in tasks)), 3)
        return self._within_limit(Need("repair", about, tasks=tasks, digests=list(map(self._digest, new))))

    def _within_limit(self, need: Need) -> Need:
        if self.target.repairs < self.max_repairs:
            return need
        reason = f"Its agent has made {plural(self.target.repairs, 'repair')}. Still unresolved: {need.reason}."
        return Need("person", reason, f"Fix it by hand, or allow more with `poly rollout --retry {self._work.name}`.")

    def _comments(self) -> list[ReviewComment]:
        """Anyone can comment in a public repo, and an agent may do what a comment says."""
        session, work = self.status.session, self._work
        sent = {digest for event in session.every(CommentsSent) if event.repo == work.name for digest in event.digests}
        new = [
            one
            for one in comments_on(self.status.local, work, self.pull)
            if not (one.digest in sent or _BOT.search(one.author) or _NO_REQUEST.fullmatch(one.text.strip()))
        ]
        writers = set(filter(self._may_write, {one.author for one in new}))
        return [one for one in new if one.author in writers][:_MOST_COMMENTS]

    def _may_write(self, login: str) -> bool:
        try:
            return self._work.remote.may_write(login)
        except ForgeError as error:
            if error.passing:
                raise
            self._unknown_authors.add(login)
            return False

    def _staleness(self) -> Need | None:
        """Every update runs CI again and may cost an approval, so being behind is not reason enough."""
        rules, base = self._reading.rules, self.pull.branches.base
        if self._failed or rules is None or rules.has_queue or not self._is_behind:
            return None
        if rules.needs_update:
            # While it waits for a review, the base would only move on again. But an update may undo that review.
            is_last_step = not rules.lacks_approval or not self._branch.is_ours(self.pull.head_sha)
            return Need("update", f"its forge requires it to be up to date with {base}") if is_last_step else None
        if rules.reviews.approved_by and rules.dismisses_approvals is not False:
            return None
        ours, theirs = (self._work.git.changes(self._fork, tip) for tip in (self.pull.head_sha, self._branch.base))
        both = sorted(ours.keys() & theirs.keys())
        return Need("update", f"{base} has changed {listed(both, 3)} too") if both else None

    def _left_to_people(self) -> Need:
        reading, name, url = self._reading, self._work.name, self.pull.url
        if shared := [check for check in self._failed if check in self._failing_at_tip]:
            return Need("person", f"{listed(shared, 3)} fails on {self.pull.branches.base} too.", "Fix it there.")
        if self._failed:
            hint = f"Run it again with `poly ci --rerun`, or send it again with `poly rollout --retry {name}`."
            return Need("person", f"{listed(self._failed, 3)} still fails. {self._answer or ''}".strip(), hint)
        if self._unknown_authors:
            who = listed(sorted(self._unknown_authors), 3)
            hint = f"Read them at {url}. `poly fix` sends every comment."
            return Need(
                "person",
                f"The token cannot check whether {who} has write access, so their comments were not sent to the agent.",
                hint,
            )
        if held := next((check for check in reading.checks if check.needs_person), None):
            return Need(
                "person", f"{shorten(held.name, 60)} needs action from a person.", f"Handle that at {held.url or url}."
            )
        if reading.rules and (who := listed(reading.rules.reviews.changes_requested_by)):
            return Need("person", f"{who} asked for changes. {self._answer or ''}".strip(), f"Follow up at {url}.")
        if reading.rules and reading.rules.lacks_approval:
            first = f"Run `poly pr --repo {name} --ready`, and get" if self.pull.draft else "Get"
            return Need("person", f"It is waiting for {reading.rules.lacks_approval}.", f"{first} that at {url}.")
        is_early = reading.is_running or (self.waits_for_checks and not (reading.checks or reading.goes_by_verdict))
        return Need("time") if is_early else Need("nothing", self._answer)

    @property
    def _answer(self) -> str | None:
        """Of an agent that was asked, and left all as it was."""
        repair, turns = self.target.repair, self.target.turns
        if not (repair and turns and repair.head_sha == self.pull.head_sha):
            return None
        return f"Its agent changed nothing: {shorten(turns[-1].cause or turns[-1].answer, 200)}"

    def _digest(self, check: str) -> str:
        """A merge of the base makes no failure a new one."""
        return hashlib.sha256(f"{self._authored} {check}".encode(errors="replace")).hexdigest()[:16]

    def _failing_at(self, commit: str) -> set[str]:
        checks = self._work.remote.checks(replace(self.pull, head_sha=commit))
        return {check.name for check in checks if check.state == "failed"}

    @cached_property
    def _failing_at_tip(self) -> set[str]:
        return self._failing_at(self._branch.base)

    @cached_property
    def _unknown_authors(self) -> set[str]:
        return set()

    @property
    def _failed(self) -> list[str]:
        return [check.name for check in self.status.failed_checks(self._work.name)]

    @property
    def _is_behind(self) -> bool:
        return self._fork != self._branch.base

    @cached_property
    def _fork(self) -> str:
        return self._work.git.merge_base(self.pull.head_sha, self._branch.base) or self._work.repo.base_sha

    @cached_property
    def _authored(self) -> str:
        return authored_head(self._work, self.status.local.id, self.pull.head_sha)

    @property
    def _recorded_head(self) -> str | None:
        return self._work.record.head_sha if self._work.record else None

    @cached_property
    def _branch(self) -> Branch:
        return Branch(self.status.local, self._work, self.pull)

    @property
    def _work(self) -> Work:
        return self.status.work[self.target.name]

    @property
    def _reading(self) -> PullFacts:
        return self.status.readings[self.target.name]
