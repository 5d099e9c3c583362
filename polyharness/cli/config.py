"""`poly config`."""

from typing import Annotated

import typer

from polyharness.base.errors import PolyError, UsageError
from polyharness.base.home import Home
from polyharness.cli import editor, terminal
from polyharness.cli.options import AsJson
from polyharness.cli.output import emit, say, section
from polyharness.machine.settings import SettingsInUse, settings_in_use

commands = typer.Typer()

_HEADINGS = {"own": "Your settings", "team": "The team's settings (yours take precedence)"}


@commands.command()
def config(
    edit: Annotated[bool, typer.Option("--edit", "-e", help="Open the file in $EDITOR, and then check it.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show where your config file is, and the settings that you and your team have made."""
    home = Home.from_environment()
    if edit:
        if not terminal.is_interactive():
            raise UsageError("--edit needs a terminal.", hint=f"Edit {home.config_file} directly.")
        home.config_file.parent.mkdir(parents=True, exist_ok=True)
        if not editor.edit(home.config_file):
            raise PolyError(f"{editor.name()} failed.", hint="Set EDITOR to an editor that works.")
    emit(settings_in_use(home), as_json, _show)


def _show(result: SettingsInUse) -> None:
    say(("Config file: ", "bold"), str(result.file), "" if result.file.exists() else " (not written yet)")
    for source, heading in _HEADINGS.items():
        section(heading, [[one.name, one.value] for one in result.settings if one.source == source])
    say("\nEdit it with `poly config --edit`. docs/reference/config.md lists every setting and its default.")
