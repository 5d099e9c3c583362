"""`poly` itself: parses a command line, and calls the command that it names."""

from collections.abc import Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from polyharness._version import __version__
from polyharness.base.errors import PolyError, UsageError
from polyharness.cli.common_options import show_help, with_common_options
from polyharness.cli.output import ExitCode, emit, say
from polyharness.cli.registry import MODULES, load_command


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
