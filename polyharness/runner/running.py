"""Running a repo's code: confined, without secrets, logged, within a time limit, and leaving no process behind."""

import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Self

from polyharness.base import reaper
from polyharness.base.activity import timed
from polyharness.base.errors import PolyError
from polyharness.base.files import appending
from polyharness.base.job import current_job
from polyharness.base.text import shorten
from polyharness.config.repos import RepoSettings
from polyharness.git import Git
from polyharness.redaction import Redactor
from polyharness.runner.logs import CommandOutput
from polyharness.runner.sandbox.confinement import Confinement
from polyharness.runner.sandbox.link_guard import guard_links
from polyharness.variables.access import Access

if TYPE_CHECKING:
    from polyharness.runner.sandbox.confining import Confined

DEFAULT_SECONDS = 1800.0
NO_LOG = Path(os.devnull)
_LONGEST_COMPLAINT = 2**16
_LONGEST_OUTPUT = 64 * 2**20
_COPYING_SECONDS = 1.0
_NOT_CODE = (":(exclude,top).git?*", ":(exclude,top,glob)**/*.md", ":(exclude,top).forgejo", ":(exclude,top).circleci")

Command = str | Sequence[str | Path]
"""A line for the shell, or a program and its arguments."""

# Each of these would send a tool to the environment that poly itself was started from.
_NOT_INHERITED = ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT", "UV_NO_SYNC", "GOWORK", "CARGO_TARGET_DIR")
_UNATTENDED = {"GIT_TERMINAL_PROMPT": "0", "PIP_NO_INPUT": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}


class CommandError(PolyError):
    def __init__(self, message: str, *, said: str = "", hint: str | None = None) -> None:
        super().__init__(message, hint=hint)
        self.said = said
        """The end of what that one command printed, redacted."""


class MissingProgramError(PolyError):
    def __init__(self, program: str, *, needed_for: str | None = None, hint: str | None = None) -> None:
        reason = f", and {needed_for} needs it" if needed_for else ""
        super().__init__(f"{program} is not installed{reason}.", hint=hint)


class TimeLimitError(PolyError):
    pass


@dataclass(frozen=True)
class Exit:
    status: int
    output: str
    """As it was printed, to be parsed. What is shown comes from the log."""
    about_access: str | None = None
    """If it failed, and a withheld variable or the sandbox may be why, what to tell the person."""


@dataclass(frozen=True)
class Runner:
    folder: Path
    log: Path
    variables: Mapping[str, str] = field(default_factory=dict)
    seconds: float = DEFAULT_SECONDS
    access: Access = field(default_factory=Access)
    has_failed: Callable[[int, CommandOutput], bool] | None = None
    """Asked often, with the id and the output of the running command. On a yes it is ended, and its status is 1."""
    runs_tests: bool = False
    """Then colours are left as they are, since tests of coloured output fail without them, and daemons are ended."""
    confinement: Confinement | None = None
    """None for what is no repo's code, and for a release."""

    @classmethod
    def for_repo(cls, repo: str, settings: RepoSettings, folder: Path, log: Path) -> Self:
        seconds = max(settings.timeout or 0, DEFAULT_SECONDS)
        guard_links(confinement := Confinement(repo, settings, folder))
        return cls(folder, log, settings.env, seconds, Access.of(repo, settings), confinement=confinement)

    def at(self, folder: Path) -> Self:
        return replace(self, folder=folder)

    def with_variables(self, variables: Mapping[str, str]) -> Self:
        return replace(self, variables={**self.variables, **variables})

    def with_access(self, access: Access) -> Self:
        return replace(self, access=access)

    def for_install(self) -> Self:
        return self.with_access(self.access.for_install())

    def writing(self, *paths: Path) -> Self:
        return self._reaching(writable=paths)

    def building(self, checkout: Path) -> Self:
        return self._reaching(upstreams=(checkout,))

    def told_to(self, *commands: str) -> Self:
        """For commands that the person gave. They can read what they name."""
        return self._reaching(own_words=commands)

    def unconfined(self) -> Self:
        return replace(self, confinement=None)

    @property
    def confined(self) -> "Confined | None":
        """Raises if a sandbox is required and there is none."""
        if (what := self.confinement) is None or what.machine.sandbox == "off":
            return None
        from polyharness.runner.sandbox.choosing import choose_sandbox
        from polyharness.runner.sandbox.confining import Confined

        if (sandbox := choose_sandbox(what.machine, tell=self.log != NO_LOG, changeable=what.changeable)) is None:
            return None
        return Confined(sandbox, what, self.access, self.environment, self.variables, self.runs_tests, self.folder)

    def place_of(self, entry: str, *, unconfined: Path) -> Path:
        """Where its commands have that path of the home folder."""
        return confined.place_of(entry) if (confined := self.confined) else unconfined

    @property
    def environment(self) -> dict[str, str]:
        allowed = self.access.environment(self.folder)
        inherited = {name: value for name, value in allowed.items() if name not in _NOT_INHERITED}
        return inherited | _UNATTENDED | ({} if self.runs_tests else {"NO_COLOR": "1"}) | dict(self.variables)

    @property
    def redactor(self) -> Redactor:
        return self.access.redactor(dict(self.variables), self.folder)

    def about_sandbox(self, said: str) -> str | None:
        """What to tell the person, if a failed command `said` that it lacks what the sandbox keeps from it."""
        if (confined := self.confined) is None:
            return None
        from polyharness.runner.sandbox.refusals import explain

        return explain(confined, said)

    def has(self, program: str) -> bool:
        path = self.variables.get("PATH", os.environ.get("PATH"))
        return shutil.which(program, path=path) is not None

    def note(self, text: str) -> None:
        if self.log != NO_LOG:  # Redaction is slow to load.
            with appending(self.log) as log:
                print(self.redactor.redact(text), file=log)

    def run(self, command: Command) -> None:
        self._check(command, self.attempt(command))

    def read(self, command: Command) -> str:
        """What the command prints. Only its complaints go to the log, unless it fails."""
        with tempfile.TemporaryFile() as output:
            run = self.attempt(command, output)
            output.seek(0)
            printed = output.read().decode(errors="replace")
        if run.status and printed:
            self.note(printed[-_LONGEST_COMPLAINT:].rstrip())
            run = replace(run, output=run.output + printed)
        self._check(command, run)
        return printed

    def status(self, command: Command) -> int:
        return self.attempt(command).status

    def attempt(self, command: Command, output: IO[bytes] | None = None, *, shown_as: str | None = None) -> Exit:
        words = ["/bin/sh", "-c", command] if isinstance(command, str) else [os.fspath(word) for word in command]
        command = shown_as or command
        self.note(f"$ {_spelled(command)}")
        if not self.has(words[0]):
            self.note(f"{words[0]}: not found")  # Or the log's end would blame the command before.
            raise MissingProgramError(words[0])
        run = self._once(words, command, output)
        if run.status and (confined := self.confined) and confined.borrow_caches(" ".join(words), _said(run, output)):
            self.note(
                "The package manager could not reach its registry. Trying again with a copy of your own package cache."
            )
            if output:
                output.seek(0)
                output.truncate()
            run = self._once(words, command, output)
        return replace(run, about_access=self._about_access(command, _said(run, output))) if run.status else run

    def _once(self, words: list[str], command: Command, output: IO[bytes] | None) -> Exit:
        with tempfile.TemporaryFile("a+b") as raw, appending(self.log) as log:
            recording = CommandOutput(raw, log, self.redactor.stream())
            with timed("in", self.folder, "run", *words) as action:
                is_reaped = self.runs_tests or current_job().may_be_killed
                process = self.start(words, output or raw, raw, reaped_as=reaper.TESTS if is_reaped else None)
                try:
                    status = action.exited(self._wait(process, command, recording))
                finally:
                    end(process)
                    recording.finish()
            return Exit(status, recording.text(_LONGEST_OUTPUT))

    def start(
        self, words: list[str], stdout: IO[bytes], stderr: IO[bytes], *, reaped_as: str | None
    ) -> subprocess.Popen[bytes]:
        """The one place where poly starts a repo's code, git's hooks and a person's own commands aside."""
        # Only a shell runs a script that has no `#!` line, as pnpm 12 is when npm has installed it.
        words = words if words[0] == "/bin/sh" else ["/bin/sh", "-c", 'exec "$@"', "sh", *words]
        words = reaper.reaped(reaped_as, words) if reaped_as else words
        try:
            with ExitStack() as held:
                environment, files = self.environment, list[int]()
                if confined := self.confined:
                    around, files = confined.words(held, ends_itself=bool(reaped_as))
                    words, environment = [*around, *words], confined.variables()
                return subprocess.Popen(
                    words,
                    cwd=self.folder,
                    env=environment | {"PWD": str(self.folder)},
                    stdin=subprocess.PIPE if reaped_as else subprocess.DEVNULL,
                    stdout=stdout,
                    stderr=stderr,
                    pass_fds=files,
                    start_new_session=True,
                )
        except OSError as error:
            raise CommandError(f"Cannot run a command in {self.folder}: {error.strerror}.") from error

    def _wait(self, process: subprocess.Popen[bytes], command: Command, recording: CommandOutput) -> int:
        started = copied = time.monotonic()
        waiter = await_in_thread(process)
        while waiter.is_alive():
            current_job().pause()
            if time.monotonic() - started > self.seconds:
                raise TimeLimitError(f"`{self._brief(command)}` did not finish within {self.seconds:g} seconds.")
            if self.has_failed and self.has_failed(process.pid, recording):
                return 1
            if time.monotonic() - copied > _COPYING_SECONDS:
                recording.copy()
                copied = time.monotonic()
            waiter.join(0.1)
        return process.wait()

    def _reaching(self, **more: tuple[Any, ...]) -> Self:
        if (now := self.confinement) is None:
            return self
        return replace(self, confinement=replace(now, **{key: getattr(now, key) + more[key] for key in more}))

    def _about_access(self, command: Command, said: str) -> str | None:
        return " ".join(filter(None, [self._about_secrets(command, said), self.about_sandbox(said)])) or None

    def _about_secrets(self, command: Command, said: str) -> str | None:
        """Code often fails without naming the variable that it missed, so its files are searched too."""
        if not (withheld := self.access.withheld() - self.variables.keys()):
            return None
        names = [word for name in withheld for word in ("-e", name)]
        search = ("grep", "--only-matching", "-h", "-I", "--word-regexp", "--fixed-strings", *names, "--", ".")
        sources = Git(env={"GIT_CEILING_DIRECTORIES": ""}).attempt("-C", self.folder, *search, *_NOT_CODE)
        return self.access.explain(withheld, f"{_spelled(command)}\n{said}", sources or "")

    def _check(self, command: Command, run: Exit) -> None:
        if run.status:
            message = f"`{self._brief(command)}` failed with exit status {run.status}. {run.about_access or ''}"
            raise CommandError(message.strip(), said=self.redactor.redact(run.output[-_LONGEST_COMPLAINT:]))

    def _brief(self, command: Command) -> str:
        line = command if isinstance(command, str) else _spelled([Path(command[0]).name, *command[1:]])
        return shorten(self.redactor.redact(line), 70)


def await_in_thread(process: subprocess.Popen[bytes]) -> threading.Thread:
    """The thread ends with the process, whose `returncode` is then set.

    Polling is up to 50 ms late. And Ctrl-C inside `Popen.poll` can leave its lock held, so that a later `wait` hangs.
    """
    (waiter := threading.Thread(target=process.wait, daemon=True)).start()
    return waiter


def end(process: subprocess.Popen[bytes]) -> None:
    """With all that it has started."""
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
    if process.stdin:
        process.stdin.close()


def _said(run: Exit, output: IO[bytes] | None) -> str:
    printed = os.pread(output.fileno(), _LONGEST_COMPLAINT, 0) if output else b""
    return run.output[-_LONGEST_COMPLAINT:] + printed.decode(errors="replace")


def _spelled(command: Command) -> str:
    return command if isinstance(command, str) else shlex.join(map(str, command))
