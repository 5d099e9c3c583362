"""`poly import`."""

from pathlib import Path
from typing import Annotated

import typer

from polyharness.agents.transcripts.registry import READERS
from polyharness.base.errors import UsageError
from polyharness.base.home import Home
from polyharness.base.text import plural
from polyharness.cli import terminal
from polyharness.cli.handoff.agreeing import asking
from polyharness.cli.options import AsJson, Yes
from polyharness.cli.output import ExitCode, emit, say, show_error, table
from polyharness.config import load_config
from polyharness.lifecycle.continuing import continue_conversation
from polyharness.lifecycle.view import view_session
from polyharness.memory import imported
from polyharness.memory.importing import DEFAULT_LIMIT, ImportResult, import_sources
from polyharness.memory.syncing import chosen_store

commands = typer.Typer()

_NAMES_SHOWN = 3
_AFTERWARDS = "After an import"


def _afterwards(flag: str, metavar: str, help: str) -> object:
    return typer.Option(flag, metavar=metavar, help=help, rich_help_panel=_AFTERWARDS)


@commands.command("import")
def import_command(
    agents: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="AGENT", help=f"The agent whose history to import: {', '.join(READERS)}. Defaults to all of them."
        ),
    ] = None,
    records: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE", help="Import a JSON Lines file whose records have id, repo, title, description and paths."
        ),
    ] = None,
    markdown: Annotated[
        list[Path] | None, typer.Option(metavar="FOLDER", help="Import a folder of Markdown files.")
    ] = None,
    commits: Annotated[bool, typer.Option("--commits", help="Import the commit history of indexed repos.")] = False,
    pulls: Annotated[
        bool, typer.Option("--pull-requests", help="Import the merged pull requests of indexed repos.")
    ] = False,
    repos: Annotated[
        list[str] | None,
        typer.Option(
            "--repo", "-r", metavar="REPO", help="Import only from this repo. With --continue, a repo to work in."
        ),
    ] = None,
    limit: Annotated[
        int, typer.Option(metavar="N", min=1, max=10**9, help="The maximum number of items to import from each repo.")
    ] = DEFAULT_LIMIT,
    show_list: Annotated[
        bool, typer.Option("--list", help="List what has been imported.", rich_help_panel=_AFTERWARDS)
    ] = False,
    remove: Annotated[str | None, _afterwards("--remove", "SOURCE", "Delete an import from this machine.")] = None,
    share: Annotated[
        str | None,
        _afterwards("--share", "SOURCE", "Share an import, so that everyone who can read the store can search it."),
    ] = None,
    unshare: Annotated[str | None, _afterwards("--unshare", "SOURCE", "Remove a shared import from the store.")] = None,
    store: Annotated[str | None, _afterwards("--store", "NAME", "The store to use, if not the default one.")] = None,
    resume: Annotated[
        str | None, _afterwards("--continue", "ID", "Open a session that continues this imported conversation.")
    ] = None,
    agent: Annotated[str | None, _afterwards("--agent", "NAME", "The agent to continue with.")] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Make earlier work searchable. Secrets are removed, and an import is private until you share it."""
    home = Home.from_environment()
    has_source = bool(records or markdown or commits or pulls)
    actions = (has_source or bool(agents), show_list, *(one is not None for one in (remove, share, unshare, resume)))
    if sum(actions) > 1:
        raise UsageError("Those options ask for more than one action.", hint="Run `poly import` once for each.")
    if (repos and not (commits or pulls or resume)) or (agent and not resume) or (store and not (share or unshare)):
        hint = (
            "Use --repo with --commits, --pull-requests or --continue; --agent with --continue; and --store with "
            "--share."
        )
        raise UsageError("One of those options has no effect here.", hint=hint)
    if show_list:
        sources = imported.list_imports(home)
        emit({"sources": sources}, as_json, lambda _: _show_sources(sources))
    elif remove is not None:
        _remove(home, remove, yes, as_json)
    elif share is not None:
        _share(home, share, store, yes, as_json)
    elif unshare is not None:
        imported.unshare_import(home, unshare, location := chosen_store(load_config(home), store))
        emit(
            {"source": unshare, "store": location.url}, as_json, lambda _: say(f"{unshare} was removed from the store.")
        )
    elif resume is not None:
        _continue(home, resume, repos or [], agent, as_json)
    else:
        with terminal.progress():
            result = import_sources(
                home,
                agents=agents or (() if has_source else list(READERS)),
                records=records or (),
                markdown=markdown or (),
                commits=commits,
                pull_requests=pulls,
                repos=repos or (),
                limit=limit,
            )
        emit(result, as_json, _show_result)
        raise typer.Exit(ExitCode.FAILED if result.failures else ExitCode.DONE)


def _remove(home: Home, source: str, yes: bool, as_json: bool) -> None:
    documents = plural(imported.describe_import(home, source).documents, "document")
    terminal.confirm(f"Delete {documents} of {source}? They may be the only copy.", given=yes)
    emit(imported.remove_import(home, source), as_json, lambda _: say(f"Removed {documents} of {source}."))


def _share(home: Home, source: str, store: str | None, yes: bool, as_json: bool) -> None:
    location = chosen_store(load_config(home), store)
    documents = plural(imported.describe_import(home, source).documents, "document")
    terminal.confirm(f"Share {documents} of {source} with all who can read {location.url}?", given=yes)
    with terminal.progress():
        shared = imported.share_import(home, source, location, asking(yes=yes))
    withheld = (
        f" {shared.withheld:,} were not shared, because their repos are assigned to another store."
        if shared.withheld
        else ""
    )
    emit(shared, as_json, lambda _: say(f"Shared {plural(shared.documents, 'document')} of {source}.{withheld}"))


def _continue(home: Home, id: str, repos: list[str], agent: str | None, as_json: bool) -> None:
    from polyharness.cli.agents.conversation import converse
    from polyharness.supervisor.prompting import launch

    with terminal.progress():
        local = continue_conversation(home, id, repos)
    emit(view_session(local), as_json, lambda view: say(f"Opened {view.name}. It is private until `poly share`."))
    if not as_json:
        converse(local, agent)
    elif agent:
        launch(local, agent)


def _show_sources(sources: list[imported.ImportedSource]) -> None:
    rows = ([one.source, f"{one.documents:,}"] for one in sources)
    table(["source", "documents"], rows, empty="Nothing has been imported. `poly import --help` shows what can be.")


def _show_result(result: ImportResult) -> None:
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
