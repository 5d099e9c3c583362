"""`poly repos`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from polyharness.base.home import Home
from polyharness.base.text import shorten
from polyharness.cli import terminal
from polyharness.cli.options import AsJson, PlainTextCommand
from polyharness.cli.output import Piece, emit, table
from polyharness.repos.questions import IndexedRepo, list_repos

if TYPE_CHECKING:
    from polyharness.memory.repo_ranking import RankedRepo

commands = typer.Typer()


@commands.command(cls=PlainTextCommand)
def repos(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="QUERY", help="A description of the work. Repos are ranked by how well they match it."),
    ] = None,
    upstream_of: Annotated[
        str | None, typer.Option(metavar="REPO", help="List only the repos that this repo depends on.")
    ] = None,
    downstream_of: Annotated[
        str | None, typer.Option(metavar="REPO", help="List only the repos that depend on this repo.")
    ] = None,
    produces: Annotated[
        str | None, typer.Option(metavar="PKG", help="List only the repos that produce this package or API.")
    ] = None,
    consumes: Annotated[
        str | None, typer.Option(metavar="PKG[@VERSION]", help="List only the repos that use this package or API.")
    ] = None,
    direct: Annotated[bool, typer.Option("--direct", help="Follow only direct dependencies.")] = False,
    limit: Annotated[
        int, typer.Option("--limit", "-n", min=1, help="With a query, the maximum number of repos to show.")
    ] = 10,
    as_json: AsJson = False,
) -> None:
    """List the indexed repos, or rank them for a piece of work."""
    home = Home.from_environment()
    with terminal.progress():
        if words:
            from polyharness.memory.repo_ranking import rank_repos

            ranked = rank_repos(home, " ".join(words), limit=None, download=True)
        found = list_repos(
            home,
            upstream_of=upstream_of,
            downstream_of=downstream_of,
            produces=produces,
            consumes=consumes,
            direct=direct,
            among=[repo.name for repo in ranked] if words else None,
            limit=limit if words else None,
        )
    if not words:
        emit({"repos": found}, as_json, lambda result: _show(result["repos"]))
        return
    listed = {repo.name: vars(repo) for repo in found}
    is_filtered = any((upstream_of, downstream_of, produces, consumes))
    ranked = [repo for repo in ranked if repo.name in listed or not is_filtered][:limit]
    emit({"repos": [listed.get(one.name, {}) | vars(one) for one in ranked]}, as_json, lambda _: show_ranked(ranked))


def show_ranked(ranked: Sequence["RankedRepo"]) -> None:

    rows: list[list[Piece]] = []
    for repo in ranked:
        first, *others = repo.reasons
        rows.append([(repo.name if repo.indexed else f"{repo.name} (not indexed)", "bold"), f"{repo.score:.2f}", first])
        rows += (["", "", reason] for reason in others)
    table(("repo", "score", "why"), rows, empty="No repo clearly matches that query. `poly repos` lists them all.")


def _show(found: list[IndexedRepo]) -> None:

    rows = (
        [repo.name, str(len(repo.upstreams)), str(len(repo.downstreams)), shorten(", ".join(repo.produces), 60)]
        for repo in found
    )
    table(
        ("repo", "uses", "used by", "produces"), rows, empty="No indexed repo matches. `poly index SOURCE` adds repos."
    )
