"""`poly stats`."""

import typer

from polyharness.base.home import Home
from polyharness.base.text import plural
from polyharness.cli import terminal
from polyharness.cli.options import AsJson
from polyharness.cli.output import emit, say, table
from polyharness.reports.stats import SessionGroup, Stats, gather_stats

commands = typer.Typer()


@commands.command()
def stats(as_json: AsJson = False) -> None:
    """Show what reusing earlier work has cost, and what came of it."""
    with terminal.progress():
        gathered = gather_stats(Home.from_environment())
    emit(gathered, as_json, _show)


def _show(stats: Stats) -> None:
    if not stats.sessions:
        say("No agent has worked in a session on this machine yet.")
        return
    tokens, offered, review = stats.tokens, stats.offered, stats.review
    say(f"{plural(stats.sessions, 'session')} with agent work on this machine.")
    _heading("Tokens given to agents", "estimated, and counted once each")
    table([], ([name, f"{count:,}"] for name, count in vars(tokens).items()), indent="  ")
    _heading("What was offered")
    fates = f"{offered.lessons_confirmed:,} confirmed, {offered.lessons_corrected:,} corrected"
    rows = [
        ["search hits", f"{offered.hits:,}", f"{offered.hits_used:,} opened or referenced"],
        ["lessons", f"{offered.lessons:,}", f"{fates}, {offered.lessons_retired:,} retired"],
    ]
    table([], rows, indent="  ")
    _heading("Side by side", "medians; the sessions did different work, so a difference is not a saving")
    groups = [_row("with reuse", stats.with_reuse), _row("without", stats.without_reuse)]
    table(["", "sessions", "turns", "tokens", "cost"], groups, indent="  ")
    _heading("Reviewed by a person", "as marked with `poly review`")
    say(f"  {review.reviewed_files:,} of {plural(review.changed_files, 'changed file')}")


def _heading(title: str, caveat: str = "") -> None:
    say()
    say((title, "bold"), (f" ({caveat})" if caveat else "", "dim"))


def _row(name: str, group: SessionGroup) -> list[str]:
    figures = ((group.turns, "{:g}"), (group.tokens, "{:,.0f}"), (group.usd, "${:,.2f}"))
    absent = "unknown" if group.sessions else "-"
    return [name, f"{group.sessions:,}", *(absent if value is None else form.format(value) for value, form in figures)]
