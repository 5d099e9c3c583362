"""`poly completion`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from polyharness.cli.options import AsJson
from polyharness.cli.output import emit, say

commands = typer.Typer()


@commands.command()
def completion(
    shell: Annotated[Literal["bash", "zsh", "fish"], typer.Argument(help="bash, zsh or fish.")], as_json: AsJson = False
) -> None:
    """Print the script that makes Tab complete commands, flags, sessions, repos and agents."""
    script = Path(__file__).with_name(f"script.{shell}").read_text("utf-8")
    emit({"script": script}, as_json, lambda _: say(script, end=""))
