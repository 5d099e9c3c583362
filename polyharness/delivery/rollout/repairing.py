"""Bringing an open pull request up to date, or giving its troubles to its agent.

What comes of that is a change like any other: it is tested, may be held, and is pushed by the run's usual stages.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from pathlib import PurePosixPath

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.parallel import for_each
from polyharness.delivery.landing.branch import Branch
from polyharness.delivery.landing.commits import authored_head
from polyharness.delivery.landing.conflict import Conflict
from polyharness.delivery.rollout.context import RolloutRun
from polyharness.delivery.rollout.mending import Mender
from polyharness.delivery.rollout.triage import Need
from polyharness.delivery.work import work_of
from polyharness.ecosystems.registry import ECOSYSTEMS
from polyharness.forges import Forges, PullRequest
from polyharness.forges.model import Branches
from polyharness.session.events import Event
from polyharness.session.events.rollout import RepairStarted
from polyharness.session.events.verification import CommentsSent
from polyharness.session.rollout import Rollout, Target, step
from polyharness.verify.tasks import prompt_for
from polyharness.workspace.changes import working_tree

_RULES = (
    "Keep the rollout's own change. Do not push: poly does. A fix that removes or skips a test, or that edits CI, is "
    "held for a person to review."
)
_LOCKFILES = "Do not merge a lockfile by hand. Take the base branch's version, and have the package manager update it."


@dataclass(frozen=True)
class Order:
    pull: PullRequest
    """As it was seen."""
    need: Need


@dataclass
class Repairer:
    context: RolloutRun
    forges: Forges
    mender: Mender
    errors: dict[str, PolyError] = field(default_factory=dict)
    """Why a pull request was left as it was."""

    def carry_out(self, orders: Mapping[str, Order]) -> None:
        targets = self.context.read().targets
        # Another command may have got there first.
        orders = {name: one for name, one in orders.items() if targets[name].state in ("open", "repairing")}
        for name, one in orders.items():
            if targets[name].state == "repairing" and one.need.kind not in ("conflict", "repair"):
                self._end(targets[name])  # It was interrupted, and there is no call for it any longer.
        updates = [name for name, one in orders.items() if one.need.kind == "update" and targets[name].state == "open"]
        for name, error in for_each(updates, lambda name: self._update(name, orders[name])).items():
            if error:
                self.errors[name] = error
        waiting = [name for name, one in orders.items() if one.need.kind in ("conflict", "repair")]
        at_once = self.context.settings.max_agents
        for start in range(0, len(waiting), at_once):
            prompts = {}
            for name in waiting[start : start + at_once]:
                try:
                    if prompt := self._begin(name, orders[name]):
                        prompts[name] = prompt
                except PolyError as error:
                    self.errors[name] = error
            self.mender.ask(prompts, bare=[name for name in prompts if orders[name].need.kind == "conflict"])
            self.collect()

    def collect(self) -> None:
        """Take in the work of the agents that have had their turn, in this run or after one that was killed."""
        for target in self.context.read().having("repairing"):
            if target.turns or self._is_merged_in(target):
                self._end(target)

    def _end(self, target: Target) -> None:
        assert target.repair is not None
        repair, name = target.repair, target.name
        is_answered = any(turn.status == "done" for turn in target.turns)
        sent = [CommentsSent(repo=name, digests=repair.comments)] if repair.comments and is_answered else []
        try:
            outcome: Event = self._outcome(target, repair)
        except PolyError as error:
            hint = f"Fix that in its checkout, and run `poly rollout --retry {name}`."
            outcome = step(name, "failed", f"{repair.about[:1].upper()}{repair.about[1:]}: {error.message}.", hint=hint)
        self.context.local.record(*sent, outcome)

    def _update(self, name: str, order: Order) -> None:
        branch, pull = self._branch(name, order.pull), order.pull
        head = branch.with_base(pull.head_sha) if order.need.reason else pull.head_sha
        if head != pull.head_sha:
            if not branch.push(head):
                return
            progress.notice(f"Merged {pull.branches.base} into the branch of {name}: {order.need.reason}.")
        branch.catch_up(replace(pull, head_sha=head))

    def _begin(self, name: str, order: Order) -> str | None:
        """The prompt, if an agent is needed and can be asked. The log is told before the checkout is touched."""
        rollout, branch, need = self.context.read(), self._branch(name, order.pull), order.need
        head, work = order.pull.head_sha, branch.work
        is_resumed = rollout.targets[name].state == "repairing"
        if not is_resumed and (work.status.uncommitted or work.status.head_sha != head):
            return None
        started = RepairStarted(
            repo=name,
            about=need.reason or "",
            digests=need.digests,
            comments=[task.digest for task in need.tasks if task.digest],
            head_sha=head,
            tree=work.git.tree_of(head),
        )
        if need.kind == "repair":
            if not self.mender.may_ask([name]):
                return None
            self.context.local.record(started)
            return f"{prompt_for(rollout.session, need.tasks)}\n\n{_RULES}"
        conflict = Conflict.between(branch, head, work.git.commit_of("MERGE_HEAD") or branch.base)
        is_routine = self._is_only_the_bump(rollout, conflict)
        if not (is_routine or self.mender.may_ask([name])):
            return None
        self.context.local.record(started.model_copy(update={"tree": conflict.untouched, "merging": conflict.base}))
        conflict = Conflict.begin(branch)
        if is_routine and self._bump_again(rollout, conflict):
            return None
        prompt = "\n\n".join([conflict.prompt(rollout.session.intent), _LOCKFILES, _RULES])
        return prompt if self.mender.may_ask([name]) else None

    def _is_only_the_bump(self, rollout: Rollout, conflict: Conflict) -> bool:
        """Whether its side of every file in conflict is what the bump wrote there, which can be written again."""
        work, recipe = conflict.branch.work, rollout.recipe
        target = rollout.targets[work.name]
        if not (recipe.bump and target.tree) or recipe.script:
            return False
        ecosystem = ECOSYSTEMS[recipe.bump.ecosystem]
        patterns = (*ecosystem.manifests, *ecosystem.lockfiles, *ecosystem.inputs)
        if not all(any(fnmatch(PurePosixPath(path).name, one) for one in patterns) for path in conflict.paths):
            return False
        authored = authored_head(work, self.context.local.id, conflict.head)
        edited = work.git.attempt("diff-tree", "-r", "--name-only", target.tree, authored, "--", *conflict.paths)
        return edited == "" and not (target.repairs and target.repair and target.repair.merging)

    def _bump_again(self, rollout: Rollout, conflict: Conflict) -> bool:
        work = conflict.branch.work
        assert work.checkout is not None
        try:
            work.git.run("--literal-pathspecs", "checkout", conflict.base, "--", *conflict.paths)
            self.context.change_in(rollout, work.name, work.checkout).make()
        except PolyError:
            work.git.run("merge", "--abort")
            Conflict.begin(self._branch(work.name, conflict.branch.pull))
            return False
        conflict.commit(by="making the change again")
        return True

    def _is_merged_in(self, target: Target) -> bool:
        if not (target.repair and target.repair.merging):
            return False
        return self._branch(target.name).work.git.is_ancestor(target.repair.merging, "HEAD")

    def _outcome(self, target: Target, repair: RepairStarted) -> Event:
        branch = self._branch(target.name)
        git, checkout = branch.work.git, self.context.local.checkout(branch.work.repo)
        by = "agent" if target.turns else None
        if repair.merging:
            conflict = Conflict.between(branch, repair.head_sha, repair.merging)
            if not target.turns and not self._is_merged_in(target):
                git.attempt("merge", "--abort")
                return step(target.name, "open")
            if target.turns:
                conflict.commit()
            conflict.move_base()
            if git.tree_of("HEAD") == git.tree_of(repair.merging):
                raise PolyError(f"{branch.branches.base} has the change already, so close its pull request")
            return step(target.name, "changed", fixed_by=by)
        if not git.is_ancestor(repair.head_sha, "HEAD"):  # Its agent has rewritten commits, which may be a person's.
            git.run("reset", "--quiet", "--soft", repair.head_sha, "--")
        if working_tree(checkout) != repair.tree:
            return step(target.name, "changed", fixed_by="agent")
        git.run("reset", "--quiet", repair.head_sha, "--")
        return step(target.name, "open")

    def _branch(self, name: str, pull: PullRequest | None = None) -> Branch:
        """With its checkout as it is now. By default its pull request is as the log has it, so no forge is asked."""
        local = self.context.local
        work = work_of(local, local.state(), self.forges)[name]
        if pull is None and (record := work.record):
            branches = Branches(record.branch, record.base, record.fork)
            pull = PullRequest(record.number, record.url, "open", branches, record.head_sha)
        return Branch(local, work, pull)
