"""Running a repo's own tools: unattended, logged, within a time limit, and leaving no process behind."""

import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Self

from polyharness.activity import timed
from polyharness.errors import PolyError
from polyharness.git import is_interrupted
from polyharness.text import shorten
from polyharness.toolchains.logs import log_size, read_log

DEFAULT_SECONDS = 1800.0
_LONGEST_COMPLAINT = 2**16

Command = str | Sequence[str | Path]
"""A line for the shell, or a program and its arguments."""

# Each of these would send a tool to the environment that poly itself was started from.
_NOT_INHERITED = ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT", "UV_NO_SYNC", "GOWORK", "CARGO_TARGET_DIR")
_UNATTENDED = {"NO_COLOR": "1", "GIT_TERMINAL_PROMPT": "0", "PIP_NO_INPUT": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}


class CommandError(PolyError):
    def __init__(self, message: str, *, said: str = "") -> None:
        super().__init__(message)
        self.said = said
        """The end of what that one command printed."""


class MissingProgramError(PolyError):
    def __init__(self, program: str, *, needed_for: str | None = None, hint: str | None = None) -> None:
        reason = f", and {needed_for} needs it" if needed_for else ""
        super().__init__(f"{program} is not installed{reason}.", hint=hint)


class TimeLimitError(PolyError):
    pass


@dataclass(frozen=True)
class Shell:
    folder: Path
    log: Path
    variables: Mapping[str, str] = field(default_factory=dict)
    seconds: float = DEFAULT_SECONDS
    has_failed: Callable[[int], bool] | None = None
    """Asked often, with the id of the running command. On a yes it is ended, and its status is 1."""

    def at(self, folder: Path) -> Self:
        return replace(self, folder=folder)

    def with_variables(self, variables: Mapping[str, str]) -> Self:
        return replace(self, variables={**self.variables, **variables})

    @property
    def environment(self) -> dict[str, str]:
        inherited = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
        return inherited | _UNATTENDED | dict(self.variables)

    def has(self, program: str) -> bool:
        return shutil.which(program, path=self.environment.get("PATH")) is not None

    def run(self, command: Command) -> None:
        start = log_size(self.log)
        self._check(command, self.status(command), start)

    def read(self, command: Command) -> str:
        """What the command prints. Only its complaints go to the log, unless it fails."""
        start = log_size(self.log)
        with tempfile.TemporaryFile() as output:
            status = self.status(command, output)
            output.seek(0)
            printed = output.read()
        if status:
            with self.log.open("ab") as log:
                log.write(printed)
        self._check(command, status, start)
        return printed.decode(errors="replace")

    def status(self, command: Command, output: IO[bytes] | None = None) -> int:
        words = ["/bin/sh", "-c", command] if isinstance(command, str) else [os.fspath(word) for word in command]
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("ab", buffering=0) as log, timed("in", self.folder, "run", *words) as action:
            log.write(os.fsencode(f"$ {_spelled(command)}\n"))
            if not self.has(words[0]):
                log.write(os.fsencode(f"{words[0]}: not found\n"))  # Or the log's end would blame the command before.
                raise MissingProgramError(words[0])
            try:
                process = subprocess.Popen(
                    # Only a shell runs a script that has no `#!` line, as pnpm 12 is when npm has installed it.
                    words if isinstance(command, str) else ["/bin/sh", "-c", 'exec "$@"', "sh", *words],
                    cwd=self.folder,
                    env=self.environment | {"PWD": str(self.folder)},
                    stdin=subprocess.DEVNULL,
                    stdout=output or log,
                    stderr=log,
                    start_new_session=True,
                )
            except OSError as error:
                raise CommandError(f"Cannot run {words[0]} in {self.folder}: {error.strerror}.") from error
            try:
                return action.exited(self._wait(process, command))
            finally:
                _end(process)

    def _wait(self, process: subprocess.Popen[bytes], command: Command) -> int:
        deadline = time.monotonic() + self.seconds
        # `Popen.wait` with a timeout polls, and is up to 50 ms late for every command.
        waiter = threading.Thread(target=process.wait, daemon=True)
        waiter.start()
        while waiter.is_alive():
            if is_interrupted():
                raise KeyboardInterrupt
            if time.monotonic() > deadline:
                raise TimeLimitError(f"`{_brief(command)}` did not end within {self.seconds:g} seconds.")
            if self.has_failed and self.has_failed(process.pid):
                return 1
            waiter.join(0.1)
        return process.wait()

    def _check(self, command: Command, status: int, start: int) -> None:
        if status:
            said = read_log(self.log, start, _LONGEST_COMPLAINT).partition("\n")[2]
            raise CommandError(f"`{_brief(command)}` failed with exit status {status}.", said=said)


def _end(process: subprocess.Popen[bytes]) -> None:
    if process.returncode is None:
        import psutil

        # Some runners give each worker a process group of its own.
        with suppress(psutil.Error):
            for descendant in psutil.Process(process.pid).children(recursive=True):
                with suppress(psutil.Error):
                    descendant.kill()
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _spelled(command: Command) -> str:
    return command if isinstance(command, str) else shlex.join(map(str, command))


def _brief(command: Command) -> str:
    return shorten(command if isinstance(command, str) else _spelled([Path(command[0]).name, *command[1:]]), 70)
