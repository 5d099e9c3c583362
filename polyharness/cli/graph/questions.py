"""`poly index`, `poly affected` and `poly why`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polyharness.cli import terminal
from polyharness.cli.graph.affected_text import place, show_affected, show_problems
from polyharness.cli.options import AsJson
from polyharness.cli.output import ExitCode, Piece, emit, say, table
from polyharness.errors import UsageError
from polyharness.home import Home
from polyharness.operations.graph import questions
from polyharness.repos.sources import Source, load_sources, read_source_list
from polyharness.text import plural
from polyharness_graph.model import Edge

if TYPE_CHECKING:
    from polyharness.operations.graph.index import Indexed

commands = typer.Typer()

_SOURCE_HELP = "A repo, a folder of repos, a git URL, github:ORG, gitlab:GROUP or gitea:HOST/ORG."


@commands.command()
def index(
    sources: Annotated[list[str] | None, typer.Argument(metavar="[SOURCE]...", help=_SOURCE_HELP)] = None,
    from_file: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="Read sources from a file, one to a line; - is stdin.")
    ] = None,
    team: Annotated[bool, typer.Option("--team", help="Add the sources of the team's accepted config.")] = False,
    archived: Annotated[bool | None, typer.Option(help="Include an organisation's archived repos.")] = None,
    forks: Annotated[bool | None, typer.Option(help="Include an organisation's forks.")] = None,
    upstreams: Annotated[bool | None, typer.Option(help="Also index the source repos of direct dependencies.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Take these sources out of the graph.")] = False,
    list_sources: Annotated[bool, typer.Option("--list", help="Show the sources, and index nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Add sources and index their repos, or with none refresh them all."""
    from polyharness.operations.graph import index as operations

    home, texts = Home.from_environment(), [*(sources or ()), *(_listed_in(from_file) if from_file else ())]
    if team:
        from polyharness.operations.team.config import accepted_sources

        texts += accepted_sources(home)
    if list_sources:
        emit({"sources": load_sources(home)}, as_json, lambda result: _show_sources(result["sources"]))
        return
    if remove and not texts:
        raise UsageError("--remove needs a source.", hint="`poly index --list` shows them.")
    with terminal.progress() as progress:
        if remove:
            result = operations.remove_sources(home, texts, progress=progress)
        else:
            options = {"archived": archived, "forks": forks, "upstreams": upstreams}
            result = operations.index(home, texts, progress=progress, **options)
    emit(result, as_json, _show_indexed)
    if result.failed:
        raise typer.Exit(ExitCode.FAILED)


@commands.command()
def affected(
    query: Annotated[
        str,
        typer.Argument(metavar="PKG[@VERSION]", help="A package with a version or a range, a purl, a repo, or an API."),
    ],
    ecosystem: Annotated[str | None, typer.Option(help="Look only in this one: npm, pypi, go, cargo, maven...")] = None,
    direct: Annotated[bool, typer.Option("--direct", help="Only the repos that ask for it themselves.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show who admits a version, who needs a bump, and who is reached through them."""
    with terminal.progress() as progress:
        home = Home.from_environment()
        answer = questions.affected(home, query, ecosystem=ecosystem, direct=direct, progress=progress)
    emit(answer, as_json, show_affected)


@commands.command()
def why(
    one: Annotated[str, typer.Argument(metavar="A", help="A repo.")],
    other: Annotated[str, typer.Argument(metavar="B", help="Another repo.")],
    as_json: AsJson = False,
) -> None:
    """Show the evidence that ties two repos."""
    with terminal.progress() as progress:
        answer = questions.why(Home.from_environment(), one, other, progress=progress)
    emit(answer, as_json, _show_why)


def _listed_in(path: Path) -> list[str]:
    texts = read_source_list(sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes(), path.parent)
    if not texts:
        raise UsageError(f"{path} lists no sources.", hint="Give one source to a line.")
    return texts


def _show_sources(sources: list[Source]) -> None:
    if not sources:
        say("There are no sources. Add one with `poly index SOURCE`.")
    options = ("archived", "forks", "upstreams")
    table(
        (),
        ((source.location, " ".join(f"--{name}" for name in options if getattr(source, name))) for source in sources),
    )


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
        show_problems(f"{plural(len(problems), 'problem')}; the rest is indexed:", problems)
    for failure in result.failed:
        say((f"{failure.repo}: ", "red"), failure.reason, stderr=True)
    if result.failed and result.failed[0].hint:
        say(("hint: ", "cyan"), result.failed[0].hint, stderr=True)


def _show_why(answer: questions.Why) -> None:
    if not answer.chains:
        say(f"Nothing in the graph ties {' and '.join(answer.repos)}.")
    for chain in answer.chains:
        through = f" through {', '.join(chain.repos[1:-1])}" if len(chain.repos) > 2 else ""
        say((f"{chain.repos[0]} depends on {chain.repos[-1]}{through}", "bold"))
        table((), map(_evidence, chain.edges), indent="  ")


def _evidence(edge: Edge) -> list[Piece]:
    ends = [edge.consumer, edge.producer]
    if edge.consumer == edge.producer:
        ends = [edge.consumer_project or ".", edge.producer_project or "."]
    return [
        " → ".join(ends),
        edge.name,
        (f"{edge.ecosystem or edge.kind} {edge.scope}".removesuffix(" runtime"), "dim"),
        place(edge.file, edge.line),
        (f"confidence {edge.confidence:.0%}" if edge.confidence < 1 else "", "yellow"),
    ]
