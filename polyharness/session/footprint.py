"""What a session changed in each repo. Search and blame use it to find the session once its branch is gone."""

from contextlib import suppress
from pathlib import Path

from polyharness.errors import PolyError
from polyharness.git import Git
from polyharness.session.events.memory import FootprintRecorded
from polyharness.session.local import LocalSession
from polyharness.session.state import Session, SessionRepo
from polyharness.workspace.changes import changed_files, working_tree
from polyharness.workspace.hunks import hunks_between, hunks_of

_MOST_COMMITS = 200
_MOST_PATHS = 500


def record_footprints(local: LocalSession) -> None:
    if news := unrecorded_footprints(local, local.state()):
        local.record(*news)


def unrecorded_footprints(local: LocalSession, session: Session) -> list[FootprintRecorded]:
    """What the checkouts here show and the log does not. A checkout that cannot be read adds nothing."""
    checkouts = local.checkouts(session)
    news = []
    for repo in session.writable_repos:
        if repo.name not in checkouts:
            continue
        known = [event for event in session.every(FootprintRecorded) if event.repo == repo.name]
        with suppress(PolyError):
            paths, commits, fingerprints = _measure(checkouts[repo.name], repo)
            new = FootprintRecorded(
                repo=repo.name,
                paths=sorted(paths.difference(*(event.paths for event in known))),
                commits=sorted(commits.difference(*(event.commits for event in known))),
                fingerprints=sorted(fingerprints.difference(*(event.fingerprints for event in known))),
            )
            if new.paths or new.commits or new.fingerprints:
                news.append(new)
    return news


def _measure(path: Path, repo: SessionRepo) -> tuple[set[str], set[str], set[str]]:
    git = Git(path)
    # Whatever was merged or rebased in from the default branch is other people's work.
    fork = git.attempt("merge-base", "HEAD", f"refs/remotes/origin/{repo.default_branch}")
    start = fork if fork and git.is_ancestor(repo.base_sha, fork) else repo.base_sha
    commits = _commits_since(git, start)
    if start != repo.base_sha:
        commits |= _commits_since(git, repo.base_sha) & _committed_here(git)
    tree = working_tree(path)
    in_commits = hunks_of(git, sorted(commits))
    paths = {change.path for change in changed_files(path, start, tree)} | {hunk.path for hunk in in_commits}
    hunks = (*in_commits, *hunks_between(git, start, tree))
    fingerprints = {one for hunk in hunks for one in (hunk.fingerprint, *hunk.samples)}
    return {_storable(name) for name in sorted(paths)[:_MOST_PATHS]}, commits, fingerprints


def _commits_since(git: Git, start: str) -> set[str]:
    return set(git.run("rev-list", "--no-merges", f"--max-count={_MOST_COMMITS}", f"{start}..HEAD", "--").split())


def _committed_here(git: Git) -> set[str]:
    reflog = git.attempt("reflog", "show", "--no-show-signature", "--format=%H %gs", "HEAD", "--") or ""
    return {sha for sha, _, action in (row.partition(" ") for row in reflog.split("\n")) if action.startswith("commit")}


def _storable(name: str) -> str:
    """As the log will spell a name that is not UTF-8, so that it is recorded only once."""
    return name.encode(errors="replace").decode()
