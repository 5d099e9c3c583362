"""A session that undoes what another has landed."""

from dataclasses import dataclass
from typing import Literal

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.parallel import for_each
from polyharness.base.text import shorten
from polyharness.config import load_config
from polyharness.delivery.landing.commits import span_of
from polyharness.delivery.landing.route import Route
from polyharness.delivery.work import Work, work_of
from polyharness.forges import Forges, PullRequest
from polyharness.forges.model import Branches
from polyharness.git import Git, GitError
from polyharness.lifecycle.new import Opened, new_session
from polyharness.repos.address import Address
from polyharness.session.events.delivery import CiSeen, PullRequestSet
from polyharness.session.events.landing import RevertOpened
from polyharness.session.events.work import PlanSet
from polyharness.session.local import LocalSession, short_id
from polyharness.session.state import Session


@dataclass(frozen=True)
class Undone:
    repo: str
    merge_sha: str
    state: Literal["reverted", "conflicts", "already_undone"]
    conflicts: list[str]


@dataclass(frozen=True)
class Reverting:
    opened: Opened
    waves: list[list[str]]
    repos: list[Undone]


def revert(local: LocalSession, *, name: str | None = None) -> Reverting:
    """Commits each repo's revert on its latest base branch, in a new session. Nothing is pushed."""
    local.require_workspace()
    session = local.state()
    waves = Route.of(local).order.waves
    work = work_of(local, session, Forges(load_config(local.home)))
    merged = _merged_pulls(session, work)
    if not merged:
        raise PolyError(f"Nothing of {session.name} has landed.", hint="To give it up, run `poly close`.")
    if gone := _merged_and_gone(session):
        progress.notice(f"Not reverted, since they merged and then left the session: {shorten(', '.join(gone), 500)}.")
    spans = {repo: [span_of(work[repo], pull) for pull in pulls] for repo, pulls in merged.items()}
    for repo, pulls in merged.items():
        _check_nothing_purged_returns(work[repo], pulls[0].branches.base, spans[repo])
    opened = new_session(
        local.home,
        [_at_its_base(work[repo], pulls[0]) for repo, pulls in merged.items()],
        name=name or f"revert-{session.name}",
        intent=f"Revert {session.name}" + (f": {session.intent}" if session.intent else ""),
        references=[local.id],
    )
    undoing = opened.session
    by_identity = {Address.parse(repo.url).identity: repo for repo in undoing.state().repos.values()}
    repos = {repo: by_identity[work[repo].address.identity] for repo in merged}
    reverse = [names for wave in reversed(waves) if (names := [repo for repo in wave if repo in merged])]
    renamed = [[repos[repo].name for repo in wave] for wave in reverse]
    # Taking a change away breaks whoever has adopted it, which is why consumers go first.
    upstreams = [repo for wave in renamed[1:] for repo in wave]
    undoing.record(RevertOpened(session=local.id, waves=renamed), PlanSet(breaking=upstreams))
    undone = []
    for repo in (repo for wave in reverse for repo in wave):
        merges = [pull.merge_sha or "" for pull in merged[repo]]
        message = f"Revert {session.name}\n\nThis undoes {' and '.join(merges)}, of the session {short_id(local.id)}."
        git = Git(undoing.checkout(repos[repo]))
        undone.append(Undone(repos[repo].name, merges[0], *_undo(git, work[repo], spans[repo], message)))
    return Reverting(opened, renamed, undone)


def _merged_pulls(session: Session, work: dict[str, Work]) -> dict[str, list[PullRequest]]:
    merged = {}
    for repo, pulls in for_each(work, lambda name: _merges_of(session, work[name]), doing="Reading merges").items():
        if isinstance(pulls, PolyError):  # Reverting some repos and missing another would be worse than none.
            raise pulls
        if pulls:
            merged[repo] = pulls
    return merged


def _merged_and_gone(session: Session) -> list[str]:
    return sorted({seen.repo for seen in session.every(CiSeen) if seen.merge_sha} - session.repos.keys())


def _merges_of(session: Session, work: Work) -> list[PullRequest]:
    """Newest first. A repo can have a pull request that follows an earlier, merged one."""
    records = [event for event in session.every(PullRequestSet) if event.repo == work.name]
    numbers = dict.fromkeys(event.number for event in reversed(records) if event.number is not None)
    pulls = [work.current_pull(), *map(work.remote.pull, list(numbers)[1:])]
    if work.is_plain:  # One branch serves them all, so only the log knows of the earlier ones.
        pulls += [
            PullRequest(
                None, None, "merged", Branches(records[-1].branch, records[-1].base), sha, merge_sha=seen.merge_sha
            )
            for seen in reversed(session.every(CiSeen))
            if records and seen.repo == work.name and (sha := seen.head_sha)
        ]
    return list({pull.merge_sha: pull for pull in pulls if pull and pull.merge_sha}.values())


def _check_nothing_purged_returns(work: Work, branch: str, spans: list[tuple[str, str]]) -> None:
    """A revert brings back files as they were. A base that was rewritten since may have been rid of just those."""
    git, base = work.git, work.tip(work.address.url, branch)
    for before, after in spans:
        if base is None or git.is_ancestor(before, base):
            continue
        rows = git.fields("diff-tree", "-r", "-z", "--raw", "--no-renames", "--diff-filter=a", before, after, "--")
        for details, path in zip(rows[::2], rows[1::2], strict=True):
            search = ("log", "-1", "--format=%H", "--no-show-signature", "--diff-merges=first-parent", "--no-patch")
            if not git.run(*search, f"--find-object={details.split()[2]}", base, "--", f":(literal){path}"):
                raise PolyError(
                    f"{branch} of {work.name} was rewritten, and a revert would bring back a version of {path} that "
                    "it dropped.",
                    hint="Open a session with `poly new`, and undo the change by hand.",
                )


def _at_its_base(work: Work, pull: PullRequest) -> str:
    is_default = pull.branches.base == work.repo.default_branch
    return work.repo.url if is_default else f"{work.repo.url}@{pull.branches.base}"


def _undo(
    git: Git, source: Work, spans: list[tuple[str, str]], message: str
) -> tuple[Literal["reverted", "conflicts", "already_undone"], list[str]]:
    """A merge, a squash and a rebase are each reverted as one commit that holds its whole change."""
    ends = [commit for span in spans for commit in span]
    git.run("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--", source.checkout or "", *ends)
    wholes = [git.commit_tree(git.tree_of(after), [before], "The change to undo") for before, after in spans]
    try:
        git.run("revert", "--no-commit", *wholes)
    except GitError:
        if not (conflicts := git.fields("diff", "-z", "--name-only", "--diff-filter=U")):
            raise
        # Or `git revert --continue` would offer a message about a commit that exists only here.
        assert git.path is not None
        (git.path / git.run("rev-parse", "--git-path", "MERGE_MSG")).write_text(f"{message}\n", encoding="utf-8")
        return "conflicts", conflicts
    tree = git.run("write-tree")
    git.run("revert", "--quit")
    if tree == git.tree_of("HEAD"):
        return "already_undone", []
    git.run("reset", "--quiet", "--soft", git.commit_tree(tree, ["HEAD"], message))
    return "reverted", []
