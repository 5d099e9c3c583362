"""The one check that stands between an agent's work in a rollout and its push or merge, whichever command asked."""

from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.text import listed
from polyharness.config import Config, load_config
from polyharness.delivery.holds.trial import Trial
from polyharness.delivery.holds.weakening import weakenings
from polyharness.git import Git
from polyharness.session.events.rollout import Hold, RolloutStep
from polyharness.session.events.verification import StepResult, Verified
from polyharness.session.local import LocalSession
from polyharness.session.rollout import Rollout, Target, step
from polyharness.workspace.changes import working_tree
from polyharness.workspace.history import merge_trees

_MOST_NAMED = 20


class HeldError(PolyError):
    pass


def passes_in(steps: list[StepResult]) -> int:
    return sum(one.tests.passed for one in steps if one.tests)


def hold_for(
    rollout: Rollout,
    config: Config,
    name: str,
    checkout: Path,
    tree: str,
    *,
    since: str | None = None,
    has_tests: bool = True,
) -> Hold | None:
    """Why `tree` must wait for a person, if it must. By default it is set against the last that needed no look."""
    target, repo, git = rollout.targets[name], rollout.session.repos[name], Git(checkout)
    if tree == target.vetted:
        return None
    if target.hold and target.hold.tree == tree:
        return target.hold
    since = since or _last_vetted(git, target, repo.base_sha)
    settings = config.for_repo(repo)
    commands = [one.test for one in (settings, *settings.projects.values()) if one.test]
    concerns = [f"{path} {fault}" for path, fault in weakenings(git, since, tree, commands).items()]
    verdicts = (one for one in reversed(rollout.session.every(Verified)) if one.repo == name)
    verdict = next((one for one in verdicts if one.trees.get(name) == tree and one.steps), None)
    passes = passes_in(verdict.steps) if verdict else None if has_tests else 0
    if passes is not None and passes < (target.passes or 0):
        concerns.insert(0, f"the number of passing tests falls from {target.passes:,} to {passes:,}")
    return Hold(tree=tree, concerns=concerns[:_MOST_NAMED], passes=passes) if concerns else None


def _last_vetted(git: Git, target: Target, base: str) -> str:
    """With what its base has brought since. Where that tree cannot be had, all of the change is looked at."""
    tree = target.vetted
    if tree is None or not (git.loose("tree", tree) or git.attempt("cat-file", "-e", tree) is not None):
        return base
    if target.vetted_on and target.vetted_on != base:
        return merge_trees(git, target.vetted_on, base, tree) or base
    return tree


def refuse_if_pushed_unseen(local: LocalSession, git: Git, name: str, head: str, base: str) -> None:
    """Before a pull request is merged or built on. An agent that may run git can have pushed `head` itself."""
    rollout = Rollout.of(local.state())
    if rollout is None or (target := rollout.targets.get(name)) is None:
        return
    if not target.needs_vetting or head in target.pushed:
        return
    since = _last_vetted(git, target, git.merge_base(head, base) or rollout.session.repos[name].base_sha)
    checkout, tree = local.checkout(rollout.session.repos[name]), git.tree_of(head)
    if hold := hold_for(rollout, load_config(local.home), name, checkout, tree, since=since):
        reason = f"It has commits that poly did not push, and they need your review: {listed(hold.concerns, 3)}"
        pulling = f"Pull them into {checkout}, or revert them there, and run `poly pr --repo {name}`."
        raise HeldError(reason, hint=held_step(name, hold).hint if target.hold == hold else pulling)


def held_step(name: str, hold: Hold, **known: object) -> RolloutStep:
    hint = (
        f"Read it with `poly diff --repo {name}`. Then accept it with `poly rollout --accept-fix {name}`, or remove "
        "that part from its checkout and run `poly rollout` again."
    )
    reason = f"Its fix is held for your review: {listed(hold.concerns, 3)}."
    return step(name, "held", reason, hint=hint, hold=hold, **known)


def refuse_if_held(
    local: LocalSession, rollout: Rollout, name: str, checkout: Path, *, since: str | None = None
) -> None:
    """Before a push. Where no agent and no patch has been at work, the person's own edits are their business."""
    if Trial(checkout).is_under_way:
        hint = "Run `poly rollout`, which tests that patch or removes it."
        raise HeldError("Another repo's patch is being tried in its checkout.", hint=hint)
    if (target := rollout.targets.get(name)) is None or not target.needs_vetting:
        return
    if hold := hold_for(rollout, load_config(local.home), name, checkout, working_tree(checkout), since=since):
        held = held_step(name, hold)
        if target.state != "held" or target.hold != hold:
            local.record(held)
        raise HeldError(held.reason or "", hint=held.hint)
