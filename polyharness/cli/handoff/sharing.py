"""`poly share` and `poly sync`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polyharness.base.home import Home
from polyharness.base.text import plural
from polyharness.cli import terminal
from polyharness.cli.choosing import meant_session
from polyharness.cli.handoff.agreeing import asking
from polyharness.cli.handoff.team import show_config_news, show_graph
from polyharness.cli.library_text import show_library
from polyharness.cli.options import AsJson, SessionRef, Yes
from polyharness.cli.output import ExitCode, emit, say, section, show_error
from polyharness.handoff.seal import WithheldPath
from polyharness.lifecycle.share import share as share_session
from polyharness.session.local import short_id

if TYPE_CHECKING:
    from polyharness.lifecycle.sync import Synced, SyncedSession

commands = typer.Typer()
_MOST_LISTED = 40


@commands.command()
def share(
    file: Annotated[Path | None, typer.Option(help="Write the session into this file, not to its store.")] = None,
    store: Annotated[
        str | None, typer.Option(metavar="NAME|URL", help="Share to this store, now and from now on.")
    ] = None,
    include: Annotated[
        list[str] | None,
        typer.Option(
            metavar="REPO[/PATH]", help="Share this repo or path even though poly would withhold it. Globs are allowed."
        ),
    ] = None,
    session: SessionRef = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Publish the session, and print a link for coworkers. Files that contain new secrets are left out."""
    local = meant_session(session, to="Share")
    with terminal.progress():
        ask = asking(yes=yes, lasting=True)
        shared = share_session(local, store=store, file=file, include=include or [], ask=ask)

    def show(_: object) -> None:
        say(f"Shared {shared.name}. " + ("Send the file. The recipient runs:" if file else "A coworker runs:"))
        say((f"  poly resume {_as_word(file.name if file else shared.link or '')}", "bold"))
        if not (file or shared.agreed):
            say((f"Readers: {shared.readers}.", "dim"))
        _show_withheld(shared.withheld)
        _show_paths("Left out", shared.left_out)

    emit(shared, as_json, show)


@commands.command()
def sync(
    full: Annotated[
        bool, typer.Option("--full", help="List every session in the store, to find any that an older poly has shared.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Send unsent work to the store, and fetch the team's sessions, graph, config and lessons."""
    from polyharness.lifecycle.sync import sync as sync_stores  # It loads memory, which `share` has no use for.

    with terminal.progress():
        synced = sync_stores(Home.from_environment(), full=full)
    emit(synced, as_json, _show_synced)
    if not synced.succeeded:
        raise typer.Exit(ExitCode.FAILED)


def _as_word(link: str) -> str:
    """Quoted only if a shell needs it: inside a word, `#` starts no comment."""
    plain = link.replace("#", "")
    return link if shlex.quote(plain) == plain else shlex.quote(link)


def _show_withheld(withheld: list[WithheldPath]) -> None:
    _show_paths("Withheld", withheld)
    if withheld:
        say("If one is safe to share, run `poly share --include REPO/PATH`.")


def _show_paths(heading: str, paths: list[WithheldPath]) -> None:
    section(heading, [[f"{one.repo}/{one.path}", one.reason] for one in paths[:_MOST_LISTED]], style="bold yellow")
    if more := paths[_MOST_LISTED:]:
        say(f"  and {len(more):,} more, which --json lists")


def _show_synced(synced: "Synced") -> None:
    from polyharness.handoff.store_listing import what_may_be_missing

    for store in synced.stores:
        if store.error:
            show_error(store.error)
        else:
            unread = f", and {store.unreadable} that this version of poly cannot read" if store.unreadable else ""
            say((store.url, "bold"), f": {plural(store.sessions, 'session')}{unread}")
            if store.graph:
                show_graph(store.graph, "  and ")
            if store.complete_until:
                say(f"  {what_may_be_missing(store.complete_until.timestamp())}")
            show_config_news(store.config)
    for session in synced.sessions:
        say("  ", (session.name, "bold"), " ", (short_id(session.id), "cyan"), f": {'; '.join(_news(session))}")
        _show_withheld(session.withheld)
    for library in synced.libraries:
        show_library(library, "The library ")


def _news(session: "SyncedSession") -> list[str]:
    repos = ", ".join(dict.fromkeys(one.repo + (" (diverged)" if one.diverged else "") for one in session.versions))
    news = {
        "published": session.published,
        plural(session.new_events, "new event"): session.new_events,
        f"new code in {repos}, see `poly resume {short_id(session.id)}`": repos,
        "forgotten, so it is no longer shared": session.forgotten,
        session.error.message if session.error else "": session.error,
    }
    return [text for text, applies in news.items() if applies]
