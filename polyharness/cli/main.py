"""The `poly` command: finds the subcommand, and turns every failure into a message and an exit code."""

import errno
import gc
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from itertools import takewhile
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from polyharness import __version__
from polyharness.cli.output import ExitCode, show_error
from polyharness.errors import PolyError, UsageError, did_you_mean

# Heading in the help -> module in this package -> its commands. A module is imported only when it is needed.
COMMANDS = {
    "Start": {"demo": ["demo"], "handoff.stores": ["init"], "doctor": ["doctor"]},
    "Graph": {"graph.questions": ["index", "affected", "why"], "graph.repos": ["repos"], "graph.export": ["graph"]},
    "Sessions": {
        "sessions.new": ["new"],
        "sessions.listing": ["list"],
        "sessions.open": ["open"],
        "sessions.status": ["show", "status"],
        "sessions.reading": ["log", "diff", "brief"],
        "sessions.review": ["review"],
        "sessions.writing": ["note", "plan"],
        "sessions.workspace": ["add", "remove", "update", "exec", "path", "close"],
    },
    "Agents": {
        "agents.prompting": ["run", "attach", "answer", "switch", "stop", "cost"],
        "agents.connect": ["mcp", "connect", "native"],
    },
    "Handoff": {
        "handoff.sharing": ["share", "sync"],
        "handoff.resume": ["resume"],
        "handoff.attachments": ["file"],
        "handoff.stores": ["forget", "store"],
    },
    "Delivery": {
        "delivery.setup": ["setup", "link", "unlink"],
        "delivery.verify": ["verify"],
        "delivery.fix": ["fix"],
        "delivery.pull_requests": ["pr", "ci"],
        "delivery.land": ["land", "revert"],
    },
    "Memory": {
        "memory.search": ["search"],
        "memory.blame": ["blame"],
        "memory.importing": ["import"],
        "memory.lessons": ["lesson"],
        "memory.stats": ["stats"],
    },
}
_PLACES = {
    name: (heading, module) for heading, group in COMMANDS.items() for module, names in group.items() for name in names
}
# Set when poly runs from a git hook. They would point every git command at that one repository.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")


class LazyCommands(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(_PLACES)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in _PLACES:
            hint = did_you_mean(cmd_name, _PLACES, otherwise="`poly --help` lists the commands.")
            raise UsageError(f"There is no command {cmd_name}.", hint=hint)
        heading, module = _PLACES[cmd_name]
        command: Any = typer.main.get_group(import_module(f"polyharness.cli.{module}").commands).commands.get(cmd_name)
        if command:
            command.rich_help_panel = heading
        return command


app = typer.Typer(cls=LazyCommands, context_settings={"help_option_names": ["-h", "--help"]})


@app.callback(invoke_without_command=True)
def poly(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version and exit.")] = False,
) -> None:
    """Make one change across many repos, with any coding agent. `poly demo` shows how."""
    if version:
        typer.echo(f"poly {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        from polyharness.cli.sessions.open import can_open_app, open_app

        if can_open_app():
            open_app()
        else:
            typer.echo(context.get_help())


def main() -> NoReturn:
    for variable in _REPOSITORY_VARIABLES:
        os.environ.pop(variable, None)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Clean up as for Ctrl-C.
    gc.set_threshold(100_000)  # Start-up makes many objects and almost no garbage.
    code = run(sys.argv[1:])
    gc.freeze()  # Spares the collection at exit.
    sys.exit(code)


def run(arguments: Sequence[str]) -> int:
    try:
        code = _invoke(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has what it wanted. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return ExitCode.DONE
    except (PolyError, typer.TyperException, typer.Abort, KeyboardInterrupt, OSError) as failure:
        error, code = _explain(failure)
        show_error(error, as_json="--json" in takewhile("--".__ne__, arguments))
    return code


def _invoke(arguments: Sequence[str]) -> int:
    command = typer.main.get_command(app)
    if "_POLY_COMPLETE" in os.environ:
        command.main(prog_name="poly")
    try:
        with command.make_context("poly", list(arguments)) as context:
            command.invoke(context)
    except typer.Exit as end:
        return end.exit_code
    return ExitCode.DONE


def _explain(failure: BaseException) -> tuple[PolyError, int]:
    match failure:
        case PolyError():
            return failure, ExitCode.USAGE if isinstance(failure, UsageError) else ExitCode.FAILED
        case typer.TyperException():
            command = getattr(getattr(failure, "ctx", None), "command_path", "poly")
            return PolyError(failure.format_message(), hint=f"See `{command} --help`."), failure.exit_code
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            return PolyError("The disk is full.", hint="Free some space and run the command again."), ExitCode.FAILED
        case OSError():
            message = f"{failure.filename}: {failure.strerror}." if failure.filename else f"{failure}."
            return PolyError(message, hint="Mend that and run the command again."), ExitCode.FAILED
        case _:
            return PolyError("Interrupted.", hint="Run the command again to finish."), ExitCode.INTERRUPTED
