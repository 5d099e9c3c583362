"""A session that undoes what another has landed."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.parallel import for_each
from polyharness.base.text import shorten
from polyharness.config import load_config
from polyharness.delivery.conventional import Convention
from polyharness.delivery.landing.commits import is_landing_commit, span_of
from polyharness.delivery.landing.route import Route
from polyharness.delivery.release_needs import ReleaseNeeds, declared_level
from polyharness.delivery.work import Work, work_of
from polyharness.ecosystems.registry import release_tools_for
from polyharness.ecosystems.release_tools import Level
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
from polyharness.workspace.identity import adopt_identity

Span = tuple[str, str]
"""The commits before and after a change."""
State = Literal["reverted", "conflicts", "already_undone"]


@dataclass(frozen=True)
class Undone:
    repo: str
    merge_sha: str
    state: State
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
        raise PolyError(f"No part of {session.name} has landed.", hint="To abandon it, run `poly close`.")
    if gone := _merged_and_gone(session):
        progress.notice(
            "Not reverted, because they were removed from the session after they merged: "
            f"{shorten(', '.join(gone), 500)}."
        )
    spans = {repo: [_span_of(work[repo], pull) for pull in pulls] for repo, pulls in merged.items()}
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
        source, name, checkout = work[repo], repos[repo].name, undoing.checkout(repos[repo])
        if source.is_in_place:  # That clone need not be indexed.
            adopt_identity(checkout, source.checkout)
        declared = declared_level(session, repo)
        message = _for_release_tool(message, checkout, source, spans[repo], declared, is_upstream=name in upstreams)
        undone.append(Undone(name, merges[0], *_undo(Git(checkout), source, spans[repo], message)))
    return Reverting(opened, renamed, undone)


def _merged_pulls(session: Session, work: dict[str, Work]) -> dict[str, list[PullRequest]]:
    merged = {}
    for repo, pulls in for_each(work, lambda name: _merges_of(session, work[name]), doing="Reading merges").items():
        if isinstance(pulls, PolyError):  # Reverting some repos and missing another would be worse than none.
            raise pulls
        if not pulls:
            continue
        base = pulls[0].branches.base
        merged[repo] = [pull for pull in pulls if pull.branches.base == base]
        for pull in (pull for pull in pulls if pull.branches.base != base):  # A session has one branch of a repo.
            other = f"{(pull.merge_sha or '')[:10]} on {pull.branches.base}"
            progress.notice(f"{repo} is reverted on {base} only. Its earlier merge, {other}, stays.")
    return merged


def _merged_and_gone(session: Session) -> list[str]:
    return sorted({seen.repo for seen in session.every(CiSeen) if seen.merge_sha} - session.repos.keys())


def _merges_of(session: Session, work: Work) -> list[PullRequest]:
    """Newest first. A repo can have a pull request that follows an earlier, merged one."""
    records = [event for event in session.every(PullRequestSet) if event.repo == work.name]
    numbers = dict.fromkeys(event.number for event in reversed(records) if event.number is not None)
    pulls = [work.current_pull(), *map(work.remote.pull, list(numbers)[1:])]
    if work.is_plain:  # One branch serves them all, so only the log knows of the earlier ones.
        for seen in reversed(session.every(CiSeen)):
            record = next((one for one in reversed(records) if one.order < seen.order), None)
            if record and seen.repo == work.name and seen.head_sha:
                branches = Branches(record.branch, record.base)
                pulls.append(PullRequest(None, None, "merged", branches, seen.head_sha, merge_sha=seen.merge_sha))
    return list({pull.merge_sha: pull for pull in pulls if pull and pull.merge_sha}.values())


def _span_of(work: Work, pull: PullRequest) -> Span:
    """After a fast-forward the branch also holds what it took from its base, which is other people's work."""
    before, after = span_of(work, pull)
    if pull.merge_sha != pull.head_sha:
        return before, after
    base = re.escape(pull.branches.base)
    log = ("log", "-z", "--merges", "--first-parent", "--no-show-signature", "--format=%P %B", f"{before}..{after}")
    starts = [pull.base_sha]
    for entry in work.git.fields(*log, "--"):
        _, merged, message = entry.split(" ", 2)
        if is_landing_commit(message) or re.match(rf"Merge [\w -]*branch '(\S+/)?{base}'", message):
            starts.append(merged)
    for start in starts:
        if start and start != after and work.git.is_ancestor(before, start) and work.git.is_ancestor(start, after):
            before = start
    return before, after


def _for_release_tool(
    message: str, checkout: Path, source: Work, spans: list[Span], declared: Level, *, is_upstream: bool
) -> str:
    """Undoing a fix is a fix. Undoing a breaking change breaks, and so does taking away a feature that others use."""
    git = source.git
    tools = release_tools_for(checkout, {path for span in spans for path in git.changes(*span)})
    if not tools:
        return message
    needs = [ReleaseNeeds(tool, git, before, after, git.tree_of(after)) for tool in tools for before, after in spans]
    level = max(max(one.level(declared), one.carried()) for one in needs)
    if level == Level.MINOR:
        level = Level.MAJOR if is_upstream else Level.PATCH
    return Convention(tools[0], level).message(message)


def _check_nothing_purged_returns(work: Work, branch: str, spans: list[Span]) -> None:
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
                    "the rewrite removed.",
                    hint="Open a session with `poly new`, and undo the change by hand.",
                )


def _at_its_base(work: Work, pull: PullRequest) -> str:
    is_default = pull.branches.base == work.repo.default_branch
    return work.repo.url if is_default else f"{work.repo.url}@{pull.branches.base}"


def _undo(git: Git, source: Work, spans: list[Span], message: str) -> tuple[State, list[str]]:
    """A merge, a squash and a rebase are each reverted as one commit that holds its whole change."""
    ends = [commit for span in spans for commit in span]
    git.run("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--", source.checkout or "", *ends)
    # These are thrown away, so they need no identity, and no signature for which a key would have to be touched.
    scratch = ("-c", "user.name=poly", "-c", "user.email=poly@localhost", "commit-tree", "-m", "The change to undo")
    wholes = [git.run(*scratch, "-p", before, git.tree_of(after)) for before, after in spans]
    if source.forges.config.pull_requests.sign_off and (ident := git.attempt("var", "GIT_COMMITTER_IDENT")):
        message += f"\n\nSigned-off-by: {ident.rpartition('>')[0]}>"
    try:
        git.run("revert", "--no-commit", *wholes)
    except GitError:
        if not (conflicts := git.fields("diff", "-z", "--name-only", "--diff-filter=U")):
            raise
        _offer_message(git, message)  # Git's own would be about a commit that exists only here.
        return "conflicts", conflicts
    tree = git.run("write-tree")
    git.run("revert", "--quit")
    if tree == git.tree_of("HEAD"):
        return "already_undone", []
    try:
        git.run("reset", "--quiet", "--soft", git.commit_tree(tree, ["HEAD"], message))
    except GitError as error:  # Stopping here would leave a session that undoes only some of the repos.
        _offer_message(git, message)
        progress.notice(f"The revert of {source.name} is staged. Fix this, and run `git commit` there: {error.cause}")
    return "reverted", []


def _offer_message(git: Git, message: str) -> None:
    """For the next commit that a person or an agent makes."""
    assert git.path is not None
    (git.path / git.run("rev-parse", "--git-path", "MERGE_MSG")).write_text(f"{message}\n", encoding="utf-8")
