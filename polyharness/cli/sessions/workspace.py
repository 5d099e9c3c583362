"""A session's checkouts: `add`, `remove`, `update`, `exec`, `path` and `close`."""

from typing import Annotated

import typer

from polyharness.base.errors import UsageError
from polyharness.cli import terminal
from polyharness.cli.choosing import meant_session
from polyharness.cli.delivery.setup import install
from polyharness.cli.options import AsJson, NoSetup, References, Repos, SessionRef, TrustOrYes, named_session
from polyharness.cli.output import ExitCode, emit, print_json, say, show_error
from polyharness.handoff.reference import add_reference, find_reference
from polyharness.lifecycle.close import Closed, close_session
from polyharness.lifecycle.execute import execute
from polyharness.lifecycle.membership import add_repo, remove_repos
from polyharness.lifecycle.update import Update, update_session
from polyharness.lifecycle.view import view_session
from polyharness.session.local import short_id

commands = typer.Typer()

Force = Annotated[
    bool, typer.Option("--force", help="Continue even if there is unpushed work. That work is kept on this machine.")
]


@commands.command()
def add(
    repo: Annotated[
        str | None,
        typer.Argument(
            metavar="[REPO[@REV]]", help="A name, owner/name, a URL or a package that the session's repos use."
        ),
    ] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="Agents may read it, but not change it.")] = False,
    refs: References = None,
    no_setup: NoSetup = False,
    trust: TrustOrYes = False,
    session: SessionRef = None,
    as_json: AsJson = False,
) -> None:
    """Add another repo to the session, or an earlier session to build on."""
    local = meant_session(session)
    if not (repo or refs):
        raise UsageError("There is nothing to add.", hint="Name a repo, or a session with --ref.")
    with terminal.progress():
        earlier = [add_reference(local, find_reference(local.home, one)) for one in refs or ()]
    if not repo:
        emit(view_session(local), as_json, lambda _: say(f"It now builds on {', '.join(r.name for r in earlier)}."))
        return
    with terminal.progress():
        added = add_repo(local, repo, read_only=read_only)
    if not no_setup:
        install(local, added.to_install, trust=trust)
    how = f"{added.repo.base_sha[:10]}{', read-only' if added.repo.read_only else ''}"
    emit(view_session(local), as_json, lambda _: say("Added ", (added.repo.name, "bold"), f" at {how}: {added.path}"))


@commands.command()
def remove(
    repos: Annotated[list[str], typer.Argument(metavar="REPO...", help="The repos to remove.")],
    force: Force = False,
    session: SessionRef = None,
    as_json: AsJson = False,
) -> None:
    """Remove repos from the session, and delete their checkouts."""
    local = meant_session(session, to="Remove that from")
    with terminal.progress():
        removed = remove_repos(local, repos, force=force)
    emit(view_session(local), as_json, lambda _: say("Removed ", (", ".join(removed), "bold"), "."))


@commands.command()
def update(
    repos: Repos = None,
    base: Annotated[str | None, typer.Option(metavar="BRANCH", help="Follow this branch from now on.")] = None,
    session: SessionRef = None,
    as_json: AsJson = False,
) -> None:
    """Bring each repo up to date with the branch that it started from, keeping the session's work."""
    local = meant_session(session, to="Update")
    with terminal.progress():
        updates = update_session(local, repos or (), base=base)
    emit({"repos": updates}, as_json, lambda _: _show_updates(updates))
    raise typer.Exit(ExitCode.FAILED if any(one.error for one in updates) else ExitCode.DONE)


@commands.command("exec", context_settings={"allow_interspersed_args": False})
def exec_command(
    command: Annotated[
        list[str] | None,
        typer.Argument(metavar="-- COMMAND", help="The command to run. If it is one quoted argument, a shell runs it."),
    ] = None,
    repos: Repos = None,
    session: SessionRef = None,
    as_json: AsJson = False,
) -> None:
    """Run a command in every repo that is not read-only, or in those named."""
    local = meant_session(session, to="Run that in")

    def announce(repo: str) -> None:
        if not as_json and len(repos or ()) != 1:
            say((f"== {repo}", "bold cyan"))

    results = []
    for result in execute(local, command or (), repos or (), capture=as_json, starting=announce):
        results.append(result)
        if result.error and not as_json:
            show_error(result.error)
    failed = [result.repo for result in results if result.exit_code != 0]
    if as_json:
        print_json({"repos": results})
    elif failed:
        say(("Failed in ", "red"), ", ".join(failed), stderr=True)
    raise typer.Exit(ExitCode.FAILED if failed else ExitCode.DONE)


@commands.command()
def path(
    repo: Annotated[str | None, typer.Argument(help="The repo. Omit it for the path of the workspace itself.")] = None,
    session: SessionRef = None,
    as_json: AsJson = False,
) -> None:
    """Print the path of a checkout, as in `cd "$(poly path ui)"`."""
    local = meant_session(session)
    found = local.checkout(local.state().repo(repo)) if repo else local.require_workspace()
    emit({"path": found}, as_json, lambda _: say(str(found)))


@commands.command()
def close(
    id: Annotated[str | None, typer.Argument(metavar="[ID]", help="The same as --session.")] = None,
    force: Force = False,
    session: SessionRef = None,
    as_json: AsJson = False,
) -> None:
    """Finish a session: stop its agents and delete its checkouts. Files that exist nowhere else are kept."""
    local = meant_session(named_session(id, session), to="Close")
    with terminal.progress():
        closed = close_session(local, force=force)
    emit(closed, as_json, _show_closed)


def _show_closed(closed: Closed) -> None:
    say("Closed ", (closed.name, "bold"), ".")
    if closed.kept:
        say("Kept on this machine, since no remote has it:", *(f"\n  {line}" for line in closed.kept))
        say(f"`poly resume {short_id(closed.id)}` restores it, and `poly clean --force` deletes it.")


def _show_updates(updates: list[Update]) -> None:
    outcomes = {"current": "already up to date", "skipped": "not updated; name it with --repo to update it"}
    for one in updates:
        if one.error:
            say((one.repo, "bold"), ": ", (one.error.message, "red"), f" {one.error.hint or ''}")
        else:
            moved = f"moved from {one.old_base_sha[:10]} to {one.base_sha[:10]}, the tip of {one.branch}"
            say((one.repo, "bold"), f": {outcomes.get(one.state, moved)}")
