"""One repo's way to its pull request. Every step looks before it acts, so a second run repeats nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.base.text import shorten
from polyharness.delivery.pull_links import PullLink
from polyharness.delivery.pulls.body import new_body, read_template, updated_body
from polyharness.delivery.pulls.options import PullRun
from polyharness.delivery.pulls.push import pull_request_event
from polyharness.delivery.pulls.releasing import ProposedRelease
from polyharness.delivery.pulls.rewritten import check_not_rewritten
from polyharness.delivery.pulls.submodules import check_pins
from polyharness.delivery.pulls.upload import Upload, check_checkout
from polyharness.delivery.pulls.wording import Sibling, Wording
from polyharness.delivery.work import Work
from polyharness.forges import ForgeError, HostedRepo, PullRequest
from polyharness.forges.model import Branches
from polyharness.git import Git, head_commit
from polyharness.session.events.delivery import PullRequestStarted
from polyharness.workspace.base_branch import branches_begun_on
from polyharness.workspace.changes import working_tree

_MOST_COMMITS = 250
_LONGEST_TITLE = 240


@dataclass(eq=False)
class Proposal:
    work: Work
    run: PullRun
    hosted: HostedRepo
    branches: Branches
    pull: PullRequest | None
    commits: list[tuple[str, str]] | None = None
    """Each SHA and subject that it adds to the base, oldest first. None until it has been submitted."""
    done: list[str] = field(default_factory=list)
    release: ProposedRelease | None = None
    """The one that has a say in the wording, if any has."""

    def prepare_release(self, home: Home, wording: Wording) -> tuple[str, str] | None:
        """If its release tool takes a note, and one was lacking: the working tree without it, and with it."""
        work, options = self.work, self.run.options
        if not (work.checkout and work.release_tools) or (self.pull and not self._may_go_on(self.pull)):
            return None
        check_checkout(work)
        if (tip := work.tip(work.address.url, self.branches.base)) is None:
            return None
        if not (releases := ProposedRelease.of(home, wording.session, work, options, tip)):
            return None
        self.release = releases[0]
        summary = self._summary(wording)
        if not (noted := [one.needs.tool.name for one in releases if one.write_note(summary)]):
            return None
        self.done += [f"wrote a release note for {name}" for name in dict.fromkeys(noted)]
        self.work = replace(work)
        return self.release.needs.tree, working_tree(work.checkout)

    def submit(self, wording: Wording) -> None:
        """Commit, push, and open the pull request if there is none."""
        work = self.work
        if self.pull and not self._may_go_on(self.pull):
            return
        check_checkout(work)
        assert work.checkout is not None
        if self.pull is None:
            self.branches = replace(self.branches, head=wording.branch(self.branches.head))
        tips = work.tips_as_surveyed(self.branches)
        if (base := tips.get(self.branches.base)) is None:
            raise PolyError(f"{work.name} has no branch {self.branches.base}.", hint="Name another with --base.")
        check_not_rewritten(work, "HEAD", self.branches.base, base)
        upload = Upload(work, self.run, self.hosted, self.branches, self.pull is not None, self.done, self.release)
        has_committed = upload.commit(wording, base) or upload.declare_release(wording, base, self._summary(wording))
        head = head_commit(work.checkout) or work.git.run("rev-parse", "HEAD")
        if self.pull is None and not has_committed and work.git.is_ancestor(head, base):
            return
        check_pins(work, head, base)
        upload.check_messages(wording, head, base, *filter(None, [tips.get(self.branches.head)]))
        head = upload.push_or_fork(head, base, tips.get(self.branches.head))
        self.branches = upload.branches
        self.commits = _commits_between(work.git, base, head)
        self.pull = self.pull or self._open(wording, base, head)
        self._note_down(self.pull, head)

    def link(self, wording: Wording) -> None:
        """Bring the description up to date, now that every sibling has its address."""
        if not self.pull or self.pull.state != "open" or self.pull.number is None:
            return
        pull = self.work.remote.pull(self.pull.number)  # Someone may have edited it in the last minute.
        blocks, title = wording.blocks(self._subjects, self._pushed_tree(self.pull)), self._given_title(wording)
        if self.commits is None:  # Left out of this run, it only learns of its siblings.
            blocks, title = replace(blocks, about=None), ""
        elif self.release:
            title = self.release.title(title) if title else self.release.retitled(pull.title, self._summary(wording))
        body, kept = updated_body(pull.body, blocks)
        self.pull = replace(pull, title=title or pull.title, body=body)
        if self.pull != pull:
            self.work.remote.edit_pull(pull, title=self.pull.title, body=body)
            self.done += [] if "opened" in self.done else ["described"]
        if kept:
            progress.notice(f"{pull.url}: someone edited the {' and '.join(kept)} part, so it was left alone.")

    def invite_review(self) -> None:
        if not self.pull or self.pull.state != "open":
            return
        if self.run.options.ready and self.pull.draft:
            self.work.remote.mark_ready(self.pull)
            self.done.append("marked ready")
        reviewers = [name.removeprefix("@") for name in self.run.options.reviewers]
        if reviewers and self.work.is_plain:
            progress.notice(f"{self.work.name} is plain git, so nobody was asked to review it.")
        elif reviewers:
            self._request_reviews(self.pull, reviewers)

    def as_sibling(self) -> Sibling:
        url, branch = (self.pull.url, self.pull.branches.head) if self.pull else (None, None)
        return Sibling(self.work.name, self.work.address.host, self.hosted.visibility, True, url, branch)

    @property
    def _subjects(self) -> list[str]:
        return [subject for _, subject in self.commits or ()]

    def _pushed_tree(self, pull: PullRequest) -> str | None:
        """A forge can take a moment to show a push."""
        if self.commits:
            return self.work.git.tree_of(self.commits[-1][0])
        return self.work.record.tree if self.work.record and self.work.record.head_sha == pull.head_sha else None

    def _given_title(self, wording: Wording) -> str:
        return shorten(wording.discreet(self.run.redactor.redact(self.run.options.title or "")), _LONGEST_TITLE)

    def _summary(self, wording: Wording) -> str:
        """The whole change in a line, before its commit is made."""
        earlier = (
            [message.partition("\n")[0] for message in reversed(self.release.needs.messages)] if self.release else []
        )
        given = self.run.redactor.redact(self.run.options.message or "").partition("\n")[0]
        paths = self.work.status.uncommitted
        to_come = [wording.commit_message(given, paths, is_first=True)] if paths else []
        return self._given_title(wording) or wording.title([*earlier, *to_come])

    def _request_reviews(self, pull: PullRequest, reviewers: Sequence[str]) -> None:
        names = ", ".join(reviewers)
        try:
            self.work.remote.request_reviews(pull, reviewers)
        except ForgeError as error:
            if error.status not in (404, 422):
                raise
            hint = "Give --reviewer a user, or an ORG/TEAM, that can read the repo and is not the author."
            raise PolyError(f"Cannot ask {names} to review. {error.message}", hint=hint) from error
        self.done.append(f"asked {names} to review")

    def _may_go_on(self, pull: PullRequest) -> bool:
        return pull.state == "open" or self._may_follow(pull)

    def _may_follow(self, ended: PullRequest) -> bool:
        """Whether to open another in its place."""
        if ended.state == "merged" and not self.work.is_ahead_of(ended):
            return False
        if not self.run.options.new and not self.work.is_plain:
            first = "Run `poly update`, and open" if ended.state == "merged" else "Reopen it, or open"
            problem = "was merged, and there is newer work" if ended.state == "merged" else "is closed"
            raise PolyError(f"{ended.url} {problem}.", hint=f"{first} another with `poly pr --new`.")
        self.pull = None
        return True

    def _open(self, wording: Wording, base: str, head: str) -> PullRequest:
        work, options = self.work, self.run.options
        if work.is_plain:  # The branch that was just pushed is all there is to it.
            return PullRequest(None, None, "open", self.branches, head, base_sha=base)
        title = self._given_title(wording) or wording.title(self._subjects)
        title = self.release.title(title) if self.release else title
        body = new_body(wording.blocks(self._subjects, work.git.tree_of(head)), read_template(work.git, base))
        self.run.record(PullRequestStarted(repo=work.name))
        try:
            pull = work.remote.open_pull(self.branches, title, body, draft=not options.ready)
        except ForgeError:
            # It may have been opened all the same: by this request, by an earlier run, or by a coworker.
            if (found := work.remote.find_pull(self.branches)) is None or found.state != "open":
                raise
            return found
        if not options.ready and not pull.draft:
            progress.notice(f"{work.name} does not support drafts, so {pull.url} is an ordinary pull request.")
        self.done.append("opened")
        return pull

    def _note_down(self, pull: PullRequest, head: str) -> None:
        before = self.work.record
        if before is None or (before.number, before.head_sha, before.base) != (pull.number, head, pull.branches.base):
            commits = [sha for sha, _ in self.commits or ()][-_MOST_COMMITS:]
            self.run.record(pull_request_event(self.work, pull, head, commits))


def survey(work: Work, run: PullRun, adopting: PullLink | None) -> Proposal:
    hosted = work.remote.describe()
    if hosted.archived:
        raise PolyError(f"{work.name} is archived.", hint=f"Unarchive it, or run `poly remove {work.name}`.")
    base = run.options.base or _base_branch(work)
    branches = Branches(work.repo.branch, base)
    pull = _adopted(work, adopting) if adopting else work.current_pull(branches)
    if pull and (pull.state == "open" or not run.options.new):
        # Plain git needs no --new for the next one, which goes wherever the work is based now.
        branches = replace(pull.branches, base=base) if work.is_plain and pull.state != "open" else pull.branches
    if run.options.base not in (None, branches.base):
        progress.notice(f"{work.name} still merges into {branches.base}: --base is for new pull requests.")
    if not branches.fork and branches.head in (branches.base, work.repo.default_branch):
        raise PolyError(
            f"The work in {work.name} would be pushed straight to {branches.head}.",
            hint="Change `branch` in config.toml, and open another session.",
        )
    return Proposal(work, run, hosted, branches, pull, done=["adopted"] if adopting else [])


def _commits_between(git: Git, base: str, head: str) -> list[tuple[str, str]]:
    subject = (git.message_if_on(head, base) or "").partition("\n\n")[0].strip()
    if subject and "\n" not in subject:
        return [(head, subject)]
    log = git.fields("log", "-z", "--reverse", "--no-show-signature", "--format=%H %s", f"{base}..{head}", "--")
    return [(sha, subject) for sha, _, subject in (entry.partition(" ") for entry in log)]


def _adopted(work: Work, link: PullLink) -> PullRequest:
    pull = work.remote.pull(link.number)
    if pull.state != "open":
        raise PolyError(f"{pull.url} is {pull.state}.", hint="Only an open pull request can be adopted.")
    return pull


def _base_branch(work: Work) -> str:
    """Work that began on a release branch goes back to that branch."""
    repo = work.repo
    if repo.base_branch or not work.checkout:
        return repo.lands_on
    holders = branches_begun_on(work.git, repo.base_sha, repo.default_branch, own=[repo.branch])
    if len(holders) > 1:
        raise PolyError(
            f"The base of {work.name} is not on {repo.default_branch}, but on {' and '.join(holders[:5])}.",
            hint=f"Choose one with `poly pr --repo {work.name} --base BRANCH`.",
        )
    return holders[0]
