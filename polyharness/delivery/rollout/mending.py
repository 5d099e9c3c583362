"""Mending the repos that a rollout broke: with what fixed another if that works, and only then with an agent."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from math import inf

from polyharness.agents.cost import budget_reached, session_cost
from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.text import plural, shorten
from polyharness.delivery.holds.gate import hold_for
from polyharness.delivery.holds.trial import Trial
from polyharness.delivery.lessons import asking_for_a_lesson
from polyharness.delivery.rollout.context import AN_HOUR, RolloutRun
from polyharness.delivery.rollout.diffs import diff_between
from polyharness.delivery.rollout.disk import uninstall
from polyharness.delivery.rollout.fixes import credit, distinct_fixes, learn_fix, may_run, precedents, symptom
from polyharness.delivery.rollout.testing import Tester
from polyharness.linking.api import set_up
from polyharness.session.events.turns import BudgetSet
from polyharness.session.rollout import Rollout, State, Target, step
from polyharness.supervisor.following import PromptResult
from polyharness.supervisor.prompting import run_prompts, stop_agents
from polyharness.supervisor.steering import agent_in
from polyharness.verify.report import RepoVerdict, Verification
from polyharness.verify.tasks import prompt_for, tasks_from
from polyharness.workspace.changes import working_tree

_ATTEMPTS = 2
_WITH_AGENTS: dict[str, State] = {"broken": "changed", "assigned": "assigned", "repairing": "repairing"}
"""Each with the state in which its agent has yet to have a turn."""
_KEEP_THE_CHANGE = (
    "Keep the rollout's own change, and adapt to it. If your fix does not work with an older version that a manifest "
    "still allows, raise that range. End by saying what fixed it, for the other repos."
)
_ONE_OF_MANY = (
    "This change is being made in many repos. Make it in yours alone, and change nothing if yours does not need it. "
    "End by saying what you did, for the other repos."
)


@dataclass
class Mender:
    context: RolloutRun
    tester: Tester
    _tried: set[tuple[str, str]] = field(default_factory=set)
    """Each repo, and the repo whose patch it was given."""
    _seen: set[frozenset[str]] = field(default_factory=set)
    """The symptoms that an agent has been shown."""

    def assign(self) -> bool:
        """Give the rollout's prompt to the next agents. False when there is nobody left to ask."""
        rollout = self.context.read()
        if answered := [target for target in rollout.having("assigned") if target.turns]:
            for target in answered:
                self._take_work(rollout, target)
            return True
        names, examples = [target.name for target in rollout.having("assigned")], distinct_fixes(rollout)
        return self.ask(
            {
                name: "\n\n".join([rollout.recipe.prompt or "", _ONE_OF_MANY, *precedents(examples, besides=name)])
                for name in names[: self.context.settings.max_agents]
            }
        )

    def mend(self) -> None:
        while self.tester.broken and (self._give_up() or self._try_patches() or self._ask_for_fixes()):
            pass

    def dismiss(self, names: Sequence[str]) -> None:
        """Free the memory and the disk that these repos' agents took."""
        local, session = self.context.local, self.context.local.state()
        if names:
            stop_agents(local, names)
        for name in names:
            uninstall(local.checkout(session.repos[name]))

    def _try_patches(self) -> bool:
        """One untried patch in each broken repo where one applies. False if there is none."""
        local, rollout = self.context.local, self.context.read()
        if rollout.recipe.prompt:  # Its patches are the change itself, and no test says whether one is complete.
            return False
        checkouts, credits = local.checkouts(rollout.session), {}
        for fix in distinct_fixes(rollout):
            for name in self.tester.broken if may_run(fix, local.writer, checkouts.get(fix.repo)) else ():
                if name not in credits and (name, fix.repo) not in self._tried and not rollout.targets[name].turns:
                    self._tried.add((name, fix.repo))
                    if Trial(checkouts[name]).begin(fix.patch):
                        credits[name] = credit(fix)
        passed = {name: one for name, one in self.tester.verdicts(credits).items() if one and one.verdict == "pass"}
        self.tester.conclude({**passed}, credits)  # First, or after a kill the patch would pass for a person's edit.
        # One that passes may still be refused, as when it undoes the bump. Left there, it would never be looked at.
        kept = [one.name for one in self.context.read().having("ready", "held") if one.name in passed]
        for name in credits:
            Trial(checkouts[name]).end(keep=name in kept)
        self._retest_consumers(kept)
        return bool(credits)

    def _ask_for_fixes(self) -> bool:
        rollout = self.context.read()
        chosen, fixes = self._next_patients(), distinct_fixes(rollout)
        prompts = {}
        for verdict in chosen:
            tasks = tasks_from(self.context.local, rollout.session, Verification("failed", [verdict]))
            parts = [prompt_for(rollout.session, tasks), _KEEP_THE_CHANGE, *precedents(fixes, besides=verdict.repo)]
            prompts[verdict.repo] = "\n\n".join(parts)
        if not self.ask(prompts, then_test=True):
            return False
        self._retest_consumers(prompts)
        return True

    def _next_patients(self) -> list[RepoVerdict]:
        """One repo for each new symptom goes first, since its fix may be all that the others need."""
        broken = self.tester.broken
        due = [one for one in broken.values() if one.owners == [one.repo] and broken.keys().isdisjoint(one.upstreams)]
        due = due or [one for one in broken.values() if one.owners == [one.repo]]
        everyone = self.context.read().targets
        symptoms = {one.repo: symptom(one, everyone) for one in due}
        novel = {symptoms[one.repo]: one for one in reversed(due) if symptoms[one.repo] not in self._seen}
        chosen = (list(reversed(novel.values())) or due)[: self.context.settings.max_agents]
        self._seen.update(symptoms[one.repo] for one in chosen)
        return chosen

    def _retest_consumers(self, changed: Iterable[str]) -> None:
        """A repo is tested with the rollout's other repos linked in, so their fixes may be all that it needed."""
        mended = set(changed) - set(self.tester.broken)
        self.tester.test([name for name, one in self.tester.broken.items() if mended.intersection(one.upstreams)])

    def _give_up(self) -> bool:
        """On the repos that no agent can fix. False if there is none."""
        targets, broken = self.context.read().targets, self.tester.broken
        reasons = {name: why for name, verdict in broken.items() if (why := self._hopeless(targets[name], verdict))}
        for name, reason in reasons.items():
            del broken[name]
            hint = f"Fix it by hand or with `poly run --repo {name}`; `poly verify --repo {name}` shows what fails."
            self.context.local.record(step(name, "failed", reason, hint=hint))
        return bool(reasons)

    def _hopeless(self, target: Target, verdict: RepoVerdict) -> str | None:
        if len(target.turns) >= _ATTEMPTS:
            cause = target.turns[-1].cause or target.reason
            return f"It still fails after {plural(len(target.turns), 'turn')} of its agent. {cause}"
        if self.tester.broken.keys().isdisjoint(verdict.owners):
            return f"It is broken by the rollout's change in {', '.join(verdict.owners)}."
        return None

    def ask(self, prompts: dict[str, str], *, then_test: bool = False, bare: Collection[str] = ()) -> bool:
        """False if there is nothing to ask, or if agents cannot work just now. Nothing is installed in `bare`."""
        context, local, names = self.context, self.context.local, list(prompts)
        if not prompts or not self.may_ask(names):
            return False
        if installable := [name for name in names if name not in bare]:
            set_up(local, installable)
        progress.step(f"Asking the agents of {shorten(', '.join(names), 100)}")
        broken = self.tester.broken
        asked: dict[str | None, str] = {
            name: asking_for_a_lesson(local, name, prompt, [broken[name]] if name in broken else [])
            for name, prompt in prompts.items()
        }
        run = run_prompts(local, asked, approve=context.approve, audience=context.audience)
        if run.is_pending:
            context.await_answer()
            return False
        self.dismiss(names)
        if then_test:
            self.tester.test(names)
        self._heed(run)
        return True

    def may_ask(self, names: Iterable[str]) -> bool:
        context, session = self.context, self.context.local.state()
        if reached := budget_reached(session.latest(BudgetSet), session_cost(session).total):
            context.pause("budget", reached, "Continue with a higher --budget.")
        try:
            for name in names:
                agent_in(context.local, name)
        except PolyError as error:
            context.pause("agent", error.message, error.hint)
        return context.pauses.keys().isdisjoint({"budget", "agent"})

    def _heed(self, run: PromptResult) -> None:
        """What stopped one agent, such as a lost login, would stop each of the others in turn."""
        context, rollout = self.context, self.context.read()
        for turn in run.turns:
            if (target := rollout.targets.get(turn.repo or "")) is None or target.state not in _WITH_AGENTS:
                continue
            if turn.refused and not (context.audience.attended or context.approve == "all") and self._is_idle(target):
                hint = "Run this again with --approve edits or --approve all."
                context.pause(
                    "agent", f"The agent in {turn.repo} was refused permission: {turn.refused[0]}.", hint, rest=inf
                )
                context.local.record(step(target.name, _WITH_AGENTS[target.state]))
            elif turn.status != "paused" and turn.turn not in [ended.turn for ended in target.turns]:
                context.pause(
                    "agent",
                    f"The agent in {turn.repo} stopped. {turn.cause}",
                    "Run the command again to continue.",
                    rest=AN_HOUR,
                )

    def _is_idle(self, target: Target) -> bool:
        """Whether its agent has changed nothing."""
        repo = self.context.local.state().repos[target.name]
        checkout = self.context.local.checkout(repo)
        given = target.repair.tree if target.state == "repairing" and target.repair else target.tree
        return diff_between(checkout, given or repo.base_sha, working_tree(checkout)) is None

    def _take_work(self, rollout: Rollout, target: Target) -> None:
        local, repo, turn = self.context.local, rollout.session.repos[target.name], target.turns[-1]
        checkout = local.checkout(repo)
        tree = working_tree(checkout)
        if turn.status != "done":
            local.record(step(repo.name, "failed", turn.cause))
        elif diff := diff_between(checkout, repo.base_sha, tree):
            is_held = hold_for(rollout, self.context.config, repo.name, checkout, tree)
            example = None if is_held else learn_fix(rollout, repo.name, checkout, repo.base_sha, tree)
            local.record(*filter(None, [example]), step(repo.name, "changed", diff=diff, tree=tree))
        else:
            self.context.release_checkout(repo, step(repo.name, "unchanged", shorten(turn.answer, 200) or None))
