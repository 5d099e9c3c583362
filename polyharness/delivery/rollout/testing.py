"""Testing a rollout's repos with `poly verify`, and turning each verdict into the repo's next state."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.parallel import for_each
from polyharness.base.text import listed, plural, shorten
from polyharness.delivery.holds.gate import held_step, hold_for, passes_in
from polyharness.delivery.later_versions import locked_instead
from polyharness.delivery.lessons import learn_from_fixes
from polyharness.delivery.rollout.context import RolloutRun
from polyharness.delivery.rollout.diffs import diff_between
from polyharness.delivery.rollout.fixes import learn_fix
from polyharness.linking.testing import NoTestsError
from polyharness.session.events import Event
from polyharness.session.events.rollout import Bump, RolloutStep
from polyharness.session.rollout import Rollout, failure, step
from polyharness.session.verdicts import holds_for, latest_verdicts
from polyharness.verify.api import VerifyOptions, verify
from polyharness.verify.report import CAUSED_BY_THE_SESSION, RepoVerdict
from polyharness.workspace.changes import working_tree


@dataclass
class Tester:
    context: RolloutRun
    broken: dict[str, RepoVerdict] = field(default_factory=dict)
    """The repos that fail because of the rollout, in the rollout's order."""

    def test(self, names: Collection[str]) -> None:
        failed = self._finish_those_made_by_hand(names)
        names = [name for name in names if name not in failed]
        self.conclude(self.verdicts(names) if self.context.settings.test else dict.fromkeys(names))

    def _finish_those_made_by_hand(self, names: Collection[str]) -> set[str]:
        """Returns those that still lack the release."""
        local, rollout = self.context.local, self.context.read()

        def finish(name: str) -> RolloutStep:
            (change := self.context.change_in(rollout, name, local.checkout(rollout.session.repos[name]))).finish()
            return step(name, "changed", still_locked=change.still_locked())

        targets = (rollout.targets[name] for name in names if rollout.recipe.bump)
        results = for_each([one.name for one in targets if one.tree is None and one.still_locked is None], finish)
        if results:
            local.record(*(failure(name, one) if isinstance(one, PolyError) else one for name, one in results.items()))
        return {name for name, one in results.items() if isinstance(one, PolyError)}

    def verdicts(self, names: Collection[str]) -> dict[str, RepoVerdict | None]:
        if not names:
            return {}
        options = VerifyOptions(repos=list(names), accept_known=True, tidy=True, on=self.context.on)
        found = verify(self.context.local, options)
        learn_from_fixes(self.context.local, found.repos)
        return {verdict.repo: verdict for verdict in found.repos}

    def conclude(self, verdicts: dict[str, RepoVerdict | None], credits: dict[str, str] | None = None) -> None:
        """Record what follows for each repo. `credits` names the patches that some of them got."""
        local, rollout = self.context.local, self.context.read()
        results = for_each(verdicts, lambda name: self._news(rollout, name, verdicts[name], (credits or {}).get(name)))
        # Threads filled it, and which repo gets an agent must not depend on which of them finished first.
        self.broken = {name: self.broken[name] for name in rollout.targets if name in self.broken}
        events: list[Event] = []
        for name, news in results.items():
            events += [failure(name, news)] if isinstance(news, PolyError) else news
        if events:
            local.record(*events)

    def renew(self) -> None:
        """A verdict lapses when a repo joins or an upstream is fixed, and `poly land` needs it. Most are cached."""
        rollout = self.context.read()
        verdicts = {
            name: one for name, one in latest_verdicts(rollout.session).items() if name in rollout.session.repos
        }
        trees = {name: verdict.trees[name] for name, verdict in verdicts.items()}
        lapsed = [one for one in rollout.having("ready", "open") if one.name in verdicts]
        renewed = self.verdicts([one.name for one in lapsed if not holds_for(verdicts[one.name], trees)])
        self.conclude({name: verdict for name, verdict in renewed.items() if rollout.targets[name].state == "ready"})

    def _news(self, rollout: Rollout, name: str, verdict: RepoVerdict | None, credit: str | None) -> list[Event]:
        target, repo = rollout.targets[name], rollout.session.repos[name]
        checkout = self.context.local.checkout(repo)
        tree = working_tree(checkout)
        diff, is_mended = diff_between(checkout, repo.base_sha, tree), tree != (target.tree or tree)
        self.broken.pop(name, None)
        change = self.context.change_in(rollout, name, checkout)
        if tree != target.tree and change.is_undone(target.still_locked):
            raise PolyError(f"It does not use {rollout.recipe.bump}.", hint=f"Update it to that version in {checkout}.")
        if verdict and verdict.verdict in CAUSED_BY_THE_SESSION:
            self.broken[name] = verdict
            control = [one.tests_passed for one in verdict.experiments if one.name == "control" and not target.passes]
            return [step(name, "broken", _failures(verdict), diff=diff, passes=next(iter(control), None))]
        if verdict and verdict.verdict != "pass" and not (_has_no_tests(verdict) or _is_only_uncovered(verdict)):
            return self._inconclusive(rollout, verdict, checkout)
        # Turning the tests off takes nothing away from a repo that has had them, and is as it was then.
        is_settled = verdict is None and (target.state, target.vetted) == ("ready", tree)
        note = target.reason if is_settled else ready_note(rollout.recipe.bump, checkout, repo.base_sha, verdict)
        fixed_by = credit or target.fixed_by or (("agent" if target.turns else "person") if is_mended else None)
        has_tests = not (verdict and _has_no_tests(verdict))
        if (credit or target.needs_vetting) and (
            hold := hold_for(rollout, self.context.config, name, checkout, tree, has_tests=has_tests)
        ):
            return [] if target.hold == hold else [held_step(name, hold, diff=diff, fixed_by=fixed_by)]
        passes = passes_in(verdict.steps) if verdict else None
        older = change.still_locked() if is_mended else None
        ready = step(name, "ready", note, diff=diff, fixed_by=fixed_by, vetted=tree, passes=passes, still_locked=older)
        # Once it has been pushed, the difference also holds whatever its base and its reviewers brought.
        is_original = is_mended and fixed_by in ("agent", "person") and not (rollout.recipe.prompt or target.pull)
        fix = learn_fix(rollout, name, checkout, target.tree, tree) if is_original and target.tree else None
        is_known = (target.state, target.diff, target.reason) == ("ready", diff, note) and target.vetted == tree
        return [*([fix] if fix else []), *([] if is_known else [ready])]

    def _inconclusive(self, rollout: Rollout, verdict: RepoVerdict, checkout: Path) -> list[Event]:
        """No agent is asked to fix what the rollout is not known to have broken."""
        if verdict.verdict == "untested":
            with suppress(PolyError):
                if (change := self.context.change_in(rollout, verdict.repo, checkout)).lacks_release():
                    self.context.await_release(change)
                    return []
        log = verdict.experiments[0].log if verdict.experiments else None
        hint = " ".join(filter(None, (verdict.hint, f"The log is {log}." if log else None)))
        raise PolyError(f"{verdict.verdict}: {verdict.reason}", hint=hint or None)


def ready_note(bump: Bump | None, checkout: Path, base: str, verdict: RepoVerdict | None) -> str | None:
    versions = locked_instead(bump, checkout, base)
    locks = f"Its package manager chose {listed(versions)}." if versions else None
    return " ".join(filter(None, (locks, _of_tests(verdict)))) or None


def _of_tests(verdict: RepoVerdict | None) -> str | None:
    if verdict is None:
        return "Not tested."
    if verdict.verdict != "pass":
        if not _has_no_tests(verdict):
            return verdict.reason
        ran = any(one.step == "test" for one in verdict.steps)
        return "Its test command reported no tests." if ran else "It has no tests."
    known = verdict.known_failures
    return f"{plural(len(known), 'known failure')}: {shorten(', '.join(known), 200)}" if known else None


def _has_no_tests(verdict: RepoVerdict) -> bool:
    return any(isinstance(one.error, NoTestsError) for one in verdict.experiments[:1])


def _is_only_uncovered(verdict: RepoVerdict) -> bool:
    """Like a repo with no tests, it gets its pull request, and does not land as green."""
    return verdict.verdict == "untested" and bool(verdict.unchecked) and bool(verdict.steps)


def _failures(verdict: RepoVerdict) -> str:
    return shorten(" ".join([verdict.reason, *verdict.new_failures[:3]]), 300)
