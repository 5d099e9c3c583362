"""What a session changed in each repo. Search and blame use it to find the session once its branch is gone."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.git import Git
from polyharness.redaction import Secret
from polyharness.session.events.memory import FootprintRecorded
from polyharness.session.local import LocalSession
from polyharness.session.state import Session, SessionRepo
from polyharness.workspace.changes import changed_files, working_tree
from polyharness.workspace.hunks import Hunk, hunks_between, hunks_of
from polyharness.workspace.objects import read_objects
from polyharness.workspace.snapshot.withhold import secret_in

_MOST_COMMITS = 200
_MOST_PATHS = 500


def record_footprints(local: LocalSession) -> None:
    if news := unrecorded_footprints(local, local.state(), to_publish=True):
        local.record(*news)


def unrecorded_footprints(
    local: LocalSession, session: Session, *, to_publish: bool = False
) -> list[FootprintRecorded]:
    """What the checkouts here show and the log does not. A checkout that cannot be read adds nothing.

    A guess at a line can be checked against its hash, so a file with a new secret gets none that may be published.
    """
    checkouts = local.checkouts(session)
    news = []
    for repo in session.writable_repos:
        if repo.name not in checkouts:
            continue
        known = [event for event in session.every(FootprintRecorded) if event.repo == repo.name]
        with suppress(PolyError):
            paths, commits, hunks = _measure(checkouts[repo.name], repo)
            recorded = {one for event in known for one in event.fingerprints}
            hunks = [hunk for hunk in hunks if not recorded.issuperset((hunk.fingerprint, *hunk.samples))]
            if to_publish:
                hunks = _without_secret_files(local, Git(checkouts[repo.name]), repo.base_sha, hunks)
            new = FootprintRecorded(
                repo=repo.name,
                paths=sorted(paths.difference(*(event.paths for event in known))),
                commits=sorted(commits.difference(*(event.commits for event in known))),
                fingerprints=sorted({one for hunk in hunks for one in (hunk.fingerprint, *hunk.samples)} - recorded),
            )
            if new.paths or new.commits or new.fingerprints:
                news.append(new)
    return news


def _measure(path: Path, repo: SessionRepo) -> tuple[set[str], set[str], list[Hunk]]:
    git = Git(path)
    # Whatever was merged or rebased in from the base branch is other people's work.
    fork = git.merge_base("HEAD", git.tracking(repo.lands_on))
    start = fork if fork and git.is_ancestor(repo.base_sha, fork) else repo.base_sha
    commits = _commits_since(git, start)
    if start != repo.base_sha:
        commits |= _commits_since(git, repo.base_sha) & _committed_here(git)
    tree = working_tree(path)
    in_commits = hunks_of(git, sorted(commits))
    paths = {change.path for change in changed_files(path, start, tree)} | {hunk.path for hunk in in_commits}
    hunks = [*in_commits, *(hunks_between(git, start, tree) if paths else ())]
    return {_storable(name) for name in sorted(paths)[:_MOST_PATHS]}, commits, hunks


def _without_secret_files(local: LocalSession, git: Git, base: str, hunks: list[Hunk]) -> list[Hunk]:
    """A hunk that only takes a secret out again is a hash of it too, so all of a file's hunks go together."""
    files = sorted({(hunk.path, hunk.blob) for hunk in hunks if hunk.blob.strip("0")})
    secret = {
        path
        for (path, _), content in zip(files, read_objects(git, (blob for _, blob in files)), strict=True)
        if secret_in(local.redactor, content, path, partial(_secrets_at, local, git, base, path))
    }
    return [hunk for hunk in hunks if hunk.path not in secret]


def _secrets_at(local: LocalSession, git: Git, commit: str, path: str) -> list[Secret]:
    return local.redactor.secrets_in(git.attempt("cat-file", "blob", f"{commit}:{path}") or "")


def _commits_since(git: Git, start: str) -> set[str]:
    if git.pinned("HEAD") == start:
        return set()
    return set(git.run("rev-list", "--no-merges", f"--max-count={_MOST_COMMITS}", f"{start}..HEAD", "--").split())


def _committed_here(git: Git) -> set[str]:
    reflog = git.attempt("reflog", "show", "--no-show-signature", "--format=%H %gs", "HEAD", "--") or ""
    return {sha for sha, _, action in (row.partition(" ") for row in reflog.split("\n")) if action.startswith("commit")}


def _storable(name: str) -> str:
    """As the log will spell a name that is not UTF-8, so that it is recorded only once."""
    return name.encode(errors="replace").decode()
