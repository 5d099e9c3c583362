"""`poly search`."""

import re
import sys
import time
from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, Literal

import typer

from polyharness.base.errors import UsageError
from polyharness.base.home import Home
from polyharness.base.text import age, decode, plural, shorten
from polyharness.cli import terminal
from polyharness.cli.options import AsJson, PlainTextCommand
from polyharness.cli.output import emit, say
from polyharness.memory.index.filters import Filters
from polyharness.memory.search import Hit, SearchResults, find_entry, in_full, repos_at_hand, search

commands = typer.Typer()

Kind = Literal["session", "conversation", "pull_request", "commit", "markdown", "record", "lesson"]
_DAYS = {"h": 1 / 24, "d": 1, "w": 7, "m": 30, "y": 365}


@commands.command("search", cls=PlainTextCommand)
def search_command(
    words: Annotated[
        list[str] | None, typer.Argument(metavar="QUERY", help="The text to search for. Defaults to stdin.")
    ] = None,
    repo: Annotated[
        str | None, typer.Option("--repo", "-r", metavar="REPO", help="Search only work in this repo.")
    ] = None,
    author: Annotated[
        str | None,
        typer.Option(
            metavar="WHO", help="Search only work by this person. Give any part of their name or email address."
        ),
    ] = None,
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="Search only work done with this agent.")] = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="DATE", help="Search only work since this date or age, such as 2026-03-01, 2w or 6m."),
    ] = None,
    before: Annotated[
        str | None, typer.Option(metavar="DATE", help="Search only work that was last active before this date or age.")
    ] = None,
    state: Annotated[
        Literal["open", "closed", "merged"] | None, typer.Option(help="Search only work in this state.")
    ] = None,
    kind: Annotated[Kind | None, typer.Option(help="Search only this kind of work.")] = None,
    limit: Annotated[
        int, typer.Option("--limit", "-n", metavar="N", min=1, help="The maximum number of results.")
    ] = 10,
    no_abstain: Annotated[
        bool, typer.Option("--no-abstain", help="Show the best results even if they are weak matches.")
    ] = False,
    show: Annotated[str | None, typer.Option(metavar="ID", help="Print the result with this id in full.")] = None,
    as_json: AsJson = False,
) -> None:
    """Find what anyone did before, in sessions, lessons and imports."""
    home = Home.from_environment()
    if show is not None:
        with terminal.progress():
            document = find_entry(home, show).document
        whole = {"id": document.id, "kind": document.kind, "title": document.title, "text": in_full(document)}
        emit(whole, as_json, lambda whole: say(whole["text"]))
        return
    text = " ".join(words or ()) if words or sys.stdin.isatty() else decode(sys.stdin.buffer.read())
    filters = Filters(repo, author, agent, _moment(since), _moment(before), state, [kind] if kind else None)
    near = repos_at_hand(home, Path.cwd())
    with terminal.progress():
        found = search(home, text, limit=limit, filters=filters, near=near, abstain=not no_abstain, download=True)
    emit(found, as_json, lambda found: _show(found, abstained=not no_abstain))


def show_hits(hits: Sequence[Hit]) -> None:
    for hit in hits:
        state = "landed" if (hit.kind, hit.state) == ("session", "merged") else hit.state
        facts = (
            " ".join(filter(None, (state, hit.kind.replace("_", " ")))),
            shorten(", ".join(hit.repos), 60),
            (hit.author or "").partition(" <")[0],
            age(time.time() - hit.updated.timestamp()) if hit.updated else "",
        )
        say()
        say((shorten(hit.title, 120), "bold"))
        say(("  " + " · ".join(filter(None, facts)), "dim"))
        if hit.snippet != hit.title:
            say("  ", hit.snippet)
        if hit.location and hit.kind != "conversation":
            say("  ", (hit.location, "dim"))
        say("  ", ("  |  ".join(hit.commands.values()), "cyan"))


def _show(found: SearchResults, *, abstained: bool) -> None:
    if found.results:
        say("Possibly related:")
        show_hits(found.results)
    elif not found.searched:
        say(
            "Nothing found, because nothing is searchable yet. `poly import` reads earlier work, and `poly sync` "
            "fetches the team's."
        )
    else:
        weaker = " `--no-abstain` shows weak matches." if abstained else ""
        say(f"Nothing found in {plural(found.searched, 'document')}.{weaker}")


def _moment(text: str | None) -> datetime | None:
    if text is None:
        return None
    try:
        if ago := re.fullmatch(r"(\d+) *([hdwmy])", text.strip().lower()):
            return datetime.now().astimezone() - timedelta(days=int(ago[1]) * _DAYS[ago[2]])
        return datetime.fromisoformat(text.strip()).astimezone()
    except (ValueError, OverflowError):
        raise UsageError(f"{text!r} is not a date.", hint="Write it as 2026-03-01, or as 3d, 2w, 6m or 1y.") from None
