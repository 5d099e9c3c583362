"""`poly index`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polyharness.base.errors import UsageError
from polyharness.base.home import Home
from polyharness.base.text import plural
from polyharness.cli import terminal
from polyharness.cli.graph.affected_text import show_problems
from polyharness.cli.options import AsJson
from polyharness.cli.output import ExitCode, emit, say, table
from polyharness.repos.sources import Source, load_sources, read_source_list

if TYPE_CHECKING:
    from polyharness.indexing.api import Indexed

commands = typer.Typer()

_SOURCE_HELP = "A repo, a folder of repos, a git URL, github:ORG, gitlab:GROUP or gitea:HOST/ORG."


@commands.command()
def index(
    sources: Annotated[list[str] | None, typer.Argument(metavar="[SOURCE]...", help=_SOURCE_HELP)] = None,
    from_file: Annotated[
        Path | None,
        typer.Option("--from", metavar="FILE", help="Read sources from a file, one per line, or from stdin with -."),
    ] = None,
    team: Annotated[bool, typer.Option("--team", help="Add the sources of the team's accepted config.")] = False,
    archived: Annotated[bool | None, typer.Option(help="Include an organisation's archived repos.")] = None,
    forks: Annotated[bool | None, typer.Option(help="Include an organisation's forks.")] = None,
    upstreams: Annotated[bool | None, typer.Option(help="Also index the source repos of direct dependencies.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Remove these sources from the graph.")] = False,
    list_sources: Annotated[bool, typer.Option("--list", help="Show the sources, and index nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Read repos into the dependency graph. With no source, refresh the existing sources."""
    from polyharness.indexing import api as operations

    home, texts = Home.from_environment(), [*(sources or ()), *(listed_in(from_file) if from_file else ())]
    if team:
        from polyharness.team.config import accepted_sources

        texts += accepted_sources(home)
    if list_sources:
        emit({"sources": load_sources(home)}, as_json, lambda result: _show_sources(result["sources"]))
        return
    if remove and not texts:
        raise UsageError("--remove needs a source.", hint="`poly index --list` shows them.")
    with terminal.progress():
        if remove:
            result = operations.remove_sources(home, texts)
        else:
            result = operations.index(home, texts, archived=archived, forks=forks, upstreams=upstreams)
    emit(result, as_json, _show_indexed)
    if result.failed:
        raise typer.Exit(ExitCode.FAILED)


def listed_in(path: Path) -> list[str]:
    texts = read_source_list(sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes(), path.parent)
    if not texts:
        raise UsageError(f"{path} lists no sources.", hint="Give one source per line.")
    return texts


def _show_sources(sources: list[Source]) -> None:
    options = ("archived", "forks", "upstreams")
    rows = ((one.location, " ".join(f"--{name}" for name in options if getattr(one, name))) for one in sources)
    table((), rows, empty="There are no sources. Add one with `poly index SOURCE`.")


def _show_indexed(result: "Indexed") -> None:
    counts = {"read": len(result.read), "unchanged": result.repos - len(result.read), "removed": len(result.removed)}
    details = ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
    say(
        (f"Indexed {plural(result.repos, 'repo')}", "bold"),
        f" ({details})" * bool(details),
        f", {plural(result.edges, 'edge')}.",
    )
    failed = {failure.repo for failure in result.failed}
    if problems := [problem for problem in result.problems if problem.path or problem.repo not in failed]:
        show_problems("; the rest is indexed", problems)
    for failure in result.failed:
        say((f"{failure.repo}: ", "red"), failure.reason, stderr=True)
    if result.failed and result.failed[0].hint:
        say(("hint: ", "cyan"), result.failed[0].hint, stderr=True)
