"""`poly new`. What a flag switches off is not even imported, so that a bare checkout is quick."""

from typing import Annotated

import typer

from polyharness.cli import terminal
from polyharness.cli.options import AsJson, NoSetup, Trust
from polyharness.cli.output import emit, say
from polyharness.cli.overview import show_session
from polyharness.home import Home
from polyharness.operations.new import new_session
from polyharness.operations.show import view_session
from polyharness.session.local import LocalSession, short_id

commands = typer.Typer()


@commands.command()
def new(
    name: Annotated[str | None, typer.Argument(help="By default, taken from the intent.")] = None,
    repos: Annotated[
        list[str] | None,
        typer.Option("--repo", "-r", metavar="REPO[@REV]", help="A name, URL or path. Can be repeated."),
    ] = None,
    affected: Annotated[
        list[str] | None, typer.Option(metavar="PKG[@VERSION]", help="Its producer, and all that depend on it.")
    ] = None,
    intent: Annotated[str | None, typer.Option(help="What the work is for. Every agent is told.")] = None,
    agent: Annotated[str | None, typer.Option(help="The session's agent, such as claude.")] = None,
    no_launch: Annotated[bool, typer.Option("--no-launch", help="Open no conversation.")] = False,
    no_setup: NoSetup = False,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """Open a session over several repos, each at a pinned commit."""
    home = Home.from_environment()
    with terminal.progress() as progress:
        opened = new_session(
            home, repos or (), name=name, intent=intent, affected=affected or (), agent=agent, progress=progress
        )
    if not no_setup:
        from polyharness.cli.installing import install

        install(opened.session, [*opened.own, *opened.foreign], foreign=[] if trust else opened.foreign)
    emit(view_session(opened.session), as_json, show_session)
    if not as_json:
        _launch(opened.session, converse=not no_launch and terminal.is_interactive())


def _launch(local: LocalSession, *, converse: bool) -> None:
    say()
    if converse:
        from polyharness.cli import agents_conversation

        agents_conversation.converse(local)
    else:
        say(("Next: ", "dim"), f'poly run -s {short_id(local.id)} "..."')
