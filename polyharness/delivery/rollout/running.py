"""Taking a rollout as far as it can go. Every stage reads the log first, so any run carries on from any other."""

import re
from collections.abc import Mapping
from contextlib import suppress

from pydantic import ByteSize

from polyharness.agents.permissions import Approve
from polyharness.agents.processes import runs_under_agent
from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.files import locked
from polyharness.base.text import listed, plural
from polyharness.delivery.ci.status import PullStatus
from polyharness.delivery.holds.trial import Trial
from polyharness.delivery.pulls.api import send_pull_requests
from polyharness.delivery.pulls.options import PullOptions
from polyharness.delivery.rollout.context import AN_HOUR, RolloutRun
from polyharness.delivery.rollout.intake import Intake
from polyharness.delivery.rollout.mending import Mender
from polyharness.delivery.rollout.repairing import Order, Repairer
from polyharness.delivery.rollout.table import RolloutTable, table_of
from polyharness.delivery.rollout.testing import Tester
from polyharness.forges import ForgeError, Forges
from polyharness.forges.pacing import Clock
from polyharness.handoff.publish import publish_if_due
from polyharness.handoff.trust import require_trust
from polyharness.session.events.rollout import RolloutPaused, RolloutStep
from polyharness.session.footprint import record_footprints
from polyharness.session.local import LocalSession
from polyharness.session.occupancy import needs_still_checkouts
from polyharness.session.rollout import IN_HAND, Rollout, Target, failure, step
from polyharness.supervisor.following import NOBODY, Audience, attach
from polyharness.workspace.changes import working_tree
from polyharness.workspace.keeping.inventory import unsaved_work


def advance(
    local: LocalSession,
    *,
    approve: Approve | None = None,
    audience: Audience = NOBODY,
    clock: Clock | None = None,
    on: str | None = None,
) -> RolloutTable:
    """Change, test and fix repos, and once the canaries are approved open pull requests, until a limit is met."""
    context = RolloutRun(local, approve, audience, on)
    run_once(local, context, Forges(context.config, clock))
    return table_of(context.read(), context.config)


def check_may_run(local: LocalSession) -> None:
    if runs_under_agent(local):
        raise PolyError("An agent cannot run a rollout: it could wait for itself.", hint="Ask the person to run it.")
    Rollout.required(local.state())
    local.require_workspace()
    require_trust(local)


@needs_still_checkouts
def run_once(
    local: LocalSession,
    context: RolloutRun,
    forges: Forges,
    seen: PullStatus | None = None,
    orders: Mapping[str, Order] | None = None,
) -> dict[str, PolyError]:
    """A watch gives what it has `seen`, and `orders` for the open pull requests. Returns why any of those failed."""
    check_may_run(local)
    with locked(local.folder / "rollout.lock"):
        errors = _Run(context, forges).run(seen, orders or {})
        if isinstance(error := publish_if_due(local, final=True, tell=progress.notice), PolyError):
            progress.notice(f"The session was not shared. {error.message}")
        return errors


def closings(rollout: Rollout, seen: PullStatus) -> list[RolloutStep]:
    """For the pull requests that someone has closed, or opened again."""
    steps = []
    for target in rollout.having("open", "closed", "held", "repairing"):
        reading, work = seen.readings.get(target.name), seen.work.get(target.name)
        if not (reading and work and target.pull and work.record == target.pull) or reading.error or reading.is_merged:
            continue
        if (is_closed := reading.pull is None or reading.pull.state == "closed") != (target.state == "closed"):
            hint = f"Reopen it, or remove the repo with `poly remove {target.name}`."
            closed = step(target.name, "closed", "Someone closed its pull request, or deleted its branch.", hint=hint)
            steps.append(closed if is_closed else step(target.name, "open"))
    return steps


class _Run:
    def __init__(self, context: RolloutRun, forges: Forges) -> None:
        self._context, self._local, self._forges = context, context.local, forges
        self._tester = Tester(context)
        self._mender = Mender(context, self._tester)
        self._repairer = Repairer(context, forges, self._mender)
        self._unreached: set[str] = set()
        self._has_pushed = False

    def run(self, seen: PullStatus | None, orders: Mapping[str, Order]) -> dict[str, PolyError]:
        self._notice_pull_requests(seen)
        if self._rejoin():
            self._repairer.collect()
            self._repairer.carry_out(orders)
            # A person may have edited a canary that they were shown, or fixed a broken repo.
            rollout = self._context.read()
            edited = [target for target in rollout.having("held") if self._is_edited(rollout, target)]
            self._tester.test([target.name for target in (*rollout.having("broken", "ready"), *edited)])
            while True:
                self._settle()
                self._propose()
                if not self._admit():
                    break
        if pause := self._why_paused():
            before = self._context.read().pause
            if not before or (before.waiting_for, before.reason) != (pause.waiting_for, pause.reason):
                self._local.record(pause)
        return self._repairer.errors

    def _notice_pull_requests(self, seen: PullStatus | None) -> None:
        """One that was merged or closed makes room for another."""
        if not any(one.pull for one in self._context.read().having("open", "closed", "held", "repairing")):
            return
        if seen is None:
            progress.step("Reading the pull requests")
            seen = PullStatus.take(self._local, self._forges)
            seen.remember()
            if unread := [one.error for one in seen.readings.values() if one.error]:
                progress.notice(f"{plural(len(unread), 'pull request')} cannot be read. {unread[0].message}")
        if steps := closings(self._context.read(), seen):
            self._local.record(*steps)

    def _is_edited(self, rollout: Rollout, held: Target) -> bool:
        checkout = self._local.checkout(rollout.session.repo(held.name))
        return held.hold is None or working_tree(checkout) != held.hold.tree

    def _rejoin(self) -> bool:
        """Pick up after a run that was killed. Its agents have worked on. False if they need an answer."""
        rollout = self._context.read()
        for target in rollout.having(*IN_HAND):
            Trial(self._local.checkout(rollout.session.repo(target.name))).end(keep=False)
        is_busy = not all(turn.ended for turn in rollout.session.turns.values())
        if is_busy and attach(self._local, self._context.audience, approve=self._context.approve).is_pending:
            self._context.await_answer()
            return False
        self._mender.dismiss(
            [one.name for one in self._context.read().having("assigned", "broken", "repairing") if one.turns]
        )
        return True

    def _admit(self) -> bool:
        """Whether any repo has left the queue."""
        context, rollout = self._context, self._context.read()
        queued, room = rollout.having("queued"), rollout.room(context.settings)
        if not queued[:room] or not context.pauses.keys().isdisjoint({"disk", "release", "push"}):
            return False
        intake = Intake(context, rollout)
        if not (startable := list(filter(intake.can_start, queued))):
            context.await_index(queued)
            return False
        has_moved = intake.admit(startable[:room])
        if not (needed := intake.allowance.refused):
            return has_moved
        if self._free_merged():
            return True
        used, limit, more = (_size(one) for one in (intake.allowance.used, intake.allowance.limit, needed))
        reason = f"The checkouts use {used} of {limit}, and the next needs {more}."
        context.pause("disk", reason, "Free up space with `poly land`, or raise --max-disk, and run this again.")
        return has_moved

    def _free_merged(self) -> bool:
        rollout, freed = self._context.read(), False
        if rollout.having("merged"):
            record_footprints(self._local)  # `poly blame` must still find them.
        for target in rollout.having("merged"):
            with suppress(PolyError):
                repo = rollout.session.repos.get(target.name)
                merged = target.pull.head_sha if target.pull else None
                if repo and merged and not unsaved_work(self._local.checkout(repo), merged, shared=False):
                    self._context.release_checkout(repo, step(repo.name, "merged"), merged=[merged])
                    freed = True
        return freed

    def _settle(self) -> None:
        """Until every repo in hand is ready or has failed, or nothing more can be done for it."""
        while self._mender.assign():
            pass
        if "release" not in self._context.pauses:
            changed = self._context.read().having("changed")
            self._tester.test([target.name for target in changed if target.name not in self._tester.broken])
        self._mender.mend()
        if self._context.settings.test:
            self._tester.renew()
            self._mender.mend()

    def _propose(self) -> None:
        context, rollout = self._context, self._context.read()
        ready = [target for target in rollout.having("ready") if target.name not in self._unreached]
        ready.sort(key=lambda target: not target.has_open_pull)
        others = sum(target.has_open_pull for target in rollout.targets.values() if target.state != "ready")
        names = [target.name for target in ready[: max(context.settings.max_open - others, 0)]]
        if not (rollout.approved and names):
            return
        options = PullOptions(repos=names, ready=not context.settings.draft)
        errors = send_pull_requests(self._local, self._forges, options)
        targets = context.read().targets
        if not (names := [name for name in names if targets[name].state != "held"]):
            return
        steps = self._refusals({name: errors[name] for name in names if name in errors}, len(names))
        unmoved = [targets[name] for name in names if name not in errors and targets[name].state == "ready"]
        if steps := steps + [step(target.name, "open" if target.pull else "unchanged") for target in unmoved]:
            self._local.record(*steps)

    def _refusals(self, errors: dict[str, PolyError], tried: int) -> list[RolloutStep]:
        """A forge that is down is no repo's failure. If nothing can be pushed, no more tests and agents are spent."""
        self._has_pushed |= len(errors) < tried
        outages = {name: error for name, error in errors.items() if isinstance(error, ForgeError) and error.passing}
        self._unreached.update(outages)
        for error in outages.values():
            self._context.pause("forge", error.message, "Run `poly rollout` again when the remote is reachable.")
        if not self._has_pushed:
            hint = (
                "Fix the cause, and run `poly rollout --retry-failed`. Without that flag the rollout continues with "
                "the other repos."
            )
            rest = AN_HOUR if errors.keys() - outages.keys() else 0
            self._context.pause("push", "Every push has failed, so no more repos are started.", hint, rest=rest)
        return [failure(name, _for_one_repo(name, error)) for name, error in errors.items() if name not in outages]

    def _why_paused(self) -> RolloutPaused | None:
        context, rollout = self._context, self._context.read()
        if not rollout.having("queued", *IN_HAND):
            return None
        if held := [target.name for target in rollout.having("held")]:
            reason = f"{plural(len(held), 'fix is', 'fixes are')} held for your review, in {listed(held, 3)}."
            context.pause(
                "fix", reason, "Read each with `poly diff`, and accept it with `poly rollout --accept-fix REPO`."
            )
        if not rollout.approved:
            count = sum(target.state in IN_HAND for target in rollout.canaries)
            none = "Every canary has failed." if rollout.canaries else "The rollout has not started yet."
            reason = f"{plural(count, 'canary is', 'canaries are')} waiting for approval." if count else none
            hint = (
                "Nothing is pushed yet. Review the changes with `poly diff`, and continue with `poly rollout "
                "--approve-canaries`."
            )
            if rollout.canaries and not count:
                hint = "Fix the cause and retry them, or try the other repos with `poly rollout --approve-canaries`."
            context.pause("approval", reason, hint)
        if not rollout.having("queued", "ready"):
            context.pause(
                "run", "The repair of a pull request was interrupted.", "Continue with `poly rollout --watch`."
            )
        reason = f"It has reached its limit of {plural(context.settings.max_open, 'open pull request')}."
        context.pause("pull_requests", reason, "Merge some with `poly land`, or raise --max-open, and run this again.")
        return next(iter(context.pauses.values()))


def _for_one_repo(name: str, error: PolyError) -> PolyError:
    """The hint was written for someone who has just run `poly pr`."""
    command = f"`poly pr --repo {name}"
    hint = re.sub(r"`poly pr\b(?! --repo)", lambda _: command, error.hint or "")
    is_about_a_flag = " --" in hint and "`" not in hint.partition(" --")[2]
    return PolyError(error.message, hint=f"{hint} Pass that flag to {command}`." if is_about_a_flag else hint or None)


def _size(count: int) -> str:
    return ByteSize(count).human_readable(decimal=True)
