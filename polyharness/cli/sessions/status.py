"""`poly show`."""

from typing import Annotated

import typer

from polyharness.base.home import Home
from polyharness.cli import terminal
from polyharness.cli.agents.streaming import show_waiting
from polyharness.cli.choosing import meant_session
from polyharness.cli.delivery.rollout_text import summary
from polyharness.cli.options import AsJson, SessionRef, named_session
from polyharness.cli.output import Piece, emit, say, section
from polyharness.cli.sessions.session_text import show_session
from polyharness.reports.status import SessionStatus, find_anywhere, session_status
from polyharness.session.local import LocalSession, short_id
from polyharness.verify.status import LinkStatus

commands = typer.Typer()


@commands.command("status", hidden=True)
@commands.command()
def show(
    id: Annotated[str | None, typer.Argument(metavar="[ID]", help="An id, a name or a link.")] = None,
    session: SessionRef = None,
    as_json: AsJson = False,
) -> None:
    """Show a session's goal, repos, plan, decisions and agents. `status` is the same."""
    reference = named_session(id, session) or meant_session(None).id
    with terminal.progress():
        local = find_anywhere(Home.from_environment(), reference)
    emit(session_status(local), as_json, lambda status: _show(local, status))


def _show(local: LocalSession, status: SessionStatus) -> None:
    show_session(status, {"linked to": {name: _links(links) for name, links in status.links.items()}})
    section("Verified", [[name, verdict.describe()] for name, verdict in status.verdicts.items()])
    section("Pull requests", [[one.repo, one.describe()] for one in status.pull_requests])
    section("Referenced by", [[(short_id(one.id), "cyan"), one.name] for one in status.referenced_by])
    section("Files", [[one.name, (one.author, "dim")] for one in status.files])
    section(
        f"Others' work that is not here yet (`poly resume {short_id(status.id)}`)",
        [[one.repo, one.author, ("diverged", "yellow") if one.diverged else "newer"] for one in status.other_versions],
    )
    section("Agents", [[one.repo or "(lead)", one.agent, one.state, one.cause or ""] for one in status.agents])
    if status.rollout:
        say(
            ("\nRollout: ", "bold"),
            summary(status.rollout),
            f" `poly rollout --status -s {short_id(status.id)}` shows the state of each repo.",
        )
    if status.cost.turns:
        say(("\nCost: ", "bold"), status.cost.describe())
    if status.sharing_failure:
        say(("\nNot shared: ", "bold yellow"), f"{status.sharing_failure} Run `poly share`.")
    show_waiting(local, status.requests)


def _links(links: list[LinkStatus]) -> Piece:
    names = [link.upstream if link.state == "linked" else f"{link.upstream} ({link.state})" for link in links]
    return ", ".join(names), "red" if any(link.state in ("failed", "dropped") for link in links) else ""
