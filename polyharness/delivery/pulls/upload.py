"""One repo's work on its way to a remote branch: committed, scanned, and pushed to the repo or to a fork."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.text import plural, shorten, size
from polyharness.delivery.pulls.options import PullRun
from polyharness.delivery.pulls.push import PushDeniedError, diverged, may_replace, push, push_url
from polyharness.delivery.pulls.releasing import ProposedRelease
from polyharness.delivery.pulls.rewritten import earlier_bases
from polyharness.delivery.pulls.secrets import MESSAGE, SecretCheck
from polyharness.delivery.pulls.wording import Wording, is_named_in
from polyharness.delivery.work import Work
from polyharness.forges import ForgeError, HostedRepo
from polyharness.forges.model import Branches
from polyharness.git import GitError
from polyharness.session.events.delivery import Forked, Pushed, PushStarted
from polyharness.workspace.changes import working_tree
from polyharness.workspace.checkout import read_status
from polyharness.workspace.limits import LARGEST_FILE, is_oversized
from polyharness.workspace.operation import operation_in_progress

_FORK_DELAYS = (1, 2, 4, 8, 15)


@dataclass(eq=False)
class Upload:
    work: Work
    run: PullRun
    hosted: HostedRepo
    branches: Branches
    """It gains the fork, if one is made."""
    has_pull: bool
    done: list[str]
    release: ProposedRelease | None
    _scanned: tuple[str, str, str] | None = None
    """The parent, tree and message in which no secret was found, before they were committed."""

    def commit(self, wording: Wording, base: str) -> bool:
        """False if there was nothing to commit."""
        work, options = self.work, self.run.options
        if not work.checkout or not (paths := work.status.uncommitted):
            return False
        check_nested_repos(work.checkout, paths)
        if large := next((path for path in paths if is_oversized(work.checkout / path)), None):
            raise PolyError(
                f"{large} in {work.name} is larger than {size(LARGEST_FILE)}, so poly does not commit it.",
                hint="Have git ignore it, or commit it yourself, and run `poly pr` again.",
            )
        tree = working_tree(work.checkout)
        if tree == work.git.tree_of("HEAD"):
            return False
        is_first = work.status.head_sha == base or work.git.is_ancestor("HEAD", base)
        is_first |= bool(self.release and not self.release.needs.tool.notes and not self.release.is_carried)
        message = wording.commit_message(options.message or options.title, paths, is_first=is_first)
        if (notes := self.release and self.release.needs.tool.notes) and all(map(notes.is_note, paths)):
            message = "Add a release note"
        self._commit(wording, base, tree, message)
        self.done.append(f"committed {plural(len(paths), 'file')}")
        return True

    def declare_release(self, wording: Wording, base: str, title: str) -> bool:
        """The commits of a person or an agent are not reworded, so one more says what they leave unsaid."""
        if not (release := self.release) or release.needs.tool.notes or release.is_carried:
            return False
        tool = release.needs.tool
        if not release.can_be_said(title):
            progress.notice(
                f"By the rules of {tool.name} in {self.work.name}, this change does not cause a {release.level} "
                "release."
            )
            return False
        if tool.goes_by_path:
            progress.notice(
                f"No commit in {self.work.name} would cause {tool.name} to make a {release.level} release, and an "
                "empty commit would apply to every package or to none. Reword a commit, or squash the pull request "
                "under its title."
            )
            return False
        self._commit(wording, base, self.work.git.tree_of("HEAD"), title)
        self.done.append(f"declared a {release.level} release")
        return True

    def _commit(self, wording: Wording, base: str, tree: str, text: str) -> None:
        message = wording.with_trailer(self.release.message(text) if self.release else text)
        self._secret_check(base).before_commit(tree, message)
        self._scanned = (self.work.git.pinned("HEAD"), tree, message.strip())
        commit_tree(self.work, tree, message, sign_off=self.work.forges.config.pull_requests.sign_off)

    def check_messages(self, wording: Wording, head: str, *published: str) -> None:
        """A commit that a person or an agent made cannot be reworded, so one that says too much is not pushed."""
        if not wording.hidden or MESSAGE in self.run.options.allow_secrets:
            return
        log = ("log", "-z", "--no-show-signature", "--format=%h %B", head, "--not", *published, "--")
        for commit, _, message in (entry.partition(" ") for entry in self.work.git.fields(*log)):
            if name := next((name for name in sorted(wording.hidden) if is_named_in(name, message)), None):
                raise PolyError(
                    f"The message of {commit} names {name}, which the readers of {self.work.name} cannot see.",
                    hint=f"Reword it (`git rebase -i {published[0][:10]}`), or pass --allow-secret '{MESSAGE}'.",
                )

    def push_or_fork(self, head: str, base: str, theirs: str | None) -> str:
        """`theirs` is the branch's commit in the repo itself. Returns its commit wherever it was pushed."""
        work = self.work
        if self.branches.fork and (forge := work.forges.at(work.address.host)):
            return self._push_to_fork(push_url(work, forge.remote(self.branches.fork).describe()), head, base)
        may_fork = work.forges.config.pull_requests.fork and not self.has_pull and not work.is_plain
        try:
            if self.hosted.can_push is not False or not may_fork:
                return self._push(push_url(work, None), head, base, theirs)
        except PushDeniedError:
            if self.hosted.can_push or not may_fork:
                raise
        self._secret_check(base).before_push(head)  # Or a refusal would leave a fork behind.
        return self._push_to_fork(self._fork(), head, base)

    def _fork(self) -> str:
        fork = self.work.remote.fork()
        self.run.record(Forked(repo=self.work.name, fork=fork.path))
        self.done.append(f"forked as {fork.path}")
        self.branches = replace(self.branches, fork=fork.path)
        work, url = self.work, push_url(self.work, fork)
        for delay in _FORK_DELAYS:
            try:
                if work.tip(url, fork.default_branch or self.branches.base):
                    break
            except ForgeError:
                progress.step(f"Waiting for {fork.path}")
            self.work.forges.clock.sleep(delay)
        return url

    def _push_to_fork(self, url: str, head: str, base: str) -> str:
        return self._push(url, head, base, self.work.tip(url, self.branches.head))

    def _push(self, url: str, head: str, base: str, theirs: str | None) -> str:
        work, branch = self.work, self.branches.head
        if theirs == head:
            return head
        replacing = None if theirs is None or work.git.is_ancestor(theirs, head) else theirs
        pushed_here = [push.sha for push in work.pushes if push.writer == self.run.writer]
        if replacing and not may_replace(
            work.git, replacing, head, pushed_here, earlier_bases(work, replacing, self.branches.base, base)
        ):
            if not work.git.is_ancestor(head, replacing):
                raise diverged(work, url, branch, replacing)
            progress.notice(f"{branch} of {work.name} has newer commits: `git pull {url} {branch}` gets them.")
            return replacing
        if not self._adds_only_what_was_scanned(head, base):
            self._secret_check(base, *filter(None, [theirs])).before_push(head)
        self.run.record(PushStarted(repo=work.name, branch=branch, sha=head))
        push(work, url, branch, head, replacing=replacing)
        self.run.record(Pushed(repo=work.name, branch=branch, sha=head))
        self.done.append("pushed the deleted branch again" if theirs is None and work.record else "pushed")
        return head

    def _adds_only_what_was_scanned(self, head: str, base: str) -> bool:
        """A hook may have changed the files or the message since."""
        message = self.work.git.message_if_on(head, base)
        return message is not None and self._scanned == (base, self.work.git.tree_of(head), message.strip())

    def _secret_check(self, *published: str) -> SecretCheck:
        return SecretCheck(self.work.git, self.run.redactor, published, self.run.options.allow_secrets)


def check_checkout(work: Work) -> None:
    """Refuses a checkout whose HEAD may not be the session's work."""
    git, branch = work.git, work.repo.branch
    assert work.checkout is not None
    unfinished = operation_in_progress(work.checkout)
    if unfinished or work.status.has_conflicts:
        raise PolyError(
            f"{work.name} is in the middle of a {unfinished or 'conflict'}.",
            hint=f"Finish or abort it in {work.checkout}, and run `poly pr` again.",
        )
    own = f"refs/heads/{branch}"
    if work.status.branch != branch and git.commit_of(own) and not git.is_ancestor(own, "HEAD"):
        raise PolyError(
            f"{work.name} is on {work.status.branch or 'a detached HEAD'}, which lacks the work on {branch}.",
            hint=f"Run `git switch {branch}` in {work.checkout}, and then `poly pr` again.",
        )


def check_nested_repos(checkout: Path, uncommitted: Sequence[str]) -> None:
    """A commit holds only a pointer to a repo inside it, so its files would seem to be pushed and not be."""
    for path in uncommitted:
        nested = checkout / path
        if nested.is_symlink() or not os.path.lexists(nested / ".git"):
            continue
        if path.endswith("/"):  # As git lists one that it does not track.
            hint = "Remove its .git, have git ignore it, or make it a submodule. Then run `poly pr` again."
            raise PolyError(f"{nested} is a git repo of its own, whose files would not be pushed.", hint=hint)
        if read_status(nested).uncommitted:
            hint = "Commit and push it there, and run `poly pr` again."
            raise PolyError(f"The submodule {nested} has uncommitted work.", hint=hint)


def commit_tree(work: Work, tree: str, message: str, *, sign_off: bool) -> None:
    """`tree` is the working tree as it was scanned, so that an edit made since is left for the next time."""
    git = work.git
    work.leave_base_branch()
    staged = git.run("write-tree")
    if staged != tree:
        git.run("read-tree", "--reset", tree)
    try:
        options = ["--signoff"] * sign_off + ["--allow-empty"] * (tree == git.tree_of("HEAD"))
        git.run("-c", "maintenance.auto=false", "commit", "--quiet", *options, "--file=-", stdin=message.encode())
    except GitError as error:
        git.run("read-tree", "--reset", staged)
        if git.attempt("var", "GIT_AUTHOR_IDENT") is None:
            hint = "Set `git config --global user.name` and `user.email`, and run `poly pr` again."
            raise PolyError(f"Cannot commit in {work.name}: git does not know who you are.", hint=hint) from error
        raise PolyError(
            f"Cannot commit in {work.name}: {shorten(error.stderr[-600:], 600) or 'a hook refused it'}",
            hint=f"Fix that, or commit by hand in {work.checkout}, and run `poly pr` again.",
        ) from error
