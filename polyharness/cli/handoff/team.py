"""`poly team`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polyharness.base.home import Home
from polyharness.base.text import age, plural
from polyharness.cli import terminal
from polyharness.cli.handoff.agreeing import asking
from polyharness.cli.options import AsJson, Yes
from polyharness.cli.output import ExitCode, emit, say
from polyharness.repos.published.copy import STALE_SECONDS

if TYPE_CHECKING:
    from polyharness.team.following import Team
    from polyharness.team.graph import TeamGraph
    from polyharness.team.publish import Publication

commands = typer.Typer()
team = typer.Typer(help="Share one graph, one search index and one config through the store.", no_args_is_help=True)
commands.add_typer(team, name="team")


_CONFIG_NEWS = {
    "offered": "Your team shares a config. It has no effect until you run `poly team accept`.",
    "changed": "The team's config has changed. The version that you accepted applies until you run `poly team accept`.",
    "withdrawn": (
        "The store no longer has a team config. The version that you accepted applies until you run `poly team drop`."
    ),
}


@team.command()
def publish(
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The team's config file. poly indexes its sources and publishes the file."),
    ] = None,
    store: Annotated[
        str | None, typer.Option(metavar="NAME", help="Publish to this store instead of the default one.")
    ] = None,
    no_index: Annotated[
        bool, typer.Option("--no-index", help="Publish the current index without refreshing it.")
    ] = False,
    force: Annotated[
        bool,
        typer.Option("--force", help="Replace everything that was published, even if the new graph is much smaller."),
    ] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Index, then publish the graph and the search index for `poly sync`. Meant for a scheduled CI job."""
    from polyharness.team.publish import publish

    with terminal.progress():
        home, ask = Home.from_environment(), asking(yes=yes)
        result = publish(home, store=store, config_file=config, refresh=not no_index, force=force, ask=ask)
    emit(result, as_json, _show_publication)
    if result.failed:
        raise typer.Exit(ExitCode.FAILED)


@team.command()
def accept(yes: Yes = False, as_json: AsJson = False) -> None:
    """Review the team's config, or what has changed in it, and allow the commands that it runs."""
    from polyharness.team import config

    home = Home.from_environment()
    with terminal.progress():
        offer = config.find_offer(home)
    if offer.changes:
        say((f"The team's config in {offer.shared.store}:", "bold"), stderr=True)
        for line in offer.changes:
            say((f"  {line}", "green" if line.startswith("+") else "red"), stderr=True)
        terminal.confirm(
            "Let this config run these commands as you, install repos from these sources, and share your work as "
            "shown?",
            given=yes,
        )
    config.accept(home, offer)
    done = (
        "Accepted. Your own config.toml still takes precedence."
        if offer.changes
        else "Nothing in the team's config is new."
    )
    if any(line[2:].startswith("libraries.") for line in offer.changes):
        done += " `poly sync` fetches its libraries."
    emit({"store": offer.shared.store, "changes": offer.changes}, as_json, lambda _: say(done))


@team.command()
def drop(as_json: AsJson = False) -> None:
    """Stop using the team's config."""
    from polyharness.team import config

    dropped = config.drop(Home.from_environment())
    done = "The team's config no longer applies on this machine." if dropped else "You had accepted no team config."
    emit({"dropped": dropped}, as_json, lambda _: say(done))


@team.command()
def show(as_json: AsJson = False) -> None:
    """Show the team's graphs on this machine, their age, and the team's settings that apply."""
    from polyharness.team.following import view_team

    emit(view_team(Home.from_environment()), as_json, _show_team)


def show_graph(graph: "TeamGraph", before: str) -> None:
    seconds = time.time() - graph.indexed_at.timestamp()
    warning = " Is the job that publishes it still running?" if seconds > STALE_SECONDS else ""
    say(f"{before}a graph of {plural(graph.repos, 'repo')}, indexed {age(seconds)}.", (warning, "yellow"))


def show_config_news(state: str | None) -> None:
    if news := _CONFIG_NEWS.get(state or ""):
        say((news, "yellow"))


def _show_publication(result: "Publication") -> None:
    parts = {
        f"a graph of {plural(result.repos, 'repo')}": result.indexed_at,
        plural(result.sessions, "session") + ("" if result.vectors else " without a search index"): True,
        "the team's config": result.config,
    }
    say(("Published", "bold"), f" to {result.store}: {', '.join(text for text, is_so in parts.items() if is_so)}.")
    if result.withheld:
        say(f"Withheld {plural(result.withheld, 'repo')} that config assigns to another store.")
    for failure in result.failed:
        say((f"{failure.repo}: ", "red"), failure.reason, stderr=True)
    if result.failed and result.failed[0].hint:
        say(("hint: ", "cyan"), result.failed[0].hint, stderr=True)


def _show_team(view: "Team") -> None:
    for graph in view.graphs:
        show_graph(graph, f"{graph.store}: ")
    if not view.graphs:
        say("This machine has no published graph. `poly sync` fetches one, once `poly team publish` has run.")
    if view.config_from:
        say((f"Accepted from {view.config_from}:", "bold"), *(f"\n  {line}" for line in view.settings))
    else:
        say("No team config has been accepted. `poly team accept` shows the one in the store.")
