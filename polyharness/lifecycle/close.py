"""Finishing a session and freeing its disk space. Its log stays, and so does whatever cannot be made again."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.files import BusyError
from polyharness.base.parallel import for_each
from polyharness.handoff.checkpoint import take_checkpoint
from polyharness.handoff.kept import describe, put_away_workspace
from polyharness.handoff.left_out import loose_files
from polyharness.handoff.publish import publish_if_due, shared_repos
from polyharness.services.record import stop_services
from polyharness.session.events.work import SessionClosed
from polyharness.session.footprint import record_footprints
from polyharness.session.local import LocalSession, short_id
from polyharness.session.occupancy import workspace_alone
from polyharness.session.pull_requests import deliveries
from polyharness.session.state import Session, SessionRepo
from polyharness.supervisor.prompting import refuse_while_agents_work, stop_agents
from polyharness.verify.status import discard_experiments
from polyharness.workspace.keeping.inventory import unsaved_work

_PATIENCE_SECONDS = 5
_FORCING = "With --force, poly continues and keeps that work on this machine only."


@dataclass(frozen=True)
class Closed:
    id: str
    name: str
    removed: Path | None
    kept: list[str]
    """What no remote has, and so stays on this machine until `poly resume` brings it back."""


def close_session(local: LocalSession, *, force: bool = False) -> Closed:
    if not force:
        refuse_while_agents_work(local)
    stop_agents(local)  # First, since what they run holds the workspace too.
    stop_services(local)
    try:
        with workspace_alone(local, seconds=_PATIENCE_SECONDS):
            return _close(local, force)
    except BusyError as error:
        raise PolyError("Another poly command is still using this session's workspace.", hint=error.hint) from error


def _close(local: LocalSession, force: bool) -> Closed:
    if not force:
        refuse_while_agents_work(local)  # One may have been prompted during the wait.
    session, workspace = local.state(), local.workspace
    shared = saved_by_sharing(local) if workspace else set()
    if workspace and not force:
        refuse_to_put_away(local, session, shared=shared)
    record_footprints(local)
    if not session.closed:
        local.record(SessionClosed())
    kept = []
    if workspace:
        if isinstance(failure := publish_if_due(local, final=True, tell=progress.notice), PolyError):
            progress.notice(f"The store does not know yet that the session is closed. {failure.message}")
        progress.step("Removing the workspace")
        kept = put_away_workspace(local, session, pushed_heads(session))
    discard_experiments(local)
    return Closed(session.id, session.name, workspace, list(map(describe, kept)))


def saved_by_sharing(local: LocalSession) -> set[str]:
    """Take a checkpoint, and name the repos that a store holds just as they are now."""
    failures = take_checkpoint(local).failures
    return shared_repos(local) - failures.keys()


def pushed_heads(session: Session) -> dict[str, str]:
    """A pull request keeps its commits when its branch is deleted."""
    return {pull.repo: pull.head_sha for pull in deliveries(session)}


def refuse_to_put_away(local: LocalSession, session: Session, *, shared: Collection[str]) -> None:
    refuse_unsaved_work(local, session, list(session.repos.values()), shared=shared)
    # The lead works in the workspace's own folder, and may have left something there.
    if loose := loose_files(workspace := local.require_workspace(), session):
        raise PolyError(
            f"{workspace} has files that belong to no repo: {', '.join(loose)}.",
            hint=f"Move them elsewhere. {_FORCING}",
        )


def refuse_unsaved_work(
    local: LocalSession, session: Session, repos: Sequence[SessionRepo], *, shared: Collection[str]
) -> None:
    """It would be kept, but whoever finishes with work that nobody else can see has usually forgotten it."""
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
            f"There is work here that exists nowhere else: {'; '.join(faults)}.",
            hint=f"Push it, or run `poly share -s {short_id(session.id)}`, which lists anything that it cannot share. "
            + _FORCING,
        )
