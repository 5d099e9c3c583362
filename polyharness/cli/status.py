"""`poly show`."""

from typing import Annotated

import typer

from polyharness.cli.agents_output import show_waiting
from polyharness.cli.options import AsJson, SessionRef
from polyharness.cli.output import Piece, emit, say, table
from polyharness.cli.overview import show_session
from polyharness.home import Home
from polyharness.operations.status import SessionStatus, session_status
from polyharness.session.local import LocalSession
from polyharness.session.lookup import find_session
from polyharness.toolchains.base import Proof

commands = typer.Typer()


@commands.command("status", hidden=True)
@commands.command()
def show(
    id: Annotated[str | None, typer.Argument(metavar="[ID]", help="The same as --session.")] = None,
    session: SessionRef = None,
    as_json: AsJson = False,
) -> None:
    """Show a session's goal, repos, plan, decisions and agents. `status` is the same."""
    local = find_session(Home.from_environment(), id or session)
    emit(session_status(local), as_json, lambda status: _show(local, status))


def _show(local: LocalSession, status: SessionStatus) -> None:
    show_session(status, {"linked to": {name: _links(links) for name, links in status.links.items()}})
    _block("Pull requests", [[one.repo, one.describe()] for one in status.pull_requests])
    _block("Agents", [[one.repo or "(lead)", one.agent, one.state, one.cause or ""] for one in status.agents])
    if status.cost.turns:
        say(("\nCost: ", "bold"), status.cost.describe())
    show_waiting(local, status.requests)


def _links(links: list[Proof]) -> Piece:
    names = sorted({link.repo if link.proven else f"{link.repo} (failed)" for link in links})
    return ", ".join(names), "" if all(link.proven for link in links) else "red"


def _block(heading: str, rows: list[list[Piece]]) -> None:
    if rows:
        say((f"\n{heading}", "bold"))
        table((), rows, indent="  ")
