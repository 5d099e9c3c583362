"""A repo's branch on its way in: catching up with its base and with its upstreams' releases. Nothing is forced."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.delivery.conventional import Convention
from polyharness.delivery.holds.gate import refuse_if_pushed_unseen
from polyharness.delivery.landing.blockers import MergeConflictError
from polyharness.delivery.landing.commits import authored_head, landing_commit, require_commits
from polyharness.delivery.landing.scratch import consumer_at, edited_tree
from polyharness.delivery.order import LandingOrder
from polyharness.delivery.pulls.push import pull_request_event, push, push_url
from polyharness.delivery.pulls.rewritten import check_not_rewritten
from polyharness.delivery.pulls.secrets import SecretCheck
from polyharness.delivery.pulls.submodules import check_pins
from polyharness.delivery.release_needs import ReleaseNeeds, declared_level
from polyharness.delivery.work import Work
from polyharness.ecosystems.registry import release_tools_for
from polyharness.ecosystems.release_tools import Level
from polyharness.ecosystems.releases import Release
from polyharness.forges import ForgeError, PullRequest
from polyharness.forges.model import Branches
from polyharness.git import GitError
from polyharness.handoff.remotes import known_as
from polyharness.session.events.delivery import PullRequestStarted, Pushed, PushStarted
from polyharness.session.events.work import BaseMoved
from polyharness.session.local import LocalSession, short_id
from polyharness.workspace.identity import adopt_identity

_BODY = "Opened by `poly land`, to update this repo to the releases in the title."


@dataclass(frozen=True)
class Branch:
    """What it reads from the remote, it reads once."""

    local: LocalSession
    work: Work
    pull: PullRequest | None

    @cached_property
    def branches(self) -> Branches:
        """In a public repo, a new branch does not give the session's name away."""
        if self.pull:
            return self.pull.branches
        repo, is_public = self.work.repo, self.work.remote.describe().visibility == "public"
        return Branches(f"poly/{short_id(self.local.id)}" if is_public else repo.branch, repo.lands_on)

    @cached_property
    def base(self) -> str:
        if (tip := self.work.tip(self.work.address.url, self.branches.base)) is None:
            raise PolyError(f"its remote has no branch {self.branches.base}", hint="Retarget it with `poly pr --base`.")
        return tip

    @property
    def tip(self) -> str | None:
        return self.work.tip(self._url, self.branches.head)

    def is_ours(self, head: str) -> bool:
        """Whether a landing of this session made the commit."""
        return authored_head(self.work, self.local.id, head) != head

    def check(self, head: str) -> None:
        """Refuses a head that must not be merged, however green it is."""
        require_commits(self.work, head)
        check_not_rewritten(self.work, head, self.branches.base, self.base)
        check_pins(self.work, head, self.base)
        self.check_not_held(head)

    def check_not_held(self, head: str) -> None:
        refuse_if_pushed_unseen(self.local, self.work.git, self.work.name, head, self.base)

    def check_signing(self) -> None:
        """Before a commit of the landing's. One that the forge refuses could be taken back only by force."""
        work = self.work
        if work.checkout and not work.is_in_place:
            adopt_identity(work.checkout, known_as(self.local.home, work.repo).clone)
        if not (work.is_plain or work.git.signs_commits()) and work.remote.requires_signatures(self.branches.base):
            raise PolyError(
                f"{self.branches.base} takes only signed commits, and poly's own commit would not be signed",
                hint="Set commit.gpgSign and user.signingKey in your git config, and run `poly land` again.",
            )

    def with_base(self, head: str) -> str:
        git = self.work.git
        check_not_rewritten(self.work, head, self.branches.base, self.base)
        if git.is_ancestor(self.base, head):
            return head
        try:
            tree = git.run("merge-tree", "--write-tree", "--no-messages", head, self.base)
        except GitError as error:
            raise MergeConflictError(self.work, self.branches.base) from error
        if tree == git.tree_of(self.base):
            raise ForgeError(
                f"{self.branches.base} already contains its changes, but the pull request is not marked as merged",
                hint=f"If this persists, remove the repo with `poly remove {self.work.name}`.",
                passing=True,
            )
        return self._commit(tree, [head, self.base], f"Merge {self.branches.base} into {self.branches.head}")

    def with_releases(self, head: str, releases: Sequence[Release]) -> str:
        with consumer_at(self.local, self.work, head) as consumer:
            consumer.move_to(releases)
            tree = edited_tree(self.work, consumer)
            if tree == self.work.git.tree_of(head):
                return head
            subject = f"Update to {', '.join(map(str, releases))}"
            git, folder = self.work.git, consumer.runner.folder
            tools = release_tools_for(folder, git.about(head, tree).changes(head, tree))
            fork = (git.merge_base(head, self.base) if tools else None) or head
            uses = [use.row for one in releases if tools for use in consumer.uses(one.ecosystem, one.package)]
            needs = [ReleaseNeeds(tool, git, fork, head, tree, uses) for tool in tools]
            if notes := [note for one in needs if (note := self._note_for(one, folder, subject))]:
                tree = edited_tree(self.work, consumer, *notes)
        if needs and not (first := needs[0]).tool.notes:
            level = self._level_of_move(first)
            level = level if first.carried() < level else min(level, Level.PATCH)
            subject = Convention(first.tool, level, "deps").message(subject)
        return self._commit(tree, [head], subject)

    def _level_of_move(self, needs: ReleaseNeeds) -> Level:
        """A new range reaches the repo's own users only by a release of its own."""
        session, name = self.local.state(), self.work.name
        is_awaited = any(name in upstreams for upstreams in LandingOrder.recorded(session).upstreams.values())
        is_shipped = replace(needs, base=needs.head).shipped
        return max(declared_level(session, name), Level.PATCH if is_shipped or is_awaited else Level.NONE)

    def _note_for(self, needs: ReleaseNeeds, checkout: Path, subject: str) -> str | None:
        """What the pull request's own notes say stands. They know nothing of this commit, which may need one more."""
        moved, level = replace(needs, base=needs.head), self._level_of_move(needs)
        declared = declared_level(self.local.state(), self.work.name)
        lacking = moved.lacking_note(level, declared) or {}
        is_covered = needs.has_notes and all(needs.carried(package) >= one for package, one in lacking.items())
        return None if is_covered else moved.write_note(checkout, self.local.id, subject, level, declared)

    def for_another_run(self, head: str) -> str:
        """A push is the one way to start checks again that works on every forge."""
        subject, tool = (
            "Run the checks again, now that upstreams have landed",
            next(iter(self.work.release_tools), None),
        )
        subject = Convention(tool, Level.NONE).title(subject) if tool and not tool.notes else subject
        return self._commit(self.work.git.tree_of(head), [head], subject)

    def push(self, head: str) -> bool:
        """False if someone else got there first."""
        work, branch, expected = self.work, self.branches.head, self.pull.head_sha if self.pull else None
        if self.tip != expected:
            return False
        SecretCheck(work.git, self.local.redactor, [self.base, *filter(None, [expected])]).before_push(head)
        self.local.record(PushStarted(repo=work.name, branch=branch, sha=head))
        try:
            push(work, self._url, branch, head, replacing=None)
        except PolyError as error:
            if self.tip == expected:
                raise PolyError(error.message, hint="Fix that, and run `poly land` again.") from error
            return False
        self.local.record(Pushed(repo=work.name, branch=branch, sha=head))
        return True

    def adopted(self) -> PullRequest | None:
        """For a repo that only the landing changes: the pull request of a branch that it pushed, here or elsewhere."""
        remote = self.work.remote
        if (found := remote.find_pull(self.branches)) or not (tip := self.tip) or not self.is_ours(tip):
            return found if found and self.is_ours(found.head_sha) else None
        title = self.work.git.run("show", "--no-patch", "--no-show-signature", "--format=%s", tip)
        self.local.record(PullRequestStarted(repo=self.work.name))
        try:
            return remote.open_pull(self.branches, title[:240], _BODY, draft=False)
        except ForgeError:
            if found := remote.find_pull(self.branches):
                return found
            raise

    def catch_up(self, pull: PullRequest) -> bool:
        """Bring the checkout and the log to what a landing pushed. Returns whether they were behind."""
        work, git, head = self.work, self.work.git, pull.head_sha
        is_behind = work.status.head_sha != head and not work.status.uncommitted
        is_recorded = work.record is not None and work.record.head_sha == head
        if (is_recorded and not is_behind) or not self.is_ours(head):
            return False
        if is_behind := is_behind and git.is_ancestor("HEAD", head):
            work.leave_base_branch()
            git.run("merge", "--quiet", "--ff-only", "--no-overwrite-ignore", head)
        if not is_recorded:
            self._note_down(pull)
        return is_behind or not is_recorded

    def _note_down(self, pull: PullRequest) -> None:
        work, head = self.work, pull.head_sha
        fork = work.git.merge_base(head, f"{pull.merge_sha}^" if pull.merge_sha else self.base)
        if fork and fork != work.repo.base_sha and work.git.is_ancestor(work.repo.base_sha, fork):
            self.local.record(BaseMoved(repo=work.name, base_sha=fork))
        commits = work.git.run("rev-list", "--reverse", "-250", f"{fork or work.repo.base_sha}..{head}", "--").split()
        self.local.record(pull_request_event(work, pull, head, commits))

    def _commit(self, tree: str, parents: Sequence[str], subject: str) -> str:
        self.check_signing()
        return landing_commit(self.work, self.local.id, tree, parents, subject)

    @cached_property
    def _url(self) -> str:
        forge, fork = self.work.forges.at(self.work.address.host), self.branches.fork
        return push_url(self.work, forge.remote(fork).describe() if forge and fork else None)
