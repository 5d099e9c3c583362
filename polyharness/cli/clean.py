"""`poly clean`."""

from dataclasses import replace
from functools import partial
from typing import Annotated

import typer

from polyharness.base.home import Home
from polyharness.base.text import size
from polyharness.cli import terminal
from polyharness.cli.options import AsJson, Yes
from polyharness.cli.output import emit, say, table
from polyharness.machine import clean as operation
from polyharness.machine.clean import Cleaning

commands = typer.Typer()


@commands.command()
def clean(
    days: Annotated[
        int,
        typer.Option(
            "--older-than",
            min=0,
            metavar="DAYS",
            help="Delete only what has not been used for this many days. Defaults to 30.",
        ),
    ] = 30,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would be deleted, and delete nothing.")] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Also delete the work of closed sessions, even if this is its only copy.")
    ] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Delete closed workspaces, and old mirrors, store caches, test environments and logs.

    Work that exists nowhere else is kept unless you pass --force. Anything that a running command uses is kept.
    """
    sweep = partial(operation.clean, Home.from_environment(), days=days, force=force)
    with terminal.progress():
        result = sweep(dry_run=dry_run or not yes)
    if result.dry_run and result.removed and not dry_run:
        if terminal.is_interactive() and not as_json:
            _show(result)
        warning = ", including work that exists nowhere else" if force else ""
        terminal.confirm(f"Delete {size(result.bytes)}{warning}?", given=False)
        with terminal.progress():
            result = sweep(only={item.path for item in result.removed})
        emit(result, as_json, _show_total)
    else:
        emit(replace(result, dry_run=dry_run), as_json, _show)


def _show(result: Cleaning) -> None:
    table((), [[item.kind, (item.name, "bold"), size(item.bytes), (str(item.path), "dim")] for item in result.removed])
    _show_total(result)


def _show_total(result: Cleaning) -> None:
    for item in result.kept:
        say(
            ("Kept ", "yellow"),
            f"{'the work of' if item.kind == 'kept' else item.kind} {item.name}, {size(item.bytes)}. {item.reason}",
        )
    if result.removed:
        say(f"{'This would free' if result.dry_run else 'Freed'} {size(result.bytes)}.")
    else:
        say("Nothing to delete. `--older-than 0` includes recent caches, and `poly close` frees a workspace.")
