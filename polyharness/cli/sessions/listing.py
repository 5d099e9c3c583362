"""`poly list`. It stays apart from the other commands so that it loads almost nothing."""

import time
from itertools import islice
from typing import Annotated

import typer

from polyharness.base.home import Home
from polyharness.base.text import age, shorten
from polyharness.cli.options import AsJson
from polyharness.cli.output import Piece, emit, say, table
from polyharness.reports.listing import list_sessions
from polyharness.session.listing import ListedSession, state_in_words

commands = typer.Typer()

_ROWS_SHOWN = 50
_HEADINGS = ("id", "name", "state", "repos", "by", "updated", "intent")
_NONE = "No sessions yet. Open one with `poly new`, or fetch the team's with `poly sync`."


@commands.command("list")
def list_command(
    only_open: Annotated[bool, typer.Option("--open", help="Leave out closed sessions.")] = False,
    limit: Annotated[
        int | None,
        typer.Option(
            "--limit", "-n", min=1, help="The maximum number of sessions. Defaults to 50, or to all with --json."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List your sessions, and the team's as of the last sync, newest first."""
    found = (row for row in list_sessions(Home.from_environment()) if not (only_open and row.state == "closed"))
    rows = list(islice(found, limit or (None if as_json else _ROWS_SHOWN)))
    emit({"sessions": rows}, as_json, lambda _: table(_HEADINGS, map(_row, rows), empty=_NONE))
    if not as_json and next(found, None):
        say(("There are more: raise --limit, or use `poly search`.", "dim"))


def _row(row: ListedSession) -> list[Piece]:
    return [
        (row.id[:6], "cyan"),
        (row.name, "bold"),
        (state_in_words(row.state, landed=row.landed), {"open": "green", "damaged": "red"}.get(row.state, "dim")),
        shorten(", ".join(repo.name for repo in row.repos), 40),
        (row.author or "").partition(" <")[0],
        age(time.time() - row.updated.timestamp()) if row.updated else "",
        shorten(row.intent or "", 60),
    ]
