"""The `poly` command: turns every failure into a message and an exit code."""

import errno
import gc
import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from typing import NoReturn

from polyharness.base.errors import PolyError, UsageError
from polyharness.base.interrupts import Interrupted, stop_when_asked
from polyharness.base.job import Job
from polyharness.cli.output import ExitCode, discard, reader_has_left, show_error

# Set when poly runs from a git hook. They would point every git command at that one repository.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")


def main() -> NoReturn:
    for variable in _REPOSITORY_VARIABLES:
        os.environ.pop(variable, None)
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding != "utf-8":
        sys.stdout.reconfigure(errors="backslashreplace")
    stop_when_asked()
    gc.set_threshold(100_000)  # Start-up makes many objects and almost no garbage.
    code = run(sys.argv[1:])
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            discard(stream)  # Or Python would try again as it exits, and complain.
    gc.freeze()  # Spares the collection at exit.
    sys.exit(code)


def run(arguments: Sequence[str]) -> int:
    try:
        with Job().running():
            code = _invoke(arguments)
        with suppress(BrokenPipeError):
            sys.stdout.flush()
    except (PolyError, KeyboardInterrupt, OSError) as failure:
        if isinstance(failure, BrokenPipeError) and reader_has_left():
            return ExitCode.DONE
        error, code = _explain(failure)
        try:
            show_error(error, as_json="--json" in takewhile("--".__ne__, arguments))
        except OSError:  # What failed may be stdout itself.
            with suppress(OSError):
                show_error(error)
    return code


def _invoke(arguments: Sequence[str]) -> int:
    match arguments:
        case ["__complete", shell, line]:  # It is answered before typer loads, which takes most of a start-up.
            from polyharness.cli.completion.candidates import answer_tab

            answer_tab(shell, line)
            return ExitCode.DONE
        case ["help", *words]:
            return _invoke([*words, "--help"])
        case ["open", *words] if len(words) < 2 and not "".join(words).startswith("-"):
            # Parsing even one word loads pydantic, which would hold up the app's first frame by a quarter.
            from polyharness.cli.opening import open_command

            open_command(words[0] if words else None)
            return ExitCode.DONE
        case ["affected", query] | ["affected", query, "--json"] | ["affected", "--json", query] if query[:1] != "-":
            # The parser would take longer to load than the question takes to answer.
            from polyharness.cli.graph.affected import answer

            answer(query, as_json="--json" in arguments)
            return ExitCode.DONE
        case _:
            from polyharness.cli.root import invoke

            return invoke(arguments)


def _explain(failure: BaseException) -> tuple[PolyError, int]:
    match failure:
        case PolyError():
            return failure, ExitCode.USAGE if isinstance(failure, UsageError) else ExitCode.FAILED
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            hint = "Free some space and run the command again. `poly clean` may help."
            return PolyError("The disk is full.", hint=hint), ExitCode.FAILED
        case FileNotFoundError(filename=str() | os.PathLike() as path):
            return PolyError(f"There is no file or folder {path}.", hint="Check that path."), ExitCode.FAILED
        case OSError():
            message = f"{failure.filename}: {failure.strerror}." if failure.filename else f"{failure}."
            return PolyError(message, hint="Fix that and run the command again."), ExitCode.FAILED
        case Interrupted():
            return PolyError("Interrupted.", hint=failure.hint), ExitCode.INTERRUPTED
        case _:
            return PolyError("Interrupted.", hint="Run the command again to finish."), ExitCode.INTERRUPTED
