"""What is known of a repo before anything is done to it."""

from polyharness.base.errors import PolyError
from polyharness.delivery.pull_links import PullLink
from polyharness.delivery.pulls.options import Run
from polyharness.delivery.pulls.proposal import Proposal
from polyharness.delivery.pulls.rewritten import branches_with
from polyharness.delivery.work import Work
from polyharness.forges import PullRequest
from polyharness.forges.model import Branches
from polyharness.workspace.history import former_tips

_TRACKED = "refs/remotes/origin/"


def survey(work: Work, run: Run, adopting: PullLink | None) -> Proposal:
    hosted = work.remote.describe()
    if hosted.archived:
        raise PolyError(f"{work.name} is archived.", hint=f"Unarchive it, or run `poly remove {work.name}`.")
    base = run.options.base or (work.record.base if work.record else _base_branch(work))
    branches = Branches(work.repo.branch, base)
    pull = _adopted(work, adopting) if adopting else work.current_pull(branches)
    if pull and (pull.state == "open" or not run.options.new):
        branches = pull.branches
    if run.options.base not in (None, branches.base):
        run.progress.notice(f"{work.name} still merges into {branches.base}: --base is for new pull requests.")
    if not branches.fork and branches.head in (branches.base, work.repo.default_branch):
        raise PolyError(
            f"The work in {work.name} would be pushed straight to {branches.head}.",
            hint="Change `branch` in config.toml, and open another session.",
        )
    return Proposal(work, run, hosted, branches, pull, done=["adopted"] if adopting else [])


def _adopted(work: Work, link: PullLink) -> PullRequest:
    pull = work.remote.pull(link.number)
    if pull.state != "open":
        raise PolyError(f"{pull.url} is {pull.state}.", hint="Only an open pull request can be adopted.")
    return pull


def _base_branch(work: Work) -> str:
    """Work that began on a release branch goes back to that branch."""
    repo = work.repo
    default = _TRACKED + repo.default_branch
    if not work.checkout or work.git.is_ancestor(repo.base_sha, default) or not work.git.commit_of(default):
        return repo.default_branch
    if any(work.git.is_ancestor(repo.base_sha, tip) for tip in former_tips(work.git, default)):
        return repo.default_branch  # It was rewritten, and older branches still hold what it dropped.
    holders = sorted(branches_with(work, repo.base_sha) - {repo.branch, "HEAD"})
    if len(holders) > 1:
        raise PolyError(
            f"The base of {work.name} is not on {repo.default_branch}, but on {' and '.join(holders[:5])}.",
            hint=f"Say which with `poly pr --repo {work.name} --base BRANCH`.",
        )
    return holders[0] if holders else repo.default_branch
