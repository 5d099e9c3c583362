"""`poly repos`."""

from typing import Annotated

import typer

from polyharness.cli import terminal
from polyharness.cli.options import AsJson
from polyharness.cli.output import emit, say, table
from polyharness.home import Home
from polyharness.operations.graph import ListedRepo, list_repos
from polyharness.text import shorten

commands = typer.Typer()


@commands.command()
def repos(
    upstream_of: Annotated[str | None, typer.Option(metavar="REPO", help="Only repos that it depends on.")] = None,
    downstream_of: Annotated[str | None, typer.Option(metavar="REPO", help="Only repos that depend on it.")] = None,
    produces: Annotated[
        str | None, typer.Option(metavar="PKG", help="Only repos that make this package or API.")
    ] = None,
    consumes: Annotated[str | None, typer.Option(metavar="PKG[@VERSION]", help="Only repos that use it.")] = None,
    direct: Annotated[bool, typer.Option("--direct", help="Follow only direct dependencies.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the indexed repos."""
    with terminal.progress() as progress:
        found = list_repos(
            Home.from_environment(),
            upstream_of=upstream_of,
            downstream_of=downstream_of,
            produces=produces,
            consumes=consumes,
            direct=direct,
            progress=progress,
        )
    emit({"repos": found}, as_json, lambda result: _show(result["repos"]))


def _show(found: list[ListedRepo]) -> None:
    if not found:
        say("No indexed repo fits. `poly index SOURCE` adds repos.")
        return
    rows = (
        [repo.name, str(len(repo.upstreams)), str(len(repo.downstreams)), shorten(", ".join(repo.produces), 60)]
        for repo in found
    )
    table(("repo", "uses", "used by", "produces"), rows)
