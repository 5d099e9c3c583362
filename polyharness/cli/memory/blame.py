"""`poly blame`."""

from pathlib import Path
from typing import Annotated

import typer

from polyharness.base.home import Home
from polyharness.base.text import shorten
from polyharness.cli import terminal
from polyharness.cli.options import AsJson
from polyharness.cli.output import emit, say
from polyharness.memory.blame import Blame, EarlierWork, blame

commands = typer.Typer()


@commands.command("blame")
def blame_command(
    target: Annotated[str, typer.Argument(metavar="FILE:LINE|SHA|URL", help="A line, a commit or a pull request.")],
    as_json: AsJson = False,
) -> None:
    """Find the session, the intent and the decisions behind a line."""
    with terminal.progress():
        result = blame(Home.from_environment(), target, Path.cwd())
    emit(result, as_json, _show)


def _show(result: Blame) -> None:
    if commit := result.commit:
        who = f"  {commit.author.partition(' <')[0]}, {commit.date:%Y-%m-%d}"
        say((commit.sha[:10], "yellow"), " ", shorten(commit.message.partition("\n")[0], 100), (who, "dim"))
    for work in (*result.sessions, *result.imports):
        _show_work(work)
    for id in result.unknown_sessions:
        say(f"It names the session {id}, which is not in any of your stores.")
    if not (result.sessions or result.unknown_sessions):
        say("No known session made this change. `poly sync` fetches the team's latest sessions.")


def _show_work(work: EarlierWork) -> None:
    by = f" by {work.author.partition(' <')[0]}" if work.author else ""
    say()
    say((f"{work.kind.replace('_', ' ').capitalize()} {work.id[:16]}{by}", "bold"), (f"  ({work.evidence})", "dim"))
    rows = [
        *([("Intent", work.intent)] if work.kind == "session" else [("Title", work.title)]),
        *([("Says", work.intent)] if work.kind != "session" and work.intent != work.title else []),
        *([("Summary", work.summary)] if work.summary else []),
        ("Repos", ", ".join(work.repos)),
        *(("Decided", text) for text in work.decisions),
        *(("Failed", text) for text in work.failed),
    ]
    for label, text in rows:
        say((f"  {label:<8}", "dim"), shorten(text, 600))
    say("  ", ("  |  ".join(work.commands.values()), "cyan"))
