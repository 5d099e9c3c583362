"""How much of a session's change a person has checked."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from polyharness.errors import PolyError
from polyharness.git import Git
from polyharness.session.events.memory import FileReviewed, FootprintRecorded
from polyharness.session.local import LocalSession
from polyharness.session.state import Session, SessionRepo
from polyharness.workspace.changes import working_tree


@dataclass(frozen=True)
class ChangedFile:
    repo: str
    path: str
    reviewed_by: str | None


def changed_files(local: LocalSession, session: Session) -> list[ChangedFile]:
    """A mark clears when its file changes. With no checkout here to compare, marks count as they were left."""
    marks = [mark for mark in session.every(FileReviewed) if mark.author.agent is None]
    by_content = {(mark.repo, mark.path, mark.blob): mark.author.person for mark in marks}
    by_path = {(mark.repo, mark.path): mark.author.person for mark in marks}
    checkouts, files = local.checkouts(session), []
    for repo in session.writable_repos:
        if repo.name in checkouts:
            blobs = _blobs(checkouts[repo.name], repo).items()
            files += [ChangedFile(repo.name, path, by_content.get((repo.name, path, blob))) for path, blob in blobs]
        else:
            paths = {path for one in session.every(FootprintRecorded) if one.repo == repo.name for path in one.paths}
            files += [ChangedFile(repo.name, path, by_path.get((repo.name, path))) for path in sorted(paths)]
    return files


def mark_reviewed(local: LocalSession, places: Sequence[Path]) -> list[ChangedFile]:
    """Every changed file at or under `places`, as it is now."""
    session = local.state()
    local.require_workspace()
    checkouts = local.checkouts(session)
    changed = {
        checkouts[repo.name] / path: FileReviewed(repo=repo.name, path=path, blob=blob)
        for repo in session.writable_repos
        if repo.name in checkouts
        for path, blob in _blobs(checkouts[repo.name], repo).items()
    }
    chosen: dict[Path, FileReviewed] = {}
    for place in places:
        # A changed link is itself the file meant, so only the folders above it are resolved.
        where = place.resolve() if place.is_dir() else place.parent.resolve() / place.name
        under = {file: mark for file, mark in changed.items() if file.is_relative_to(where) or where == local.workspace}
        if not under:
            raise PolyError(f"The session has changed nothing at {place}.", hint="`poly review` lists what it changed.")
        chosen |= under
    local.record(*chosen.values())
    return changed_files(local, local.state())


def _blobs(checkout: Path, repo: SessionRepo) -> dict[str, str | None]:
    fields = Git(checkout).fields("diff-tree", "-r", "-z", "--no-renames", repo.base_sha, working_tree(checkout))
    blobs = (about.split()[3] for about in fields[::2])
    paths = (path.encode(errors="replace").decode() for path in fields[1::2])
    return {path: blob if blob.strip("0") else None for path, blob in zip(paths, blobs, strict=True)}
