"""`--help` and `--verbose`, which work before, between and after the words of any command."""

from functools import cache
from typing import Annotated, Any

import typer

from polyharness.base import activity


def with_common_options(command: Any) -> Any:
    command.add_help_option = False
    command.params = [*command.params, *_common_options()]
    for subcommand in getattr(command, "commands", {}).values():
        with_common_options(subcommand)
    return command


def show_help(context: typer.Context) -> None:
    from polyharness.cli.help import show_page

    show_page(context.command_path.split()[1:])


def _on_help(context: typer.Context, wanted: bool) -> None:
    if wanted:
        show_help(context)
        raise typer.Exit


def _on_verbose(context: typer.Context, wanted: bool) -> None:
    if wanted and not activity.is_logged():
        from polyharness.cli.verbose import logging_to_stderr

        context.find_root().with_resource(logging_to_stderr())


@cache
def _common_options() -> list[Any]:
    holder = typer.Typer(add_completion=False)

    @holder.command()
    def options(
        help: Annotated[
            bool, typer.Option("--help", "-h", callback=_on_help, is_eager=True, expose_value=False)
        ] = False,
        verbose: Annotated[bool, typer.Option("--verbose", "-v", callback=_on_verbose, expose_value=False)] = False,
    ) -> None: ...

    return list(typer.main.get_command(holder).params)
