"""`poly new`."""

from typing import Annotated

import typer

from polyharness.cli import terminal
from polyharness.cli.options import AsJson
from polyharness.cli.output import emit
from polyharness.cli.overview import show_session
from polyharness.home import Home
from polyharness.operations.new import new_session
from polyharness.operations.show import view_session

commands = typer.Typer()


@commands.command()
def new(
    name: Annotated[str | None, typer.Argument(help="By default, taken from the intent.")] = None,
    repos: Annotated[list[str] | None, typer.Option("--repo", "-r", metavar="REPO[@REV]", help="A repo.")] = None,
    intent: Annotated[str | None, typer.Option(help="What the work is for. Every agent is told.")] = None,
    no_launch: Annotated[bool, typer.Option("--no-launch", help="Start no agent.")] = False,
    no_setup: Annotated[bool, typer.Option("--no-setup", help="Install no dependencies.")] = False,
    as_json: AsJson = False,
) -> None:
    """Open a session over several repos, each at a pinned commit."""
    with terminal.progress() as progress:
        opened = new_session(Home.from_environment(), repos or [], name=name, intent=intent, progress=progress)
    emit(view_session(opened.session), as_json, show_session)
