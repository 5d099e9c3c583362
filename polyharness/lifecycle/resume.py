"""Rebuilding a session on this machine. It runs nobody's code: installing and agents come after, with consent."""

from dataclasses import dataclass

from polyharness.base.errors import PolyError, UsageError
from polyharness.base.files import remove_tree
from polyharness.base.home import Home
from polyharness.handoff.concerns import Concerns, concerns
from polyharness.handoff.kept import REMOVE, keep_of
from polyharness.handoff.left_out import WORKSPACE, left_out_by_writer
from polyharness.handoff.locate import fetch_session
from polyharness.handoff.publish import remind_to_share
from polyharness.handoff.rebuild import MINE, THEIRS, Rebuilt, rebuild
from polyharness.handoff.seal import WithheldPath
from polyharness.handoff.versions import OtherVersion, other_versions
from polyharness.lifecycle.installing import ToInstall
from polyharness.lifecycle.view import SessionView, view_session
from polyharness.linking.setup_state import read_state
from polyharness.session.events.handoff import SnapshotShared
from polyharness.session.events.work import SessionResumed
from polyharness.session.listing import session_ids
from polyharness.session.local import LocalSession, short_id
from polyharness.session.state import Session


@dataclass(frozen=True)
class Difference:
    repo: str
    path: str
    reason: str


@dataclass(frozen=True)
class SkippedRepo:
    repo: str
    error: PolyError


@dataclass(frozen=True)
class Resumed(SessionView):
    restored: list[str]
    """The repos that were checked out or moved to another version."""
    skipped: list[SkippedRepo]
    differences: list[Difference]
    withheld: list[WithheldPath]
    """What the author's machine kept back."""
    diverged: list[OtherVersion]
    concerns: Concerns | None
    """What to show the person before running anything here. None if there is no need to ask."""

    @property
    def to_install(self) -> ToInstall:
        """With what an earlier resume restored, and was not allowed to install or did not finish installing."""
        writable = {repo.name: repo.path for repo in self.repos if repo.path and not repo.read_only}
        pending = {name for name, path in writable.items() if not read_state(path).installed}
        return ToInstall([name for name in writable if self.concerns or name in {*self.restored, *pending}])


def resume(home: Home, source: str, *, take: str | None = None, removed: bool = False) -> Resumed:
    """`source` is an id, a name, a link or a file. `take` is `mine`, `theirs` or a shared checkpoint's id.

    With `removed`, the repos that were dropped with something of their own in them come back too.
    """
    known = session_ids(home)
    local = fetch_session(home, source, whole=True)
    session, had_workspace = local.state(), local.workspace is not None
    checkpoints = {version.checkpoint for version in session.every(SnapshotShared)}
    if take not in (None, MINE, THEIRS) and sum(id.startswith(take) for id in checkpoints) != 1:
        hint = f"Give `mine`, `theirs` or an id from `poly resume {short_id(local.id)} --checkpoints`."
        raise UsageError(f"{take} does not match exactly one shared checkpoint.", hint=hint)
    if had_workspace and any(take or not version.diverged for version in other_versions(local, session)):
        from polyharness.supervisor.prompting import stop_agents  # Slow to load, and rarely needed.

        stop_agents(local)
    results = rebuild(local, take=take, removed=removed)
    if local.workspace is None:
        if local.id not in known:
            remove_tree(local.folder)
        raise nothing_restored(results)
    if session.closed or not had_workspace:
        local.record(SessionResumed())
        remind_to_share(local)
    return report(local, results)


def report(local: LocalSession, results: dict[str, Rebuilt | PolyError]) -> Resumed:
    done = {repo: result for repo, result in results.items() if isinstance(result, Rebuilt)}
    session = local.state()
    return Resumed(
        **vars(view_session(local)),
        restored=[repo for repo, one in done.items() if one.changed],
        skipped=[SkippedRepo(repo, result) for repo, result in results.items() if isinstance(result, PolyError)],
        differences=[Difference(repo, *pair) for repo, one in done.items() for pair in one.differences.items()]
        + _left_out_by_others(local, session)
        + _still_kept(local),
        withheld=[
            WithheldPath(repo, file.path, file.reason)
            for repo, one in done.items()
            for file in (one.restored.withheld if one.restored else ())
        ],
        diverged=[version for version in other_versions(local, session) if version.repo in done],
        concerns=concerns(local),
    )


def _left_out_by_others(local: LocalSession, session: Session) -> list[Difference]:
    theirs = (paths for writer, paths in left_out_by_writer(session).items() if writer != local.writer)
    return [Difference(one.repo, one.path, f"left out: {one.reason}") for paths in theirs for one in paths]


def _still_kept(local: LocalSession) -> list[Difference]:
    return [
        Difference(WORKSPACE, name, f"something else is at that path, so it is still kept in {one.files}")
        for one in keep_of(local).entries()
        if one.record.by != REMOVE
        for name in one.record.names
    ]


def nothing_restored(results: dict[str, Rebuilt | PolyError]) -> PolyError:
    errors = {repo: error for repo, error in results.items() if isinstance(error, PolyError)}
    reasons = " ".join(f"{repo}: {error.message}" for repo, error in errors.items())
    return PolyError(f"No repo of the session could be restored. {reasons}", hint=next(iter(errors.values())).hint)
