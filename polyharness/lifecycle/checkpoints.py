"""A session's earlier checkpoints, and opening one as a session of its own."""

from dataclasses import dataclass, replace
from datetime import datetime

from polyharness.base.errors import PolyError
from polyharness.base.files import remove_tree
from polyharness.base.home import Home
from polyharness.base.parallel import for_each
from polyharness.config import load_config
from polyharness.git import Git
from polyharness.handoff.checkpoint import own_snapshot, take_checkpoint
from polyharness.handoff.locate import fetch_session
from polyharness.handoff.parts import private_parts
from polyharness.handoff.rebuild import Rebuilt, check_out
from polyharness.handoff.reference import add_reference
from polyharness.handoff.share_state import editing_share_state, read_share_state
from polyharness.handoff.versions import Versions
from polyharness.lifecycle.resume import Resumed, nothing_restored, report
from polyharness.session.draft import draft_folder
from polyharness.session.events.handoff import CheckpointTaken, SnapshotShared
from polyharness.session.events.turns import TurnStarted
from polyharness.session.events.work import SessionStarted
from polyharness.session.local import LocalSession, new_id, short_id
from polyharness.session.lookup import local_session
from polyharness.session.naming import branch_name, workspace_name
from polyharness.session.state import Session, SessionRepo, added, fold
from polyharness.workspace.snapshot.model import Snapshot


@dataclass(frozen=True)
class CheckpointView:
    id: str
    time: datetime
    author: str
    after: str | None
    """The last prompt before it."""
    shared: bool


def list_checkpoints(home: Home, source: str) -> list[CheckpointView]:
    """Those that can be opened here, oldest first: this machine's own, and others' that were shared."""
    local = fetch_session(home, source, whole=False)
    session, views = local.state(), []
    shared = {version.checkpoint for version in session.every(SnapshotShared)}
    prompts: dict[str, str] = {}
    for event in session.events:
        if isinstance(event, TurnStarted):
            prompts[event.writer] = event.prompt
        elif isinstance(event, CheckpointTaken) and (event.checkpoint in shared or _is_here(local, event)):
            is_shared = event.checkpoint in shared
            views.append(
                CheckpointView(event.checkpoint, event.at, str(event.author), prompts.get(event.writer), is_shared)
            )
    return views


def resume_at(home: Home, source: str, checkpoint: str) -> Resumed:
    """Open a checkpoint as a new session that references the first, whose workspace is not touched."""
    origin = fetch_session(home, source, whole=True)
    session = origin.state()
    taken = _find(origin, session, checkpoint)
    then = fold(event for event in session.events if event.order <= taken.order)
    id, name = new_id(), f"{session.name[:60]}-at-{taken.checkpoint}"
    branch = branch_name(load_config(home).branch, name, id)
    workspace = home.workspaces / workspace_name(name, id)
    with draft_folder(home.workspaces) as checkouts, draft_folder(home.sessions) as folder:

        def open_one(repo: SessionRepo) -> Rebuilt:
            versions, path = Versions.of(origin, session, repo), checkouts / repo.folder
            wanted = _state_at(versions, taken)
            try:
                differences, new_base = check_out(versions, path, wanted)
            except PolyError:
                remove_tree(path)
                raise
            if Git(path).branch() == repo.branch:  # Pushing it must not move the first session's branch.
                Git(path).run("branch", "--move", "--", branch)
            return Rebuilt(None, True, wanted if isinstance(wanted, SnapshotShared) else None, differences, new_base)

        opened = for_each(then.repos.values(), open_one, doing="Restoring")
        results = {repo.name: result for repo, result in opened.items()}
        if not (done := {repo: result for repo, result in opened.items() if isinstance(result, Rebuilt)}):
            raise nothing_restored(results)
        repos = [replace(repo, base_sha=one.new_base or repo.base_sha) for repo, one in done.items()]
        draft = LocalSession(home, id, folder)
        draft.record(
            SessionStarted(session=id, name=name, branch=branch, intent=session.intent),
            *(added(replace(repo, branch=branch)) for repo in repos),
        )
        draft.set_workspace(workspace.name)
        _inherit_share_state(draft, origin, is_foreign=not _is_here(origin, taken))
        checkouts.rename(workspace)
        folder.rename(home.sessions / id)
    local = local_session(home, id)
    add_reference(local, origin)
    take_checkpoint(local)
    return report(local, results)


def _find(local: LocalSession, session: Session, prefix: str) -> CheckpointTaken:
    shared = {version.checkpoint for version in session.every(SnapshotShared)}
    found = [event for event in session.every(CheckpointTaken) if prefix and event.checkpoint.startswith(prefix)]
    hint = f"`poly resume {short_id(local.id)} --checkpoints` lists those that can be opened."
    if len(found) != 1:
        raise PolyError(f"{prefix} does not match exactly one checkpoint of this session.", hint=hint)
    if found[0].checkpoint not in shared and not _is_here(local, found[0]):
        raise PolyError(f"The checkpoint {prefix} was not shared, so only {found[0].author} has it.", hint=hint)
    return found[0]


def _is_here(local: LocalSession, taken: CheckpointTaken) -> bool:
    return all(map(private_parts(local).has, taken.snapshots.values()))


def _state_at(versions: Versions, taken: CheckpointTaken) -> Snapshot | SnapshotShared | None:
    digest = taken.snapshots.get(versions.repo.name)
    if digest is None:
        return None
    if private_parts(versions.local).has(digest):
        return own_snapshot(versions.local, digest)
    if made := [version for version in versions.shared if version.checkpoint == taken.checkpoint]:
        return made[-1]
    basis = versions.basis(taken.writer, until=taken.order)
    return basis[0] if basis else None


def _inherit_share_state(local: LocalSession, origin: LocalSession, *, is_foreign: bool) -> None:
    """The same code must not reach other readers, or run unasked, by way of a copy."""
    theirs = read_share_state(origin)
    with editing_share_state(local) as share_state:
        share_state.meant_for = theirs.store or theirs.meant_for
        share_state.private = theirs.private or theirs.forgotten
        share_state.untrusted = theirs.untrusted or is_foreign
