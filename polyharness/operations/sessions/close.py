"""Finishing a session and freeing its disk space. Its log stays."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from polyharness.delivery.verify.status import discard_experiments
from polyharness.errors import PolyError
from polyharness.files import BusyError
from polyharness.handoff.checkpoint import take_checkpoint
from polyharness.handoff.publish import publish_if_due, shared_repos
from polyharness.operations.agents.prompting import stop_agents
from polyharness.operations.sessions.busy import refuse_while_agents_work
from polyharness.parallel import for_each
from polyharness.progress import SILENT, Progress
from polyharness.session.draft import discard
from polyharness.session.events.work import SessionClosed
from polyharness.session.footprint import record_footprints
from polyharness.session.local import LocalSession, short_id
from polyharness.session.occupancy import workspace_alone
from polyharness.session.state import Session, SessionRepo
from polyharness.workspace.unsaved import unsaved_work

_PATIENCE_SECONDS = 5
_CLUTTER = (
    ".DS_Store",
    ".claude",
    ".codex",
    ".gemini",
    ".opencode",
    ".idea",
    ".vscode",
    ".pytest_cache",
    ".ruff_cache",
)


@dataclass(frozen=True)
class Closed:
    id: str
    name: str
    removed: Path | None


def close_session(local: LocalSession, *, force: bool = False, progress: Progress = SILENT) -> Closed:
    if not force:
        refuse_while_agents_work(local)
    stop_agents(local)  # First, since what they run holds the workspace too.
    try:
        with workspace_alone(local, seconds=_PATIENCE_SECONDS):
            return _close(local, force, progress)
    except BusyError as error:
        raise PolyError("Another poly command is still using this session's workspace.", hint=error.hint) from error


def _close(local: LocalSession, force: bool, progress: Progress) -> Closed:
    if not force:
        refuse_while_agents_work(local)  # One may have been prompted during the wait.
    session, workspace = local.state(), local.workspace
    if workspace:
        take_checkpoint(local)
    if workspace and not force:
        refuse_to_lose_workspace(local, session, shared=shared_repos(local))
    record_footprints(local)
    if not session.closed:
        local.record(SessionClosed())
    if workspace:
        if isinstance(failure := publish_if_due(local, final=True), PolyError):
            progress.notice(f"The store does not know yet that the session is closed. {failure.message}")
        progress.step("Removing the workspace")
        discard(workspace)
    discard_experiments(local)
    return Closed(session.id, session.name, workspace)


def refuse_to_lose_workspace(local: LocalSession, session: Session, *, shared: Collection[str]) -> None:
    refuse_to_lose_work(local, session, list(session.repos.values()), shared=shared)
    _refuse_to_lose_loose_files(local.require_workspace(), session)


def refuse_to_lose_work(
    local: LocalSession, session: Session, repos: Sequence[SessionRepo], *, shared: Collection[str]
) -> None:
    """`shared` names the repos that a store holds as they are now, which is known only just after a checkpoint."""
    workspace = local.workspace
    ours = [repo for repo in repos if workspace and (workspace / repo.folder).exists() and not local.is_in_place(repo)]
    results = for_each(ours, lambda repo: unsaved_work(local.checkout(repo), repo.base_sha, shared=repo.name in shared))
    faults = [
        f"{repo.name} cannot be checked ({work.message})"
        if isinstance(work, PolyError)
        else f"{repo.name} has {', '.join(work)}"
        for repo, work in results.items()
        if work
    ]
    if faults:
        raise PolyError(
            f"This would delete work that exists nowhere else: {'; '.join(faults)}.",
            hint=f"Push it, or run `poly share -s {short_id(session.id)}`, which names what it cannot carry. "
            "--force discards it.",
        )


def _refuse_to_lose_loose_files(workspace: Path, session: Session) -> None:
    """The lead works in the workspace's own folder, and may have left something there."""
    folders = {*_CLUTTER, *(repo.folder for repo in session.repos.values())}
    if loose := sorted(path.name for path in workspace.iterdir() if path.name not in folders):
        raise PolyError(
            f"This would delete files in {workspace} that belong to no repo: {', '.join(loose)}.",
            hint="Move them elsewhere, or discard them with --force.",
        )
