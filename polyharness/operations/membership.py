"""Bringing a repo into a session that is under way, and dropping one."""

from dataclasses import dataclass
from pathlib import Path

from polyharness.errors import PolyError
from polyharness.files import locked, remove_tree
from polyharness.operations.checkouts import check_out, wanted_repo
from polyharness.operations.close import refuse_to_lose_work
from polyharness.progress import SILENT, Progress
from polyharness.repos.address import Address
from polyharness.session.draft import draft_folder
from polyharness.session.events import Author
from polyharness.session.events.work import RepoRemoved
from polyharness.session.local import LocalSession
from polyharness.session.state import SessionRepo


@dataclass(frozen=True)
class Added:
    repo: SessionRepo
    path: Path
    is_own: bool
    """Whether it comes from the person's own sources. If not, ask before running its code."""


def add_repo(
    local: LocalSession,
    text: str,
    *,
    read_only: bool = False,
    author: Author | None = None,
    progress: Progress = SILENT,
) -> Added:
    """`text` is a name, `owner/name`, a URL or a package that the session uses, with an optional `@REV`."""
    workspace = local.require_workspace()
    wanted = wanted_repo(local.home, text, read_only=read_only)
    with locked(local.folder / "membership.lock"), draft_folder(local.home.workspaces) as draft:
        session = local.state()
        for repo in session.repos.values():
            if Address.parse(repo.url).identity == wanted.repo.address.identity:
                hint = f"To pin another revision, first drop it with `poly remove {repo.name}`."
                raise PolyError(f"{repo.name} is already in this session.", hint=hint)
        taken = [path.name for path in workspace.iterdir()]
        (event,) = check_out(
            local.home, [wanted], draft, branch=session.branch, beside=session, taken=taken, progress=progress
        )
        (draft / event.folder).rename(workspace / event.folder)
        local.record(event, author=author)
    return Added(local.state().repos[event.repo], workspace / event.folder, wanted.repo.indexed)


def remove_repo(local: LocalSession, name: str, *, force: bool = False) -> SessionRepo:
    """A checkout that joined in place is left where it is."""
    with locked(local.folder / "membership.lock"):
        session = local.state()
        repo = session.repo(name)
        if not force:
            refuse_to_lose_work(local, session, [repo])
        local.record(RepoRemoved(repo=repo.name))
        if workspace := local.workspace:
            remove_tree(workspace / repo.folder)
    return repo
