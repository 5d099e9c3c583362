"""Opening a session."""

from collections.abc import Sequence
from dataclasses import dataclass

from polyharness.config import load_config
from polyharness.errors import UsageError
from polyharness.files import remove_tree
from polyharness.home import Home
from polyharness.operations.checkouts import Skipped, check_out, wanted_repo
from polyharness.progress import SILENT, Progress
from polyharness.redaction import Redactor
from polyharness.session.draft import draft_folder
from polyharness.session.events.work import SessionStarted
from polyharness.session.local import LocalSession, new_id
from polyharness.session.lookup import local_session
from polyharness.session.naming import branch_name, session_name, workspace_name


@dataclass(frozen=True)
class Opened:
    session: LocalSession
    skipped: list[Skipped]


def new_session(
    home: Home,
    repos: Sequence[str],
    *,
    name: str | None = None,
    intent: str | None = None,
    progress: Progress = SILENT,
) -> Opened:
    """Either the whole session appears, or nothing does."""
    config = load_config(home)
    wanted = [wanted_repo(home, text) for text in repos]
    if not wanted:
        raise UsageError("A session needs at least one repo.", hint="Name some with --repo, or use --affected.")
    id = new_id()
    name = session_name(name, intent and Redactor.for_machine(home).redact(intent))
    branch = branch_name(config.branch, name, id)
    workspace = home.workspaces / workspace_name(name, id)
    with draft_folder(home.workspaces) as checkouts, draft_folder(home.sessions) as folder:
        added, skipped = check_out(home, wanted, checkouts, branch=branch, progress=progress)
        if not added:
            raise skipped[0].error
        draft = LocalSession(home, id, folder)
        draft.record(SessionStarted(session=id, name=name, branch=branch, intent=intent), *added)
        draft.set_workspace(workspace.name)
        checkouts.rename(workspace)
        try:
            folder.rename(home.sessions / id)
        except BaseException:
            remove_tree(workspace)
            raise
    return Opened(local_session(home, id), skipped)
