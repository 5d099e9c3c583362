"""`poly resume`. One that only restores loads neither the toolchains nor the agents."""

import time
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from polyharness.base.errors import PolyError, UsageError
from polyharness.base.home import Home
from polyharness.base.text import age, shorten
from polyharness.cli import terminal
from polyharness.cli.opening import open_app
from polyharness.cli.options import AsJson, NoSetup, TrustTheirs
from polyharness.cli.output import emit, say, section, table
from polyharness.cli.sessions.session_text import show_session
from polyharness.cli.terminal import can_open_app
from polyharness.cli.trusting import consents
from polyharness.handoff.concerns import concerns
from polyharness.handoff.rebuild import MINE
from polyharness.handoff.team_sessions import team_sessions
from polyharness.lifecycle.checkpoints import CheckpointView, list_checkpoints, resume_at
from polyharness.lifecycle.installing import obtain_trust
from polyharness.lifecycle.resume import Resumed
from polyharness.lifecycle.resume import resume as resume_session
from polyharness.session.events.rollout import RolloutStarted
from polyharness.session.listing import list_local
from polyharness.session.local import LocalSession, short_id
from polyharness.session.lookup import local_session, session_around

commands = typer.Typer()

_OFFERED = 20


def show_resumed(resumed: Resumed) -> None:
    show_session(resumed)
    shortfalls = {
        "Not restored": [[one.repo, f"{one.error.message} {one.error.hint or ''}"] for one in resumed.skipped],
        "Withheld by its author": [[f"{one.repo}/{one.path}", one.reason] for one in resumed.withheld],
        "Not restored exactly": [[f"{one.repo}/{one.path}", one.reason] for one in resumed.differences],
        "Diverged": [[one.repo, f"{one.author} has another version, {one.checkpoint}"] for one in resumed.diverged],
    }
    for heading, rows in shortfalls.items():
        section(heading, rows, style="bold yellow")
    if resumed.diverged:
        command = f"poly resume {short_id(resumed.id)}"
        say(
            f"Both versions are kept. Inspect one with `{command} --at CHECKPOINT`, and choose with `{command} "
            "--take mine` or `--take theirs`."
        )


def show_checkpoints(listed: list[CheckpointView]) -> None:

    rows = (
        [
            (one.id, "cyan"),
            age(time.time() - one.time.timestamp()),
            one.author,
            "yes" if one.shared else "no",
            shorten(one.after or "", 60),
        ]
        for one in listed
    )
    none = "The session has no checkpoint that can be opened here."
    table(["checkpoint", "taken", "by", "shared", "after"], rows, empty=none)


@commands.command()
def resume(
    source: Annotated[
        str | None,
        typer.Argument(
            metavar="[ID|LINK|FILE]",
            help="The session's id, link or file. Omit it to choose from a list.",
            show_default=False,
        ),
    ] = None,
    agent: Annotated[
        str | None, typer.Option(help="The agent to continue with. It need not be the one that the author used.")
    ] = None,
    trust: TrustTheirs = False,
    no_launch: Annotated[bool, typer.Option("--no-launch", help="Do not start an agent.")] = False,
    no_setup: NoSetup = False,
    take: Annotated[
        str | None, typer.Option(metavar="mine|theirs|CHECKPOINT", help="Which version to use where code has diverged.")
    ] = None,
    at: Annotated[
        str | None, typer.Option(metavar="CHECKPOINT", help="Open this checkpoint as a separate, new session.")
    ] = None,
    checkpoints: Annotated[bool, typer.Option("--checkpoints", help="Only list the session's checkpoints.")] = False,
    removed: Annotated[
        bool, typer.Option("--removed", help="Also restore removed repos whose checkouts were kept.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Install the adapter of --agent without asking.")] = False,
    as_json: AsJson = False,
) -> None:
    """Rebuild a session here, exactly as it was left. It asks before it overwrites any of your work."""
    if at is not None and take is not None:
        raise UsageError("--at and --take cannot be used together.", hint="--at leaves this workspace as it is.")
    home = Home.from_environment()
    if agent:
        from polyharness.cli.agents.adapter_offer import require_agent

        require_agent(home, agent, yes=yes)
    if not any((source, agent, trust, no_launch, no_setup, take, at, checkpoints, removed, as_json)) and can_open_app():
        open_app()
        return
    source = source or _pick(home)
    if checkpoints:
        with terminal.progress():
            listed = list_checkpoints(home, source)
        emit({"checkpoints": listed}, as_json, lambda _: show_checkpoints(listed))
        return
    resumed = _restore(home, source, take=take, at=at, removed=removed, as_json=as_json)
    local = local_session(home, resumed.id)
    if trust or not (no_launch and no_setup):
        _require_consent(local, given=trust)
    is_rollout = local.state().latest(RolloutStarted) is not None  # It installs each repo only to test it.
    if not (no_setup or is_rollout):
        from polyharness.cli.delivery.setup import install

        install(local, resumed.to_install)
    if agent:
        from polyharness.supervisor.prompting import launch

        launch(local, agent)
    if not (no_launch or as_json) and terminal.is_interactive():
        _talk(local, resumed)
    else:
        next_step = f"poly rollout -s {short_id(local.id)}" if is_rollout else f'poly run -s {short_id(local.id)} "..."'
        emit(replace(resumed, concerns=concerns(local)), as_json, lambda _: say(("\nNext: ", "dim"), next_step))


def _restore(home: Home, source: str, *, take: str | None, at: str | None, removed: bool, as_json: bool) -> Resumed:
    with terminal.progress():
        if at is None:
            resumed = resume_session(home, source, take=take, removed=removed)
        else:
            resumed = resume_at(home, source, at)
    if resumed.diverged and terminal.is_interactive() and not as_json:
        resumed = _settle(home, resumed)
    if not as_json:
        show_resumed(resumed)
    return resumed


def _pick(home: Home) -> str:
    if not terminal.is_interactive():
        if here := session_around(home, Path.cwd()):
            return here.id
        raise UsageError("Which session?", hint="Give its id, its link or a file. `poly list` shows the ids.")
    from polyharness.lifecycle.sync import refresh_listing

    with terminal.progress():
        refresh_listing(home)
    choices = {
        row.id: (row.updated.timestamp(), row.name, row.author or "", row.intent)
        for row in list_local(home)
        if row.updated
    }
    for row in islice(team_sessions(home), _OFFERED):
        choices.setdefault(row.id, (row.updated, row.name, row.author, row.intent))
    if not (newest := sorted(choices.items(), key=lambda choice: -choice[1][0])[:_OFFERED]):
        raise PolyError("There is no session to resume.", hint="Give a link, or set a store with `poly init`.")
    labels = [
        f"{name}  {short_id(id)}  {author.partition(' <')[0]}, {age(time.time() - when)}  {shorten(intent or '', 60)}"
        for id, (when, name, author, intent) in newest
    ]
    return newest[terminal.choose("Which session?", labels, flag="its id")][0]


def _settle(home: Home, resumed: Resumed) -> Resumed:
    versions = {version.checkpoint: version.author for version in resumed.diverged}
    options = {None: "Decide later", MINE: "Keep what is here"}
    options |= {
        id: f"Take {author}'s version, {id} (what is here stays in a checkpoint)" for id, author in versions.items()
    }
    repos = ", ".join(dict.fromkeys(version.repo for version in resumed.diverged))
    take = list(options)[terminal.choose(f"The code has diverged in {repos}.", list(options.values()), flag="--take")]
    if take is None:
        return resumed
    with terminal.progress():
        again = resume_session(home, resumed.id, take=take)
    return replace(again, restored=[*resumed.restored, *again.restored])


def _require_consent(local: LocalSession, *, given: bool) -> None:
    if not obtain_trust(local, lambda question: given or consents(question)):
        raise (PolyError if terminal.is_interactive() else UsageError)(
            f"The session is restored in {local.workspace}, but nothing was run: it contains someone else's code.",
            hint="Pass --trust to run it, or --no-setup --no-launch to only read it.",
        )


def _talk(local: LocalSession, resumed: Resumed) -> None:
    from polyharness.cli.agents.conversation import converse

    if can_open_app() and (resumed.skipped or resumed.withheld or resumed.differences):
        terminal.ask(
            "Some things were not restored exactly; see above. Press Enter to open the session."
        )  # The app hides it.
    open_app(local) if can_open_app() else converse(local)
