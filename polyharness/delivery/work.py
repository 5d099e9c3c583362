"""A session's repo as delivery sees it: its checkout, its remote, and what the log says was done."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from polyharness.config import load_config
from polyharness.ecosystems.registry import release_tools_for
from polyharness.ecosystems.release_tools import ReleaseTool
from polyharness.forges import ForgeError, Forges, PullRequest, Remote
from polyharness.forges.model import Branches
from polyharness.forges.plain import PlainRemote, branch_tips
from polyharness.forges.tokens import git_credentials
from polyharness.git import Git, GitError
from polyharness.repos.address import Address
from polyharness.session.events.delivery import PullRequestSet, PushStarted
from polyharness.session.local import LocalSession
from polyharness.session.pull_requests import recorded_pulls
from polyharness.session.state import Session, SessionRepo
from polyharness.workspace.checkout import CheckoutStatus, read_status
from polyharness.workspace.strays import stray_holding, strays_among

_ANSWER_SECONDS = 60


@dataclass(frozen=True, eq=False)
class Work:
    """What it reads from git, it reads once. Make another after changing the checkout."""

    repo: SessionRepo
    checkout: Path | None
    forges: Forges
    record: PullRequestSet | None
    pushes: list[PushStarted]
    bases: list[str] = field(default_factory=list)
    """Every base that the session has had here."""
    is_in_place: bool = False
    is_said_to_have_ci: bool = True

    @property
    def name(self) -> str:
        return self.repo.name

    @property
    def git(self) -> Git:
        return Git(self.checkout)

    @property
    def git_with_token(self) -> Git:
        """For when git has no credentials of its own."""
        return self.git.with_env(**git_credentials(self.forges.config, self.address.host))

    @cached_property
    def address(self) -> Address:
        return Address.parse(self.repo.url)

    @cached_property
    def remote(self) -> Remote:
        if forge := self.forges.at(self.address.host):
            return forge.remote(self.address.path)
        return PlainRemote(self.address.url, self.git, self.record.head_sha if self.record else None)

    @cached_property
    def release_tools(self) -> list[ReleaseTool]:
        """Those that its change concerns."""
        if not self.checkout:
            return []
        base, head = self.repo.base_sha, self.status.head_sha
        committed = self.git.about(base, head).changes(base, head) if head and head != base else {}
        return release_tools_for(self.checkout, [*committed, *self.status.uncommitted])

    @property
    def is_plain(self) -> bool:
        return isinstance(self.remote, PlainRemote)

    @property
    def has_ci(self) -> bool:
        return self.is_said_to_have_ci and not self.is_plain

    @cached_property
    def status(self) -> CheckoutStatus:
        """Less what is left out."""
        status = self._whole_status
        wanted = [path for path in status.uncommitted if not stray_holding(path, self.left_out)]
        return replace(status, uncommitted=wanted)

    @cached_property
    def left_out(self) -> dict[str, str]:
        """The uncommitted paths that poly will not commit, and what each is."""
        return strays_among(self.checkout, self._whole_status.uncommitted) if self.checkout else {}

    @cached_property
    def _whole_status(self) -> CheckoutStatus:
        return read_status(self.checkout) if self.checkout else CheckoutStatus(None, None, [])

    @cached_property
    def is_changed(self) -> bool:
        """Catching up with the base branch is no change."""
        head = self.status.head_sha
        if self.status.uncommitted or head in (None, self.repo.base_sha):
            return bool(self.status.uncommitted)
        return not self.git.is_ancestor("HEAD", self.git.tracking(self.repo.lands_on))

    def leave_base_branch(self) -> None:
        """Before a commit, in a person's own clone."""
        if self.status.branch in (None, self.repo.default_branch, self.repo.lands_on):
            self.git.run("switch", "--quiet", "--force-create", self.repo.branch)

    def current_pull(self, branches: Branches | None = None) -> PullRequest | None:
        """The forge is the truth: a pull request is found even if a crash kept it out of the log."""
        record = self.record
        if record and record.number is not None:
            pull = self.remote.pull(record.number)
            successor = self.remote.find_pull(pull.branches) if pull.state == "closed" else None
            return successor if successor and successor.state == "open" else pull
        if record:
            return self.remote.find_pull(Branches(record.branch, record.base))
        found = self.remote.find_pull(branches or Branches(self.repo.branch, self.repo.lands_on))
        # The branch's name may have served an earlier change.
        ours = {self.status.head_sha, *(push.sha for push in self.pushes)} - {self.repo.base_sha}
        return found if found and (found.state == "open" or found.head_sha in ours) else None

    def is_ahead_of(self, pull: PullRequest) -> bool:
        """Whether the checkout holds work that the pull request lacks."""
        head = self.status.head_sha
        if self.status.uncommitted or head in (None, pull.head_sha):
            return bool(self.status.uncommitted)
        self.fetch(pull.head_sha)
        return self.is_changed and not self.git.is_ancestor("HEAD", pull.head_sha)

    def fetch(self, sha: str) -> None:
        """Have someone else's commit here, if it can be had. No ref moves."""
        if not self.git.commit_of(sha):
            fetch = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--", self.address.url, sha)
            if self.git.attempt(*fetch) is None:
                self.git_with_token.attempt(*fetch)

    def tip(self, url: str, branch: str) -> str | None:
        """The commit of a remote's branch, fetched."""
        return self.tips(url, branch).get(branch)

    def tips(self, url: str, *branches: str) -> dict[str, str]:
        try:
            return branch_tips(self.git, url, *branches)
        except ForgeError:
            if self.is_plain:
                raise
            return branch_tips(self.git_with_token, url, *branches)

    def tips_as_surveyed(self, branches: Branches) -> dict[str, str]:
        """Plain git has just been asked for them, if it was found to lack the branch."""
        seen = self.remote.unopened.pop(branches, None) if isinstance(self.remote, PlainRemote) else None
        return seen or self.tips(self.address.url, branches.base, branches.head)

    def remote_refs(self, *patterns: str) -> dict[str, str]:
        """The commit of each ref that the remote has now."""
        asking = ("ls-remote", "--", self.address.url, *patterns)
        try:
            listing = self.git.run(*asking, timeout=_ANSWER_SECONDS)
        except GitError:
            listing = self.git_with_token.run(*asking, timeout=_ANSWER_SECONDS)
        # An annotated tag is listed twice, the second time with its commit.
        return {ref.removesuffix("^{}"): commit for commit, ref in (line.split("\t") for line in listing.splitlines())}

    def conflicts(self, head: str, base: str) -> bool:
        self.fetch(base)
        if self.git.is_ancestor(base, head):
            return False
        try:
            self.git.about(base, head).run(
                "merge-tree", "--write-tree", "--no-messages", "--end-of-options", base, head
            )
        except GitError as error:
            return error.status == 1 and bool(self.git.commit_of(head) and self.git.commit_of(base))
        return False


def work_of(local: LocalSession, session: Session, forges: Forges) -> dict[str, Work]:
    checkouts, records, pushes = local.checkouts(session), recorded_pulls(session), session.every(PushStarted)
    config = load_config(local.home)
    return {
        repo.name: Work(
            repo,
            checkouts.get(repo.name),
            forges,
            records.get(repo.name),
            [push for push in pushes if push.repo == repo.name],
            session.bases(repo.name),
            local.is_in_place(repo),
            is_said_to_have_ci=config.for_repo(repo).has_ci,
        )
        for repo in session.writable_repos
    }
