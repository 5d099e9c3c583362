"""Reading a session: `log`, `diff` and `brief`."""

import sys
from collections.abc import Iterable
from typing import Annotated

import typer

from polyharness.base.home import Home
from polyharness.base.text import estimate_tokens
from polyharness.cli import terminal
from polyharness.cli.choosing import meant_session
from polyharness.cli.options import AsJson, Repos, SessionRef
from polyharness.cli.output import ExitCode, emit, say, show_error, table, while_read, write
from polyharness.reports.reading import RepoDiff, diff_session, read_log
from polyharness.reports.status import find_anywhere
from polyharness.session.events import Event
from polyharness.session.events.trace import AgentSaid, AgentThought, ToolCalled
from polyharness.session.events.turns import TurnEnded
from polyharness.session.local import LocalSession
from polyharness.workspace.limits import LARGEST_FILE

commands = typer.Typer()

_DIFF_STYLES = (("diff ", "bold"), ("+++ ", "bold"), ("--- ", "bold"), ("@@", "cyan"), ("+", "green"), ("-", "red"))


@commands.command()
def log(
    session: SessionRef = None,
    repo: Annotated[str | None, typer.Option("--repo", "-r", help="Only what happened in this repo.")] = None,
    turn: Annotated[str | None, typer.Option(metavar="TURN", help="Only this turn, by its id.")] = None,
    grep: Annotated[str | None, typer.Option(metavar="WORDS", help="Only events that contain all these words.")] = None,
    limit: Annotated[int | None, typer.Option("--limit", "-n", min=1, help="Only the last N events.")] = None,
    no_trace: Annotated[bool, typer.Option("--no-trace", help="Leave out what agents did within a turn.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show everything that happened in a session, oldest first."""
    local = _find(session)
    events = read_log(local, repo=repo, turn=turn, query=grep, trace=not no_trace, last=limit)
    (_stream_json if as_json else _show_log)(while_read(events))


@commands.command()
def diff(
    session: SessionRef = None,
    repos: Repos = None,
    stat: Annotated[bool, typer.Option("--stat", help="Only the files and their line counts.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show what the session has changed in every repo: commits, edits and new files."""
    local = _find(session)
    with terminal.waiting("Comparing"):
        diffs = diff_session(local, repos or ())
    emit({"repos": diffs}, as_json, lambda _: (_show_stat if stat else _show_patches)(diffs))
    oversized = [f"{one.repo}/{path}" for one in diffs for path in one.oversized]
    for path in () if as_json else oversized:
        say(f"{path} is left out, because it is larger than {LARGEST_FILE / 1e6:.0f} MB.", stderr=True)
    strays = [f"{one.repo}/{stray}" for one in diffs for stray in one.strays]
    for stray in () if as_json else strays:
        say(f"{stray} is left out.", stderr=True)
    if not (as_json or oversized or strays or any(one.patch or one.error for one in diffs)):
        say("No changes.", stderr=True)
    errors = [one.error for one in diffs if one.error]
    for error in () if as_json else errors:
        show_error(error)
    raise typer.Exit(ExitCode.FAILED if errors else ExitCode.DONE)


@commands.command()
def brief(
    session: SessionRef = None,
    repo: Annotated[
        str | None, typer.Option("--repo", "-r", help="Print the brief for this repo's agent instead of the lead's.")
    ] = None,
    tokens: Annotated[
        int | None, typer.Option(min=500, help="The maximum length, in tokens. Defaults to 4000.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print the brief: what a newly started agent is told about the session."""
    from polyharness.brief.compose import build_brief

    text = build_brief(_find(session), repo, tokens=tokens, task="")
    emit({"brief": text, "tokens": estimate_tokens(text)}, as_json, lambda _: say(text))


def _find(session: str | None) -> LocalSession:
    if session is None:
        return meant_session(None)
    with terminal.progress():
        return find_anywhere(Home.from_environment(), session)


def _stream_json(events: Iterable[Event]) -> None:
    """One document, written as it is read, since a trace can be larger than memory."""
    opening = '{"events": [\n'
    for event in events:
        sys.stdout.write(opening + event.model_dump_json(ensure_ascii=True))
        opening = ",\n"
    sys.stdout.write("\n]}\n" if opening == ",\n" else '{"events": []}\n')


def _show_log(events: Iterable[Event]) -> None:
    day, spoke = None, set()
    for event in events:
        at, text = event.at.astimezone(), event.describe()
        if at.date() != day:
            day = at.date()
            say((f"{day:%A %Y-%m-%d}", "bold"))
        if isinstance(event, AgentSaid):
            spoke.add(event.turn)
        elif isinstance(event, TurnEnded) and event.turn in spoke:
            text = event.model_copy(update={"answer": ""}).describe()  # The answer stands just above.
        style = "dim" if isinstance(event, AgentThought | ToolCalled) else ""
        say(
            (f"{at:%H:%M:%S} ", "dim"),
            (f"{event.author}  ", "cyan"),
            (text.strip().replace("\n", "\n         "), style),
        )


def _show_patches(diffs: list[RepoDiff]) -> None:
    for one in diffs:
        if not sys.stdout.isatty():
            write(sys.stdout, one.patch)  # Unaltered, so that it can be applied.
            continue
        for line in one.patch.replace("\r\n", "\n").split("\n")[:-1]:
            say((line, next((style for start, style in _DIFF_STYLES if line.startswith(start)), "")))


def _show_stat(diffs: list[RepoDiff]) -> None:
    table(
        (),
        [
            [
                (one.repo, "bold"),
                file.path,
                *(["binary", ""] if file.added is None else [(f"+{file.added}", "green"), (f"-{file.removed}", "red")]),
            ]
            for one in diffs
            for file in one.files
        ],
    )
