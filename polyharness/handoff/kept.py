"""A session's keep: what `close` and `remove` took out of its workspace. It is never published."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.parallel import for_each, successes
from polyharness.base.text import shorten
from polyharness.session.events.work import RepoRemoved
from polyharness.session.local import LocalSession
from polyharness.session.state import Session, SessionRepo, added, fold
from polyharness.workspace.keeping.keep import Keep, Kept

CLOSE, REMOVE = "close", "remove"


def keep_of(local: LocalSession) -> Keep:
    return Keep(local.folder / "kept")


def put_away_workspace(local: LocalSession, session: Session, pushed: Mapping[str, str]) -> list[Kept]:
    """`pushed` has the last commit of each repo that is known to have reached its remote."""
    workspace = local.require_workspace()
    repos = {repo.folder: repo for repo in session.repos.values()}

    def put_away(path: Path) -> Kept | None:
        if repo := repos.get(path.name):
            return put_away_checkout(local, repo, by=CLOSE, pushed=filter(None, [pushed.get(repo.name)]))
        return keep_of(local).put_away(path, by=CLOSE)

    kept: list[Kept] = []
    while paths := sorted(workspace.iterdir()):  # An editor may save something meanwhile.
        kept += filter(None, successes(for_each(paths, put_away)))
    workspace.rmdir()
    return kept


def put_away_checkout(local: LocalSession, repo: SessionRepo, *, by: str, pushed: Iterable[str] = ()) -> Kept | None:
    """Of a person's own clone, only the link goes."""
    path = local.require_workspace() / repo.folder
    if path.is_symlink() or not path.exists():
        path.unlink(missing_ok=True)
        return None
    return keep_of(local).put_away(path, by=by, pushed=[repo.base_sha, *pushed], repo=repo.name)


def kept_checkouts(local: LocalSession, repo: SessionRepo) -> Iterator[Path]:
    """Newest first."""
    paths = (one.files / repo.folder for one in reversed(keep_of(local).entries()) if one.record.repo == repo.name)
    return (path for path in paths if (path / ".git").is_dir())


def bring_back_workspace(local: LocalSession, workspace: Path) -> list[Kept]:
    """What `close` took, as far as its place is free."""
    if waiting := [one for one in keep_of(local).entries() if one.record.by == CLOSE]:
        workspace.mkdir(parents=True, exist_ok=True)
        local.set_workspace(workspace.name)
    return [one for one in reversed(waiting) if one.bring_back(workspace)]


def take_back_removed(local: LocalSession) -> None:
    """Each removed repo that has a kept checkout rejoins as it last was, for `bring_back_workspace` to put in place."""
    session = local.state()
    latest = {one.record.repo: one for one in keep_of(local).entries() if one.record.by == REMOVE}
    for name, removal in {event.repo: event for event in session.every(RepoRemoved)}.items():
        repo = fold(event for event in session.events if event.order < removal.order).repos.get(name)
        if repo is None or name not in latest:
            continue
        if any(name == other.name or repo.folder == other.folder for other in session.repos.values()):
            raise PolyError(
                f"Another checkout has taken the place of {name}.",
                hint=f"The removed one is {latest[name].files / repo.folder}. Copy what you need from there.",
            )
        latest[name].relabel(by=CLOSE)
        local.record(added(repo))


def describe(kept: Kept) -> str:
    name, what = ", ".join(kept.record.names), ", ".join(kept.record.only_copies)
    return name if name == what else f"{name} ({shorten(what, 300)})"
