"""`poly` itself: parses a command line, and calls the command that it names."""

from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from polyharness._version import __version__
from polyharness.base import activity
from polyharness.base.errors import PolyError, UsageError
from polyharness.cli.output import ExitCode, emit, say
from polyharness.cli.registry import MODULES, load_command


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


class LazyCommands(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(MODULES)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        return with_common_options(load_command(cmd_name))


app = typer.Typer(cls=LazyCommands, add_completion=False)


@app.callback(invoke_without_command=True)
def poly(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version")] = False,
    as_json: Annotated[bool, typer.Option("--json")] = False,
) -> None:
    if version:
        emit({"version": __version__}, as_json, lambda _: say(f"poly {__version__}"))
        raise typer.Exit
    if as_json:
        raise UsageError("--json belongs after a command.", hint="Write it as in `poly list --json`.")
    if context.invoked_subcommand is None:
        from polyharness.cli.opening import open_app
        from polyharness.cli.terminal import can_open_app

        if can_open_app():
            open_app()
        else:
            show_help(context)


def invoke(arguments: Sequence[str]) -> int:
    command = with_common_options(typer.main.get_command(app))
    try:
        with command.make_context("poly", list(arguments)) as context:
            command.invoke(context)
    except typer.Exit as end:
        return end.exit_code
    except typer.Abort:
        raise KeyboardInterrupt from None
    except typer.TyperException as error:
        words = getattr(getattr(error, "ctx", None), "command_path", "poly")
        kind = UsageError if error.exit_code == ExitCode.USAGE else PolyError
        raise kind(error.format_message().replace("Value error, ", ""), hint=f"See `{words} --help`.") from error
    return ExitCode.DONE
