"""Progress and questions. Both use stderr, and questions are asked only on a terminal."""

import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from polyharness.base.errors import PolyError, UsageError
from polyharness.base.job import Progress, current_job
from polyharness.base.progress import sent_to, step
from polyharness.base.text import printable
from polyharness.cli.output import console, say

if TYPE_CHECKING:
    from rich.live import Live


def is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def can_open_app() -> bool:
    return all(stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr)) and os.getenv("TERM") != "dumb"


def confirm(question: str, *, given: bool) -> None:
    """Returns only if the person agrees, or already did with --yes."""
    if given:
        return
    if not is_interactive():
        raise UsageError(f"This needs an answer: {question}", hint="Pass --yes to agree.")
    if not agrees(question):
        raise PolyError("Cancelled.", hint="Answer yes, or pass --yes, to go ahead.")


def agrees(question: str) -> bool:
    """Away from a terminal, the answer is no."""
    return is_interactive() and ask(f"{question} [y/N]").lower() in ("y", "yes")


def choose(question: str, choices: Sequence[str], *, flag: str) -> int:
    """The index of the person's choice. Away from a terminal, an error that names `flag`."""
    if not is_interactive():
        raise UsageError(f"This needs an answer: {question}", hint=f"Say which with {flag}.")
    say((question, "bold"), stderr=True)
    for number, choice in enumerate(choices, start=1):
        say((f"{number:>3} ", "cyan"), choice, stderr=True)
    while not ((answer := ask(f"1-{len(choices)}:")).isdecimal() and 1 <= int(answer) <= len(choices)):
        pass
    return int(answer) - 1


def ask(prompt: str) -> str:
    say((f"{prompt} ", "bold"), end="", stderr=True)
    if not (line := sys.stdin.readline()):
        raise KeyboardInterrupt
    return line.strip()


@contextmanager
def progress() -> Iterator[None]:
    """A bar that vanishes on a terminal; elsewhere a line for each new step."""
    with ExitStack() as on_screen, sent_to(_Bar(on_screen) if sys.stderr.isatty() else _Lines()):
        yield


def make_room() -> None:
    """For a question in the middle of some work."""
    if isinstance(shown := current_job().progress, _Bar):
        shown.give_way()


@contextmanager
def waiting(text: str) -> Iterator[None]:
    """For work that has no steps and is mostly quick: a spinner on a terminal, and nothing in a script's log."""
    with progress():
        if sys.stderr.isatty():
            step(text)
        yield


class _Lines(Progress):
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._last_step = ""
        self._noted: set[str] = set()

    def step(self, text: str, *, done: int | None = None, total: int | None = None) -> None:
        with self._lock:
            if text != self._last_step:
                self._last_step = text
                say(f"{text}...", stderr=True)

    def notice(self, text: str) -> None:
        with self._lock:
            if text not in self._noted:
                self._noted.add(text)
                say(("note: ", "yellow"), text, stderr=True)


class _Bar(_Lines):
    """It takes the screen at its first step, so a command with nothing slow to do pays nothing."""

    def __init__(self, on_screen: ExitStack) -> None:
        super().__init__()
        self._on_screen = on_screen

    def give_way(self) -> None:
        """Leave the screen until the next step."""
        with self._lock:
            self._on_screen.close()
            vars(self).pop("_live", None)

    @cached_property
    def _live(self) -> "Live":
        from rich.live import Live

        live = Live(console=console(stderr=True), transient=True, redirect_stdout=False, redirect_stderr=False)
        return self._on_screen.enter_context(live)

    def step(self, text: str, *, done: int | None = None, total: int | None = None) -> None:
        from rich.progress_bar import ProgressBar
        from rich.spinner import Spinner
        from rich.table import Table
        from rich.text import Text

        row = Table.grid(padding=(0, 1))
        bar = (ProgressBar(total, done or 0, width=24), Text(f"{done or 0}/{total}")) if total else ()
        row.add_row(Spinner("dots", Text(printable(text))), *bar)
        with self._lock:
            self._live.update(row)
