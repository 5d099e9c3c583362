"""Running a command in a session's checkouts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from polyharness.base.errors import PolyError, UsageError
from polyharness.config import load_config
from polyharness.ecosystems import environment_for
from polyharness.handoff.trust import is_trusted
from polyharness.runner.own_commands import OwnShell
from polyharness.services.record import variables_for
from polyharness.session.local import LocalSession
from polyharness.session.occupancy import workspace_in_use
from polyharness.session.state import SessionRepo


@dataclass(frozen=True)
class Execution:
    repo: str
    exit_code: int | None
    stdout: str | None = None
    stderr: str | None = None
    error: PolyError | None = None
    """Why the command could not start."""


def execute(
    local: LocalSession,
    command: Sequence[str],
    repos: Sequence[str] = (),
    *,
    capture: bool = True,
    starting: Callable[[str], None] = lambda repo: None,
) -> Iterator[Execution]:
    """One repo after the other, a read-only one only if named. A command given as one word goes to the shell."""
    if not command:
        raise UsageError("There is no command to run.", hint="Put it after `--`, as in `poly exec -- git status`.")
    with workspace_in_use(local):
        local.require_workspace()
        session = local.state()
        for repo in session.select(repos) if repos else session.writable_repos:
            starting(repo.name)
            try:
                yield _execute_in(local, repo, ["sh", "-c", command[0]] if len(command) == 1 else command, capture)
            except PolyError as error:
                yield Execution(repo.name, None, error=error)


def _execute_in(local: LocalSession, repo: SessionRepo, command: Sequence[str], capture: bool) -> Execution:
    folder, variables = local.checkout(repo), {"POLY_REPO": repo.name}
    if is_trusted(local):  # Or `git status` could run a program that someone else left in `.venv/bin`.
        settings = load_config(local.home).for_repo(repo)
        variables |= environment_for(folder, settings) | variables_for(local, settings.needs)
    done = OwnShell(folder, variables).run(command, capture=capture)
    return Execution(repo.name, done.returncode, done.stdout, done.stderr)
