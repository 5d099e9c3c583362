"""`poly demo`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from polyharness.base.errors import PolyError, UsageError
from polyharness.cli import terminal
from polyharness.cli.options import AsJson
from polyharness.cli.output import print_json, say
from polyharness.demo.stage import PEOPLE, Stage
from polyharness.demo.story import SESSION, Played, Scene, open_shell, play, scenes
from polyharness.session.listing import session_ids
from polyharness.session.lookup import local_session
from polyharness.supervisor.prompting import stop_agents

commands = typer.Typer()


@commands.command()
def demo(
    agent: Annotated[str | None, typer.Option(help="Use this real agent instead of a script.")] = None,
    folder: Annotated[
        Path | None, typer.Option(help="An empty folder to work in. Defaults to a temporary one.")
    ] = None,
    shell: Annotated[
        bool, typer.Option("--shell", help="Open a shell in the sample repos, to try poly yourself.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Watch poly make changes across sample repos. It needs no account, key, network or agent."""
    if shell and as_json:
        raise UsageError("--shell and --json cannot be used together.", hint="Pass --shell or --json.")
    stage = Stage.build(folder, agent)
    agents = f"The agent is {agent}." if agent else "Its agents are scripts, not models. Every command is real."
    say(("The demo works in ", "bold"), str(stage.folder), f". {agents}", stderr=as_json)
    try:
        if shell:
            say("This shell has its own POLY_HOME. Start with `poly index acme`, and leave with `exit`.")
            open_shell(stage)
            return
        played = _play_all(stage, as_json)
        if not as_json:
            _offer_app(stage)
    finally:
        for home in map(stage.home, PEOPLE):
            for id in session_ids(home):
                stop_agents(local_session(home, id))
    if as_json:
        print_json({"folder": stage.folder, "steps": played})
    else:
        data = shlex.quote(str(stage.home("coworker").data))
        say(("\nLook around: ", "bold"), f"POLY_HOME={data} poly open {SESSION}")
        say(("Then try your own repos: ", "bold"), "poly index ~/src")


def _play_all(stage: Stage, as_json: bool) -> list[Played]:
    played = []
    for scene in scenes(stage):
        if scene.narration:
            say((f"\n# {scene.narration}", "bold green"), stderr=as_json)
        say((f"{scene.person}$ ", "cyan"), (scene.command, "bold"), stderr=as_json)
        played.append(play(stage, scene, capture=as_json))
        if played[-1].exit_code not in scene.exit_codes:
            message = f"The demo stopped: `{scene.command}` exited with {played[-1].exit_code}."
            raise PolyError(message, hint=f"Its error is shown above, and its files are in {stage.folder}.")
    return played


def _offer_app(stage: Stage) -> None:
    if terminal.can_open_app() and terminal.agrees("\nOpen that session in the app?"):
        play(stage, Scene("coworker", ("open", SESSION)), interactive=True)
