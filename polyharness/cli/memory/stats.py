"""`poly stats`."""

import typer

from polyharness.base.home import Home
from polyharness.base.text import plural, shorten
from polyharness.cli import terminal
from polyharness.cli.options import AsJson
from polyharness.cli.output import emit, say, table
from polyharness.reports.lesson_costs import LessonCost, LibraryCost
from polyharness.reports.stats import SessionGroup, Stats, gather_stats
from polyharness.session.local import short_id

commands = typer.Typer()

_MOST_LESSONS = 20


@commands.command()
def stats(as_json: AsJson = False) -> None:
    """Show how often earlier work and lessons were given to agents, what that cost, and whether it helped."""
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
    _show_lessons(stats)
    _heading("Side by side", "medians; the sessions did different work, so a difference is not a saving")
    groups = [_row("with reuse", stats.with_reuse), _row("without", stats.without_reuse)]
    table(["", "sessions", "turns", "tokens", "cost"], groups, indent="  ")
    _heading("Reviewed by a person", "as marked with `poly review`")
    say(f"  {review.reviewed_files:,} of {plural(review.changed_files, 'changed file')}")


def _show_lessons(stats: Stats) -> None:
    def counts(cost: LessonCost | LibraryCost) -> list[str]:
        return [f"{count:,}" for count in (cost.offered, cost.tokens, cost.held, cost.corrected)]

    def words(cost: LessonCost) -> str:
        return shorten(cost.text if cost.state == "active" else f"({cost.state.replace('_', ' ')}) {cost.text}", 60)

    headings = ["offered", "tokens", "held", "corrected"]
    if stats.lessons:
        _heading("Each lesson", "held means that the session confirmed it, or fixed the failure that it came with")
        rows = ([short_id(one.id), *counts(one), words(one)] for one in stats.lessons[:_MOST_LESSONS])
        table(["id", *headings, "lesson"], rows, indent="  ")
    if more := stats.lessons[_MOST_LESSONS:]:
        say(f"  and {len(more):,} more, which --json lists")
    if stats.libraries:
        _heading("Each library")
        table(["library", *headings], ([one.library, *counts(one)] for one in stats.libraries), indent="  ")


def _heading(title: str, caveat: str = "") -> None:
    say()
    say((title, "bold"), (f" ({caveat})" if caveat else "", "dim"))


def _row(name: str, group: SessionGroup) -> list[str]:
    figures = ((group.turns, "{:g}"), (group.tokens, "{:,.0f}"), (group.usd, "${:,.2f}"))
    absent = "unknown" if group.sessions else "-"
    return [name, f"{group.sessions:,}", *(absent if value is None else form.format(value) for value, form in figures)]
