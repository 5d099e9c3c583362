"""`poly mcp`, `poly connect` and `poly native`."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polyharness.base.errors import UsageError
from polyharness.base.home import Home
from polyharness.base.text import plural
from polyharness.cli import terminal
from polyharness.cli.options import AsJson, SessionRef
from polyharness.cli.output import ExitCode, emit, say
from polyharness.session.local import LocalSession, short_id
from polyharness.session.lookup import find_session

if TYPE_CHECKING:
    from polyharness.native.lead import NativeRun
    from polyharness.native.settings import Registration

commands = typer.Typer()


@commands.command()
def mcp(
    session: Annotated[
        str | None,
        typer.Option(
            "--session",
            "-s",
            metavar="ID",
            help="The session. Defaults to the current folder's session, or one that the agent opens later.",
        ),
    ] = None,
    repo: Annotated[str | None, typer.Option("--repo", "-r", help="Serve this repo's agent, not the lead.")] = None,
    agent: Annotated[
        str | None, typer.Option(help="The name of the calling agent, recorded as the author of what it writes.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run poly's MCP server on stdin and stdout, for an agent."""
    from polyharness.base.sdk_import import lazy_models
    from polyharness.mcp.caller import Caller
    from polyharness.supervisor.client import Supervisor

    with lazy_models():
        from polyharness.mcp.server import build_server, skip_abandoned_probe

    home = Home.from_environment()
    local = find_session(home, session) if session or repo else None
    name = local.state().repo(repo).name if local and repo else None
    if local:  # Some agents start a server with almost no variables, but forges and redaction need the person's.
        os.environ.update(Supervisor(local).environment() | os.environ)
    server = build_server(Caller(home, Path.cwd(), local, name, agent))
    skip_abandoned_probe()
    server.run()


@commands.command()
def connect(
    agent: Annotated[str, typer.Argument(help="The agent to connect: claude, codex, gemini or opencode.")],
    undo: Annotated[bool, typer.Option("--undo", help="Remove poly's MCP server from the agent's settings.")] = False,
    as_json: AsJson = False,
) -> None:
    """Add poly's MCP server to an agent, so that any conversation with it can start a session."""
    from polyharness.native.settings import connect_agent

    emit(connect_agent(agent, undo=undo), as_json, _show_connection)


@commands.command()
def native(
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[-- ARGS]", help="Arguments to pass to the agent.")
    ] = None,
    agent: Annotated[str | None, typer.Option(help="The agent to run: claude, codex or opencode.")] = None,
    session: SessionRef = None,
    as_json: AsJson = False,
) -> None:
    """Lead the session from an agent's own terminal UI."""
    from polyharness.cli.trusting import session_to_run_in

    launch_native(session_to_run_in(session), agent, arguments or (), as_json=as_json)


def choose_native(home: Home, agent: str | None, arguments: Sequence[str] = ()) -> str:
    """The agent whose UI will start. Raises if it could not, so call this before opening a session for it."""
    from polyharness.native.lead import native_choices

    names = native_choices(home, agent)
    if not arguments and not terminal.is_interactive():
        raise UsageError("An agent's own UI needs a terminal.", hint="Without a terminal, use `poly run`.")
    return names[terminal.choose("Which agent?", names, flag="--agent") if len(names) > 1 else 0]


def launch_native(
    local: LocalSession, agent: str | None, arguments: Sequence[str] = (), *, as_json: bool = False
) -> None:
    """Returns when the person leaves the agent's UI."""
    from polyharness.native.lead import run_native

    agent = choose_native(local.home, agent, arguments)
    sys.stdout.flush()
    run = run_native(local, agent, arguments, stdout=sys.stderr.fileno() if as_json else None)
    emit(run, as_json, _show_run)
    if run.exit_code:
        raise typer.Exit(ExitCode.FAILED)


def _show_connection(connection: "Registration") -> None:
    agent, path = connection.agent, connection.path
    if not connection.connected:
        say(f"Removed poly's tools from {path}." if connection.changed else f"{agent} was not connected.")
        return
    say(f"Added poly's tools to {path}." if connection.changed else f"{path} already has poly's tools.")
    say(f'Start {agent} in a repo and say, for example, "add the ui repo to this session".')
    say((f"To undo: poly connect {agent} --undo", "dim"))


def _show_run(run: "NativeRun") -> None:
    for problem in run.problems:
        say(("note: ", "yellow"), problem, stderr=True)
    if run.exit_code:
        say(f"{run.agent} exited with status {run.exit_code}.")
    id = short_id(run.session)
    say(f"Recorded {plural(run.turns, 'turn')}. See `poly show {id}`, or continue with `poly native -s {id}`.")
