"""`poly mcp`, `poly connect` and `poly native`."""

from pathlib import Path
from typing import Annotated

import typer

from polyharness.cli.options import AsJson
from polyharness.home import Home
from polyharness.session.lookup import find_session

commands = typer.Typer()


@commands.command()
def mcp(
    session: Annotated[
        str | None,
        typer.Option("--session", "-s", metavar="ID", help="By default, the current folder's, or one opened later."),
    ] = None,
    repo: Annotated[str | None, typer.Option("--repo", "-r", help="Serve this repo's agent, not the lead.")] = None,
    agent: Annotated[str | None, typer.Option(help="The calling agent's name, to sign what it writes.")] = None,
    as_json: AsJson = False,
) -> None:
    """Serve the tools to an agent, on stdin and stdout."""
    from polyharness.mcp.caller import Caller
    from polyharness.mcp.server import build_server

    home = Home.from_environment()
    local = find_session(home, session) if session or repo else None
    name = local.state().repo(repo).name if local and repo else None
    build_server(Caller(home, Path.cwd(), local, name, agent)).run()
