"""`poly affected` and `poly why`."""

from typing import Annotated

import typer

from polyharness.base.errors import UsageError
from polyharness.base.home import Home
from polyharness.cli import terminal
from polyharness.cli.graph.affected import answer
from polyharness.cli.graph.affected_text import place
from polyharness.cli.options import AsJson, SessionRef
from polyharness.cli.output import Piece, emit, say, table
from polyharness.repos import questions
from polyharness_graph.model import Edge

commands = typer.Typer()


@commands.command()
def affected(
    query: Annotated[
        str | None,
        typer.Argument(metavar="PKG[@VERSION]", help="A package with a version or a range, a purl, a repo, or an API."),
    ] = None,
    session: SessionRef = None,
    ecosystem: Annotated[
        str | None, typer.Option(help="Look only in this ecosystem: npm, pypi, go, cargo, maven...")
    ] = None,
    direct: Annotated[
        bool, typer.Option("--direct", help="Show only the repos that declare it as a direct dependency.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show which repos use a package, whose ranges allow a version, and who depends on those repos.

    With -s, show the lines in any indexed repo that use something that the session removes or breaks.
    """
    if query is None and not (ecosystem or direct):
        from polyharness.cli.graph.session_affected import affected_by_session

        affected_by_session(session, as_json)
        return
    if query is None or session is not None:
        hint = "Run `poly affected PKG`, with any of those options, or `poly affected -s SESSION`."
        raise UsageError("-s cannot be combined with a package, --ecosystem or --direct.", hint=hint)
    answer(query, as_json=as_json, ecosystem=ecosystem, direct=direct)


@commands.command()
def why(
    one: Annotated[str, typer.Argument(metavar="A", help="A repo.")],
    other: Annotated[str, typer.Argument(metavar="B", help="Another repo.")],
    as_json: AsJson = False,
) -> None:
    """Show how one repo depends on another, with the files and lines."""
    with terminal.progress():
        found = questions.why(Home.from_environment(), one, other)
    emit(found, as_json, _show_why)


def _show_why(found: questions.Why) -> None:
    if not found.chains:
        say(f"The graph has no dependency between {' and '.join(found.repos)}.")
    for chain in found.chains:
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
