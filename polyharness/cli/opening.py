"""`poly open`, and the way into the app for the other commands."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polyharness.base.errors import UsageError
from polyharness.base.home import Home
from polyharness.cli.options import AsJson, SessionRef, named_session
from polyharness.cli.output import say
from polyharness.cli.terminal import can_open_app

if TYPE_CHECKING:
    from polyharness.session.local import LocalSession
    from polyharness_tui.screens.page import Page

commands = typer.Typer()


@commands.command("open")
def open_command(
    id: Annotated[
        str | None,
        typer.Argument(
            help="The session to open. Defaults to the current folder's session, or else the list of sessions."
        ),
    ] = None,
    session: SessionRef = None,
    as_json: AsJson = False,
) -> None:
    """Open the full-screen app. Quitting leaves the agents running."""
    if as_json or not can_open_app():
        hint = "`poly show`, `poly review` and `poly attach` give the same as text or JSON."
        raise UsageError("The app needs a terminal, and does not support --json.", hint=hint)
    home, reference = Home.from_environment(), named_session(id, session)
    if _is_plain_to_see(home, reference):
        from polyharness_tui.screens.opening import OpeningScreen

        run_app(home, lambda: OpeningScreen(reference))
    elif reference:
        from polyharness.session.lookup import find_session

        open_app(find_session(home, reference))
    else:
        open_app()


def open_app(local: "LocalSession | None" = None, *, prompt: str = "") -> None:
    """On that session, or else on Home, where Enter resumes one."""
    home = local.home if local else Home.from_environment()
    run_app(home, lambda: _first_page(home, local, prompt))


def run_app(home: Home, first_page: Callable[[], "Page"]) -> None:
    from polyharness_tui.app import PolyApp
    from polyharness_tui.work import explain

    app = PolyApp(home, first_page)
    app.run()
    for id in app.visited:
        _say_way_back(home, id)
    if app.crash:
        raise explain(home, app.crash)
    if app.wants_demo:
        from polyharness.cli.demo import demo

        demo()


def _is_plain_to_see(home: Home, reference: str | None) -> bool:
    """Whether the listing alone shows that a session is meant. If so, the full look-up can follow the first frame."""
    from polyharness.session.listing import list_local, rows_around

    rows = list_local(home)
    if reference:
        return sum(row.name == reference or row.id.startswith(reference) for row in rows) == 1
    return bool(rows_around(rows, Path.cwd()))


def _first_page(home: Home, local: "LocalSession | None", prompt: str) -> "Page":
    from polyharness.machine.first_run import is_first_run

    if local:
        from polyharness_tui.screens.session import SessionScreen

        return SessionScreen(local, prompt=prompt)
    if is_first_run(home):
        from polyharness_tui.screens.first_run import FirstRunScreen

        return FirstRunScreen()
    from polyharness_tui.screens.home import HomeScreen

    return HomeScreen()


def _say_way_back(home: Home, id: str) -> None:
    from polyharness.session.local import short_id
    from polyharness.session.lookup import local_session
    from polyharness.supervisor.prompting import agent_status

    status, flag = agent_status(local_session(home, id)), short_id(id)
    state = "An agent is waiting for you. " if status.requests else "The agents are still working. " * bool(status.jobs)
    say(
        state,
        "Come back with ",
        (f"poly open {flag}", "bold"),
        f", or stop them with poly stop -s {flag}" * bool(state),
    )
