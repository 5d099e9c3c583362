"""Opening and updating a session's pull requests."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

from polyharness.base import progress
from polyharness.base.errors import PolyError, UsageError
from polyharness.base.files import locked
from polyharness.base.parallel import for_each
from polyharness.base.text import shorten
from polyharness.config import load_config
from polyharness.delivery.ci.explaining import explained
from polyharness.delivery.ci.status import AT_ONCE, PullStatus
from polyharness.delivery.ci.vector import Vector, vector_of
from polyharness.delivery.holds.gate import refuse_if_held
from polyharness.delivery.later_versions import locked_instead
from polyharness.delivery.order import LandingOrder
from polyharness.delivery.policy import LandingPolicy
from polyharness.delivery.pull_links import PullLink
from polyharness.delivery.pulls.options import PullOptions, PullRun
from polyharness.delivery.pulls.proposal import Proposal, survey
from polyharness.delivery.pulls.releasing import ProposedRelease, verdicts_with_notes
from polyharness.delivery.pulls.wording import Sibling, Wording
from polyharness.delivery.work import Work, work_of
from polyharness.forges import Forges
from polyharness.forges.model import Visibility
from polyharness.forges.pacing import Clock
from polyharness.handoff.publish import publish_if_due
from polyharness.handoff.remotes import known_as
from polyharness.handoff.team_sessions import link_in
from polyharness.repos.address import Address
from polyharness.session.events import Author
from polyharness.session.events.delivery import LandingOrderSet
from polyharness.session.events.rollout import RolloutStarted
from polyharness.session.footprint import record_footprints
from polyharness.session.local import LocalSession
from polyharness.session.occupancy import needs_still_checkouts
from polyharness.session.rollout import NothingOpenError, Rollout
from polyharness.session.state import Session
from polyharness.workspace.changes import commit_subjects
from polyharness.workspace.identity import adopt_identity
from polyharness.workspace.strays import described

_BY_HAND = "To push one of them, commit it yourself."


@dataclass(frozen=True)
class Outgoing:
    repo: str
    branch: str
    commits: list[str]
    """Those that poly has not pushed yet, each as its short SHA and subject."""
    uncommitted: list[str]
    url: str | None
    """Of its pull request, if it has one."""
    left_out: list[str]
    """New files and folders that poly will not commit, each with what it is."""
    for_release: str | None
    """What poly will add for the repo's release tool."""


@dataclass(frozen=True)
class Proposed(Vector):
    done: dict[str, list[str]]
    """What this run did to each repo."""
    left_out: dict[str, list[str]]
    """What it did not commit."""
    unsent: list[str]
    """The repos for which it could not do its job. Red checks are no such failure."""


def outgoing_work(local: LocalSession, options: PullOptions) -> list[Outgoing]:
    """What `open_pull_requests` would send. No remote is asked. A checkout that cannot be read is left to that."""
    local.require_workspace()
    session = local.state()
    everything = work_of(local, session, Forges(load_config(local.home)))

    def read(work: Work) -> Outgoing | None:
        if not (work.checkout and (work.is_changed or work.left_out)):
            return None
        pushed = work.record and work.git.is_ancestor(work.record.head_sha, "HEAD") and work.record.head_sha
        commits = commit_subjects(work.checkout, pushed or work.repo.base_sha)
        branch, url = (work.record.branch, work.record.url) if work.record else (work.repo.branch, None)
        releases = ProposedRelease.of(local.home, session, work, options, work.repo.base_sha)
        lacks = "; ".join(one.lacks for one in releases if one.lacks)
        left_out = described(work.left_out, local.redactor)
        return Outgoing(work.name, branch, commits, work.status.uncommitted, url, left_out, lacks or None)

    found = for_each([everything[name] for name in _selected(session, options)], read)
    return [one for one in found.values() if isinstance(one, Outgoing)]


@needs_still_checkouts
def open_pull_requests(
    local: LocalSession,
    options: PullOptions | None = None,
    *,
    author: Author | None = None,
    clock: Clock | None = None,
) -> Proposed:
    """Commit, push, and open or update a pull request for each changed repo. One failure stops no other repo."""
    local.require_workspace()
    forges = Forges(load_config(local.home), clock)
    delivery = _deliver(local, forges, options or PullOptions(), author)
    record_footprints(local)
    progress.step("Reading checks")
    after = explained(PullStatus.take(local, forges))
    after.remember()
    vector = after.failing(delivery.errors).with_logs()
    # A forge that is down leaves `poly ci` pending, but has made this command fail.
    vector = vector_of(replace(one, state="failed") if one.repo in delivery.errors else one for one in vector.repos)
    strays = {name: delivery.work[name].left_out for name in delivery.selected}
    left_out = {name: described(paths, local.redactor) for name, paths in strays.items() if paths}
    return Proposed(
        vector.state,
        vector.repos,
        {name: one.done for name, one in delivery.proposals.items()},
        left_out,
        list(delivery.errors),
    )


def send_pull_requests(local: LocalSession, forges: Forges, options: PullOptions) -> dict[str, PolyError]:
    """The same, without reading their checks or measuring what changed. Returns the failures by repo."""
    return _deliver(local, forges, options, None).errors


def _deliver(local: LocalSession, forges: Forges, options: PullOptions, author: Author | None) -> "_Delivery":
    with locked(local.folder / "pr.lock"):
        run = PullRun(options, local.writer, local.redactor, partial(local.record, author=author))
        delivery = _Delivery(local, forges, run)
        delivery.survey()
        delivery.prepare_releases()
        delivery.submit()
        # The resume command in a pull request is of use only once the session is in its store.
        if isinstance(failure := publish_if_due(local, final=True, tell=progress.notice), PolyError):
            progress.notice(f"The session was not shared. {failure.message}")
        delivery.link()
    return delivery


class _Delivery:
    def __init__(self, local: LocalSession, forges: Forges, run: PullRun) -> None:
        self.local = local
        self.run = run
        self.session = local.state()
        self.work = work_of(local, self.session, forges)
        self.selected = _selected(self.session, run.options)
        self.adopting = _adoptions(self.work.values(), run.options)
        self.forges = forges
        self.settings = forges.config.pull_requests
        self.order = self._landing_order()
        self.proposals: dict[str, Proposal] = {}
        self.errors: dict[str, PolyError] = {}
        self.visibilities: dict[str, Visibility] = {}
        """Of the repos with no proposal."""
        self.locked: dict[str, list[str]] = {}
        """What each repo locks in place of a rollout's release."""
        self.still_locked: dict[str, list[str]] = {}

    def survey(self) -> None:
        rollout = Rollout.of(self.session)

        def look(name: str) -> None:
            work = self.work[name]
            if rollout and work.checkout and (name in self.selected or name in self.adopting):
                refuse_if_held(self.local, rollout, name, work.checkout)
                self.locked[name] = locked_instead(rollout.recipe.bump, work.checkout, work.repo.base_sha)
            if rollout and (target := rollout.targets.get(name)):
                self.still_locked[name] = target.still_locked or []
            if name in self.selected and (left_out := described(work.left_out, self.run.redactor)):
                progress.notice(f"Left out of {name}: {shorten(', '.join(left_out), 1000)}. {_BY_HAND}")
            if work.record or name in self.adopting or work.is_changed:
                self._renew_identity(work)
                self.proposals[name] = survey(work, self.run, self.adopting.get(name))

        self._for_each(self.work, look, "Looking at the remotes", workers=AT_ONCE)
        if any(proposal.hosted.visibility != "private" for proposal in self.proposals.values()):
            others = [name for name in self.session.repos if name not in self.proposals]
            read = for_each(others, self._visibility, workers=AT_ONCE)
            self.visibilities = {name: one for name, one in read.items() if not isinstance(one, PolyError)}

    def prepare_releases(self) -> None:
        trees: dict[str, tuple[str, str]] = {}

        def prepare(proposal: Proposal, wording: Wording) -> None:
            if change := proposal.prepare_release(self.local.home, wording):
                trees[proposal.work.name] = change

        self._for_each(self._active(self.proposals), self._worded(prepare), "Reading release tools")
        if verdicts := verdicts_with_notes(self.session, trees) if trees else []:
            self.local.record(*verdicts)
            self.session = self.local.state()

    def submit(self) -> None:
        """Upstreams go first, so that a consumer's `Depends-On` lines are there when its CI starts."""
        for wave in self.order.waves:
            self._for_each(self._active(wave), self._worded(Proposal.submit), "Pushing")

    def link(self) -> None:
        names = [name for name in self.proposals if name not in self.errors]
        self._for_each(names, self._worded(Proposal.link), "Linking")
        submitted = [name for name in self._active(names) if self.proposals[name].commits is not None]
        self._for_each(submitted, lambda name: self.proposals[name].invite_review(), "Linking")

    def _renew_identity(self, work: Work) -> None:
        """The clone may have been set up, or indexed, since the checkout was made. A rollout's checkouts are new."""
        if work.checkout and not work.is_in_place and not self.session.latest(RolloutStarted):
            adopt_identity(work.checkout, known_as(self.local.home, work.repo).clone)

    def _active(self, names: Iterable[str]) -> list[str]:
        wanted = {*self.selected, *self.adopting} - set(self.errors)
        return [name for name in names if name in wanted and name in self.proposals and self.work[name].checkout]

    def _for_each(self, names: Iterable[str], step: Callable[[str], None], doing: str, workers: int = 8) -> None:
        results = for_each(names, step, doing=doing, workers=workers)
        self.errors |= {name: error for name, error in results.items() if error}

    def _landing_order(self) -> LandingOrder:
        progress.step("Working out the landing order")
        checkouts = {name: work.checkout for name, work in self.work.items() if work.checkout}
        recorded = LandingOrder.recorded(self.session)
        if len(checkouts) < len(self.work) and set(recorded.repos) >= set(self.work):
            return recorded.over(self.work)  # A repo with no checkout here would seem to be tied to no other.
        order = LandingOrder.of_session(self.local.home, self.session, checkouts).over(self.work)
        if order != recorded:
            self.run.record(LandingOrderSet(waves=order.waves, upstreams=order.upstreams))
        return order

    def _worded(self, step: Callable[[Proposal, Wording], None]) -> Callable[[str], None]:
        """`step` for any one repo, with the others as they stand now."""
        siblings = {repo: self._sibling(repo) for repo in self.session.repos}
        everyone, link, in_public = list(siblings.values()), link_in(self.local.folder), self.settings.details_in_public
        return lambda name: step(
            self.proposals[name],
            Wording(
                self.session,
                self.order,
                siblings[name],
                everyone,
                link,
                in_public,
                self.locked.get(name, ()),
                self.still_locked.get(name, ()),
            ),
        )

    def _visibility(self, name: str) -> Visibility:
        address = self._address(name)
        forge = self.forges.at(address.host)
        return forge.remote(address.path).describe().visibility if forge else "private"

    def _address(self, name: str) -> Address:
        return Address.parse(self.session.repos[name].url)

    def _sibling(self, name: str) -> Sibling:
        """A repo whose visibility was not read counts as private."""
        if proposal := self.proposals.get(name):
            return proposal.as_sibling()
        record = self.work[name].record if name in self.work else None
        host, visibility = self._address(name).host, self.visibilities.get(name, "private")
        return Sibling(name, host, visibility, bool(record) or name in self.errors, record.url if record else None)


def _selected(session: Session, options: PullOptions) -> list[str]:
    """Unless they are named, a rollout's repos get their first push from the rollout, which knows its limits."""
    held = LandingPolicy.of(session).not_proposed
    repos = list(map(session.repo, options.repos)) or [one for one in session.writable_repos if one.name not in held]
    if held and not repos and not options.adopt:
        raise NothingOpenError(session)
    if read_only := [repo.name for repo in repos if repo.read_only]:
        raise UsageError(f"{read_only[0]} is read-only in this session.", hint="Leave it out of --repo.")
    return list(dict.fromkeys(repo.name for repo in repos))


def _adoptions(work: Iterable[Work], options: PullOptions) -> dict[str, PullLink]:
    by_identity = {one.address.identity: one.name for one in work} if options.adopt else {}
    links = [PullLink.parse(text) for text in options.adopt]
    if strangers := [link.repo for link in links if link.repo.identity not in by_identity]:
        hint = f"Add it with `poly add {strangers[0].url}`."
        raise PolyError(f"{strangers[0].name} is not among this session's writable repos.", hint=hint)
    return {by_identity[link.repo.identity]: link for link in links}
