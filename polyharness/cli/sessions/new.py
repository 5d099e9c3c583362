"""`poly new`. What it does not use is not even imported, so that a bare checkout is quick."""

from pathlib import Path
from typing import Annotated

import typer

from polyharness.base.errors import UsageError
from polyharness.base.home import Home
from polyharness.base.text import shorten
from polyharness.cli import terminal
from polyharness.cli.opening import open_app, run_app
from polyharness.cli.options import AsJson, NoSetup, References, TrustOrYes
from polyharness.cli.output import emit, say
from polyharness.cli.sessions.session_text import show_session
from polyharness.cli.terminal import can_open_app
from polyharness.lifecycle.new import new_session
from polyharness.lifecycle.view import view_session
from polyharness.repos.here import clone_around
from polyharness.session.local import LocalSession, short_id

commands = typer.Typer()


@commands.command()
def new(
    name: Annotated[str | None, typer.Argument(help="A name, or a sentence that says what you want.")] = None,
    repos: Annotated[
        list[str] | None,
        typer.Option(
            "--repo", "-r", metavar="REPO[@REV]", help="A repo to include, by name, URL or path. Can be repeated."
        ),
    ] = None,
    affected: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PKG[@VERSION]",
            help="Include the repo that produces this package, and every repo that depends on it.",
        ),
    ] = None,
    intent: Annotated[str | None, typer.Option(help="What the work is for. Every agent is given this text.")] = None,
    refs: References = None,
    agent: Annotated[str | None, typer.Option(help="The session's agent, such as claude.")] = None,
    native: Annotated[
        bool, typer.Option("--native", help="Run the lead agent in its own terminal UI instead of the app.")
    ] = False,
    no_launch: Annotated[bool, typer.Option("--no-launch", help="Do not open the app or an agent.")] = False,
    no_approval: Annotated[
        bool, typer.Option("--no-approval", help="In the app, let the lead start without your approval of its plan.")
    ] = False,
    no_setup: NoSetup = False,
    trust: TrustOrYes = False,
    as_json: AsJson = False,
) -> None:
    """Start a session: one change across several repos, each checked out at a pinned commit."""
    home = Home.from_environment()
    if native and (no_launch or as_json):
        raise UsageError(
            "--native opens the agent's UI.", hint="Leave out --no-launch and --json, or use `poly native`."
        )
    if name and intent is None and len(name.split()) > 1:
        name, intent = None, name
    if can_open_app() and not (repos or affected or refs or native or no_launch or as_json):
        from polyharness_tui.screens.new_session import NewSessionScreen

        run_app(
            home,
            lambda: NewSessionScreen(name=name, intent=intent, agent=agent, install=not no_setup, hold=not no_approval),
        )
        return
    ui, converse = None, not (no_launch or as_json) and terminal.is_interactive()
    if native:
        from polyharness.cli.agents.connect import choose_native

        ui = choose_native(home, agent)
    elif agent or converse:
        from polyharness.cli.agents.adapter_offer import prepare_default_agent, require_agent

        require_agent(home, agent, yes=trust) if agent else prepare_default_agent(home, yes=trust)
    suggested = _suggest(home, intent, ask=not trust) if intent and not (repos or affected or refs) else []
    with terminal.progress():
        opened = new_session(
            home,
            repos or (),
            name=name,
            intent=intent,
            affected=affected or (),
            suggested=suggested,
            references=refs or (),
            agent=None if native else agent,
            own=clone_around(home, Path.cwd()) if terminal.is_interactive() else None,
        )
    if not no_setup and opened.to_install.repos:
        from polyharness.cli.delivery.setup import install

        install(opened.session, opened.to_install, trust=trust)
    emit(view_session(opened.session), as_json, show_session)
    _advise(opened.session)
    if not as_json:
        _launch(opened.session, ui, converse=converse, hold=not no_approval)


def _suggest(home: Home, intent: str, *, ask: bool) -> list[str]:
    from polyharness.memory.repo_ranking import suggest_repos

    with terminal.progress():
        suggested = suggest_repos(home, intent)
    say(("These repos match the intent:", "bold"), stderr=True)
    for repo in suggested:
        say(f"  {repo.name}  ", ("; ".join(repo.reasons), "dim"), stderr=True)
    if ask and terminal.is_interactive():
        terminal.confirm("Open a session with them?", given=False)
    return [repo.name for repo in suggested]


def _advise(local: LocalSession) -> None:
    from polyharness.lifecycle.advice import advise

    advice = advise(local)
    for warning in advice.warnings:
        say(("note: ", "yellow"), warning, stderr=True)
    if advice.related:
        say((f"\nPossibly related (`poly add -s {short_id(local.id)} --ref ID` builds on one):", "bold"), stderr=True)
    for hit in advice.related:
        say((f"  {short_id(hit.id)}  ", "cyan"), shorten(hit.title, 100), stderr=True)


def _launch(local: LocalSession, ui: str | None, *, converse: bool, hold: bool) -> None:
    say()
    if ui:
        from polyharness.cli.agents.connect import launch_native

        launch_native(local, ui)
    elif converse and can_open_app():
        from polyharness.supervisor.steering import hold_for_approval

        if hold:
            hold_for_approval(local)
        open_app(local, prompt=local.state().intent or "")
    elif converse:
        from polyharness.cli.agents import conversation

        conversation.converse(local)
    else:
        say(("Next: ", "dim"), f'poly run -s {short_id(local.id)} "..."')
