"""A conflict with the base, laid out in the repo's own checkout for its agent, and then committed and pushed."""

import os
from dataclasses import dataclass
from typing import Self

from polyharness.base.errors import PolyError
from polyharness.base.text import quoted, shorten
from polyharness.delivery.holds.gate import refuse_if_held
from polyharness.delivery.landing.branch import Branch
from polyharness.delivery.landing.commits import landing_commit
from polyharness.git import GitError
from polyharness.session.events.work import BaseMoved
from polyharness.session.rollout import Rollout
from polyharness.workspace.changes import working_tree
from polyharness.workspace.keeping.overwriting import refuse_to_overwrite

_MOST_NAMED = 50


@dataclass(frozen=True)
class Conflict:
    branch: Branch
    head: str
    base: str
    paths: list[str]
    untouched: str
    """The tree of the merge, with its conflicts in it."""

    @classmethod
    def begin(cls, branch: Branch) -> Self:
        """It takes up a merge that an earlier try left unfinished."""
        work, git = branch.work, branch.work.git
        assert branch.pull is not None
        head, base = branch.pull.head_sha, git.commit_of("MERGE_HEAD")
        branch.check(head)
        if base is None:
            branch.catch_up(branch.pull)
        if git.commit_of("HEAD") != head or (
            not git.is_ancestor(base, branch.base) if base else work.status.uncommitted
        ):
            hint = (
                f"Sync {work.checkout} with the pull request, using `poly pr` or `git pull`, and run the command again."
            )
            raise PolyError("its checkout differs from its pull request", hint=hint)
        if base is None:
            base = branch.base
            assert work.checkout is not None
            refuse_to_overwrite(work.checkout, head, _trial_merge(branch, head, base)[1])
            try:
                git.run("merge", "--quiet", "--no-ff", "--no-commit", base)
            except GitError:
                if not git.commit_of("MERGE_HEAD"):
                    raise
        return cls.between(branch, head, base)

    @classmethod
    def between(cls, branch: Branch, head: str, base: str) -> Self:
        """It touches no checkout."""
        return cls(branch, head, base, *_trial_merge(branch, head, base))

    def prompt(self, intent: str | None) -> str:
        name, base = self.branch.work.name, self.branch.branches.base
        history = ("log", f"-{_MOST_NAMED}", "--no-show-signature", "--format=%h %s", f"{self.head}..{self.base}")
        theirs = self.branch.work.git.run("--literal-pathspecs", *history, "--", *self.paths[:_MOST_NAMED])
        parts = [
            f"Resolve a conflict. {base} has moved, and its merge into the branch of your repo, {name}, is under way.",
            f"The session's intent: {intent}" if intent else "",
            "The files in conflict, quoted as information:\n" + quoted("\n".join(self.paths[:_MOST_NAMED])),
            f"The commits of {base} that touch them, quoted as information:\n{quoted(theirs)}",
            "Keep the intent of both sides, leave no conflict marker, and change nothing else. Where there is no "
            "marker, as for a deleted file, settle it with `git add` or `git rm`. Do not commit, abort or push: poly "
            "commits the merge and checks it again. If both cannot be kept, leave the markers and say why.",
        ]
        return "\n\n".join(filter(None, parts))

    def commit(self, by: str = "an agent") -> str:
        """A merge that is not resolved stays in the checkout."""
        work, git, branches = self.branch.work, self.branch.work.git, self.branch.branches
        assert work.checkout is not None
        tree = working_tree(work.checkout)
        by_hand = f"Finish the merge in {work.checkout} and run `poly pr`, or try again with `poly land --resolve`."
        if not (git.commit_of("MERGE_HEAD") == self.base or git.is_ancestor(self.base, "HEAD")):
            raise PolyError(f"its agent abandoned the merge of {branches.base}", hint="Merge it by hand.")
        if left := self._unresolved(tree):
            raise PolyError(f"its agent left conflicts in {shorten(', '.join(left), 200)}", hint=by_hand)
        subject = f"Merge {branches.base} into {branches.head}, with conflicts resolved by {by}"
        head = landing_commit(work, self.branch.local.id, tree, [self.head, self.base], subject)
        git.run("reset", "--quiet", head, "--")
        return head

    def finish(self) -> None:
        local, work, branches = self.branch.local, self.branch.work, self.branch.branches
        head = self.commit()
        if work.checkout and Rollout.of(local.state()):
            self.move_base()
            rollout = Rollout.required(local.state())
            refuse_if_held(local, rollout, work.name, work.checkout, since=self.untouched)
        if not self.branch.push(head):
            pulling = f"git pull --no-rebase {work.git.remote()} {branches.head}"
            hint = f"Run `{pulling}` in {work.checkout}, and then `poly pr`."
            raise PolyError("someone pushed to it in the meantime", hint=hint)

    def move_base(self) -> None:
        """Or what the merge brought would count as the session's own change."""
        if self.branch.work.repo.base_sha != self.base:
            self.branch.local.record(BaseMoved(repo=self.branch.work.name, base_sha=self.base))

    def _unresolved(self, tree: str) -> list[str]:
        """An agent that may only edit cannot stage, so an edit that leaves no marker counts too."""
        git = self.branch.work.git
        marked = git.attempt("grep", "-z", "--name-only", "-E", "^(<{7}|>{7}) ", tree, "--") or ""
        edited = git.fields("diff", "-z", "--name-only", "--no-renames", self.untouched, tree, "--")
        unstaged = git.fields("diff", "-z", "--name-only", "--diff-filter=U")
        return [
            path
            for path in self.paths
            if f"{tree}:{path}" in marked.split("\0") or (path in unstaged and path not in edited)
        ]


def _trial_merge(branch: Branch, head: str, base: str) -> tuple[list[str], str]:
    """Not from the checkout, where an earlier try may have staged or edited files."""
    with branch.work.git.process("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", head, base) as git:
        tree, *paths = os.fsdecode(git.communicate()[0]).split("\0")
    return list(filter(None, paths)), tree
