"""Bringing queued repos into the session, with the change made.

Each is changed in a draft folder, and joins only once that has worked. So a script that is killed, or that fails,
leaves nothing half done, and a repo that needs nothing takes no room.
"""

import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

from polyharness.base.errors import PolyError
from polyharness.base.files import locked, remove_tree
from polyharness.base.parallel import for_each
from polyharness.base.text import shorten
from polyharness.delivery.rollout.changing import NotReleasedError
from polyharness.delivery.rollout.context import RolloutRun
from polyharness.delivery.rollout.diffs import diff_between
from polyharness.delivery.rollout.disk import Allowance, size_of
from polyharness.delivery.rollout.indexed import IndexedRepos
from polyharness.delivery.rollout.on_workers import MadeElsewhere, make_on_workers
from polyharness.delivery.rollout.script import own_script
from polyharness.delivery.rollout.testing import ready_note
from polyharness.git import Git
from polyharness.handoff.kept import REMOVE, keep_of
from polyharness.session.draft import draft_folder
from polyharness.session.events.rollout import RolloutStep
from polyharness.session.events.work import RepoAdded
from polyharness.session.naming import folder_name
from polyharness.session.rollout import Rollout, Target, failure, step
from polyharness.session.state import free_name
from polyharness.workspace.changes import working_tree
from polyharness.workspace.checkout import read_status
from polyharness.workspace.pinning import WantedRepo, pin
from polyharness.workspace.strays import strays_among

_MARK = ".git/poly-rollout"


class Intake:
    def __init__(self, context: RolloutRun, rollout: Rollout) -> None:
        self._context, self._local, self._rollout = context, context.local, rollout
        self._workspace = context.local.require_workspace()
        self._script = own_script(context.local, rollout.recipe)
        self._indexed = IndexedRepos(context.local.home)
        self._naming = threading.Lock()
        self._elsewhere: Mapping[str, MadeElsewhere | PolyError] = {}
        self._sweep()
        self._folders = {path.name for path in self._workspace.iterdir()}
        self._folders |= {repo.folder for repo in rollout.session.repos.values()}
        self.allowance = Allowance(context.settings.max_disk, size_of(self._workspace))

    def admit(self, targets: Sequence[Target]) -> bool:
        """Whether any of them has left the queue."""
        by_name = {target.name: target for target in targets}
        with locked(self._local.folder / "membership.lock"), draft_folder(self._local.home.workspaces) as drafts:
            self._elsewhere = self._on_workers(targets, drafts) if self._context.on else {}
            results = for_each(
                by_name,
                lambda name: self._admit(by_name[name], drafts),
                doing="Changing repos",
            )
        if failures := [failure(name, error) for name, error in results.items() if isinstance(error, PolyError)]:
            self._local.record(*failures)
        return any(results.values())

    def _on_workers(self, targets: Sequence[Target], drafts: Path) -> Mapping[str, MadeElsewhere | PolyError]:
        repos = {}
        for target in targets:
            with suppress(PolyError):  # It is that repo's failure, in its turn.
                if target.name not in self._rollout.session.repos:
                    repos[target.name] = self._indexed.require(target)
        return make_on_workers(self._context, self._rollout, repos, self._script, drafts)

    def _admit(self, target: Target, drafts: Path) -> bool:
        if self.allowance.refused or "release" in self._context.pauses:
            return False
        if target.name in self._rollout.session.repos:  # The person has brought it in, to make the change by hand.
            self._local.record(step(target.name, "changed"))
            return True
        draft = Path(mkdtemp(dir=drafts), folder_name(target.name))
        try:
            return self._change(target, draft)
        finally:
            remove_tree(draft.parent)

    def _change(self, target: Target, draft: Path) -> bool:
        context, known, branch = self._context, self._indexed.require(target), self._rollout.session.branch
        if isinstance(made := self._elsewhere.get(target.name), PolyError):
            raise made
        pinned = pin(self._local.home, WantedRepo(known, (made.base,) if made else ()), draft, branch=branch)
        change = context.change_in(self._rollout, target.name, draft, self._script)
        strays: list[str] = []
        try:
            if made:
                strays = made.apply(change)
            else:
                change.make()
        except NotReleasedError:
            context.await_release(change)
            return False
        outcome = self._outcome(target.name, draft, pinned.sha, strays)
        outcome = outcome.model_copy(update={"still_locked": change.still_locked()})
        if outcome.state == "unchanged":
            self._local.record(outcome)
            return True
        if not self.allowance.take(size_of(draft.parent)):
            return False
        added = RepoAdded(
            repo=target.name,
            url=known.address.url,
            folder=self._move_in(draft),
            branch=branch,
            default_branch=pinned.default_branch,
            base_sha=pinned.sha,
        )
        self._local.record(added, outcome)
        return True

    def _outcome(self, name: str, draft: Path, base: str, left_behind: list[str]) -> RolloutStep:
        if self._rollout.recipe.prompt:
            return step(name, "assigned")
        Git(draft).run("read-tree", "--reset", tree := working_tree(draft))
        if (diff := diff_between(draft, base, tree)) is None:
            strays = shorten(", ".join(left_behind or strays_among(draft, read_status(draft).uncommitted)), 200)
            return step(
                name,
                "unchanged",
                f"The change only created files that poly does not commit: {strays}." if strays else None,
            )
        if self._context.settings.test:
            return step(name, "changed", diff=diff, tree=tree)
        return step(name, "ready", ready_note(self._rollout.recipe.bump, draft, base, None), diff=diff, tree=tree)

    def can_start(self, target: Target) -> bool:
        return not self._indexed.lacks(self._rollout, target)

    def _move_in(self, draft: Path) -> str:
        with self._naming:
            self._folders.add(folder := free_name(draft.name, self._folders))
        (draft / _MARK).touch()
        draft.rename(self._workspace / folder)
        return folder

    def _sweep(self) -> None:
        """Remove the checkouts that a killed run moved in, and did not live to log."""
        logged = {repo.folder for repo in self._rollout.session.repos.values()}
        queued = {folder_name(target.name) for target in self._rollout.having("queued")}
        for path in self._workspace.iterdir():
            if path.name not in logged and path.name in queued and (path / _MARK).exists():
                keep_of(self._context.local).put_away(path, by=REMOVE)
