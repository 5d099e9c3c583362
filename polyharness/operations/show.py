"""A session at a glance."""

from dataclasses import dataclass
from pathlib import Path

from polyharness.errors import PolyError
from polyharness.parallel import for_each
from polyharness.session.local import LocalSession
from polyharness.workspace.checkout import read_status


@dataclass(frozen=True)
class RepoView:
    name: str
    path: Path | None
    url: str
    branch: str | None
    """As git has it now, so None for a detached HEAD. With no checkout, the session's branch."""
    base_sha: str
    head_sha: str | None
    read_only: bool


@dataclass(frozen=True)
class SessionView:
    id: str
    name: str
    intent: str | None
    path: Path | None
    link: str | None
    repos: list[RepoView]


def view_session(local: LocalSession) -> SessionView:
    session = local.state()
    checkouts = local.checkouts(session)
    statuses = for_each(checkouts, lambda name: read_status(checkouts[name]))
    repos = []
    for repo in session.repos.values():
        status = statuses.get(repo.name)
        branch, head = (
            (repo.branch, None) if not status or isinstance(status, PolyError) else (status.branch, status.head_sha)
        )
        repos.append(
            RepoView(repo.name, checkouts.get(repo.name), repo.url, branch, repo.base_sha, head, repo.read_only)
        )
    return SessionView(session.id, session.name, session.intent, local.workspace, None, repos)
