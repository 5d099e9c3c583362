"""`poly import`."""

from pathlib import Path
from typing import Annotated

import typer

from polyharness.agents.transcripts import READERS
from polyharness.cli import terminal
from polyharness.cli.options import AsJson
from polyharness.cli.output import ExitCode, emit, say, show_error, table
from polyharness.home import Home
from polyharness.operations import importing
from polyharness.text import plural

commands = typer.Typer()

_NAMES_SHOWN = 3


@commands.command("import")
def import_command(
    agents: Annotated[
        list[str] | None,
        typer.Argument(metavar="[AGENT]...", help=f"Whose history to read: {', '.join(READERS)}. By default, all."),
    ] = None,
    records: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="JSON Lines of id, repo, title, description and paths.")
    ] = None,
    markdown: Annotated[list[Path] | None, typer.Option(metavar="FOLDER", help="A folder of Markdown.")] = None,
    show_list: Annotated[bool, typer.Option("--list", help="List what has been imported.")] = False,
    remove: Annotated[str | None, typer.Option(metavar="SOURCE", help="Delete an import from this machine.")] = None,
    as_json: AsJson = False,
) -> None:
    """Read earlier work into memory. It is redacted, and private until you share it."""
    home = Home.from_environment()
    if show_list:
        sources = importing.list_imports(home)
        emit({"sources": sources}, as_json, lambda _: _show_sources(sources))
    elif remove is not None:
        gone = importing.remove_import(home, remove)
        emit(gone, as_json, lambda _: say(f"Removed {plural(gone.documents, 'document')} of {gone.source}."))
    else:
        with terminal.progress() as progress:
            result = importing.import_sources(
                home,
                agents=agents or (() if records or markdown else list(READERS)),
                records=records or (),
                markdown=markdown or (),
                progress=progress,
            )
        emit(result, as_json, _show_result)
        if result.failures:
            raise typer.Exit(ExitCode.FAILED)


def _show_sources(sources: list[importing.ImportedSource]) -> None:
    if sources:
        table(["source", "documents"], ([one.source, f"{one.documents:,}"] for one in sources))
    else:
        say("Nothing has been imported. `poly import --help` shows what can be.")


def _show_result(result: importing.ImportResult) -> None:
    for one in result.imported:
        counts = {"added": one.added, "updated": one.updated, "unchanged": one.unchanged, "removed": one.removed}
        summary = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
        say((one.source, "bold"), ": ", summary or "nothing found")
        for skipped in one.skipped:
            names = ", ".join(skipped.names[:_NAMES_SHOWN]) + (", …" if len(skipped.names) > _NAMES_SHOWN else "")
            say((f"  skipped {skipped.count:,}", "yellow"), f", {skipped.reason}: {names}")
    for failure in result.failures:
        say((failure.source, "bold"), ": failed")
        show_error(failure.error)
