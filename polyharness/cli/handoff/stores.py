"""`poly init`, `poly forget` and `poly store`."""

from typing import Annotated

import typer

from polyharness.base.home import Home
from polyharness.base.text import listed, plural
from polyharness.cli import terminal
from polyharness.cli.choosing import meant_session
from polyharness.cli.handoff.agreeing import asking
from polyharness.cli.options import AsJson, SessionRef, Yes, named_session
from polyharness.cli.output import ExitCode, emit, say, table
from polyharness.lifecycle import forget as forgetting
from polyharness.session.local import short_id
from polyharness.team import stores as operations

commands = typer.Typer()
stores = typer.Typer(help="List the stores, stop sharing a repo to one, or copy one into another.")
commands.add_typer(stores, name="store")

_NO_STORE = "No store is set, so nothing leaves this machine. Set one with `poly init --store URL`."


@commands.command()
def init(
    store: Annotated[
        str | None, typer.Option(metavar="URL", help="A private git repo, a folder, or s3://bucket/prefix.")
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="Add it as an extra store with this name, so that config can assign repos to it.")
    ] = None,
    public: Annotated[bool, typer.Option("--public", help="Allow a store that anyone can read.")] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Set the store where your team shares sessions. Until then, nothing leaves this machine."""
    home = Home.from_environment()
    if store is None:
        emit(operations.current_setup(home), as_json, _show_current)
        return
    with terminal.progress():
        setup = operations.check_store(home, store, name=name, public=public)
    if not as_json:
        _show_terms(setup)
        terminal.confirm("Use this store?", given=yes or not terminal.is_interactive())
    operations.use_store(home, setup)
    emit(setup, as_json, lambda _: say(f"Saved in {setup.config_file}. `poly sync` fetches what is there."))


@commands.command()
def forget(
    source: Annotated[str | None, typer.Argument(metavar="[ID|LINK]", show_default=False)] = None,
    session: SessionRef = None,
    force: Annotated[
        bool,
        typer.Option(
            "--force", help="Also erase a closed session's work on this machine, even if this is its only copy."
        ),
    ] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Erase a session from its store permanently. Nobody can publish it there again."""
    home = Home.from_environment()
    doomed = forgetting.plan_forgetting(home, named_session(source, session) or meant_session(None, to="Erase").id)
    places = " and ".join(store.url for store in doomed.stores) or "this machine"
    question = f"Erase {doomed.name} ({short_id(doomed.id)}) from {places} permanently?"
    if doomed.only_copies:
        fate = "That will be erased too." if force else "That is kept unless you pass --force."
        question = f"This machine has the only copy of {'; '.join(doomed.only_copies)}. {fate} {question}"
    elif doomed.stores:
        question = f"Any work that is only in the store will be erased too. {question}"
    terminal.confirm(question, given=yes)
    with terminal.progress():
        forgotten = forgetting.forget(home, doomed, force=force)

    def show(_: object) -> None:
        was_shared = forgotten.stores or not (forgotten.workspace or forgotten.kept)
        if forgotten.only_hidden:
            say(f"Hid {forgotten.name} permanently, but it was not erased from {listed(forgotten.only_hidden)}.")
        elif was_shared:
            say(f"Erased {forgotten.name} from {places}.")
        else:
            say(f"{forgotten.name} was not shared, and never will be.")
        if forgotten.may_remain:
            say(("What may remain:", "bold"), *(f"\n  {line}" for line in forgotten.may_remain))

    emit(forgotten, as_json, show)


@stores.command("list")
def list_stores(as_json: AsJson = False) -> None:
    """List your stores, and the repos whose work may go to each."""
    with terminal.progress():
        views = operations.list_stores(Home.from_environment())
    rows = [
        [
            (one.name, "bold"),
            one.url,
            "yes" if one.share_traces else "no",
            ", ".join([*one.repos, *["all others" if len(views) > 1 else "all"] * one.default]),
            listed(one.agreed),
        ]
        for one in views
    ]
    headings = ["store", "url", "traces", "repos", "agreed"]
    emit({"stores": views}, as_json, lambda _: table(headings, rows, empty=_NO_STORE))


@stores.command()
def revoke(
    repos: Annotated[list[str], typer.Argument(metavar="REPO...", help="Repo names, URLs or globs.")],
    store: Annotated[
        str | None, typer.Option(metavar="NAME|URL", help="Stop sharing only to this store. Defaults to all stores.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Stop publishing work on these repos until you share them again. `poly forget` erases what was published."""
    revoked = operations.revoke_repos(Home.from_environment(), repos, store)

    def show(_: object) -> None:
        if stopped := [repo for repo in revoked.repos if repo not in revoked.still_agreed]:
            say(f"Work on {listed(stopped)} now stays on this machine until you run `poly share`.")
        if revoked.still_agreed:
            say(
                f"Your config still allows sharing {listed(revoked.still_agreed)}. To stop that, set `share_to = []` "
                "for those repos."
            )

    emit(revoked, as_json, show)


@stores.command()
def copy(
    source: Annotated[str, typer.Argument(help="The store to copy from, by name or URL.")],
    target: Annotated[str, typer.Argument(help="The store to copy to. Its readers will see everything in the source.")],
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Copy everything in one store into another. Run it again to copy what is new."""
    from polyharness.team.copying import copy_store  # It loads memory, which the others do without.

    with terminal.progress():
        copied = copy_store(Home.from_environment(), source, target, ask=asking(yes=yes))

    def show(_: object) -> None:
        count = plural(copied.copied, "entry", "entries")
        say(f"Copied {count} to {copied.target}; {copied.unchanged} were there already.")
        table((), [[(key, "red"), reason] for key, reason in copied.skipped.items()], indent="  ")

    emit(copied, as_json, show)
    if copied.skipped:
        raise typer.Exit(ExitCode.FAILED)


def _show_current(setup: operations.StoreSetup) -> None:
    say(f"Config: {setup.config_file}")
    if setup.url:
        _show_terms(setup)
    else:
        say(_NO_STORE)


def _show_terms(setup: operations.StoreSetup) -> None:
    traces = "agents' full traces" if setup.share_traces else "agents' final answers (no traces)"
    when = (
        "on `poly share`, and in the background for repos that you have shared before"
        if setup.auto_share
        else "only on `poly share`"
    )
    rows = {
        "Store": setup.url,
        "Shared": f"intents, prompts, notes, plans, attached files, {traces}, unpushed commits and uncommitted files",
        "When": f'{when}. Assign repos to it with `store = "{setup.name}"`' if setup.name else when,
        "Readers": setup.readers and f"{setup.readers}. They see that code even if they cannot read its repo",
        "Secrets": "redacted from text, and files that contain one are withheld. This is best effort",
    }
    table((), [[(label, "dim"), text] for label, text in rows.items() if text])
