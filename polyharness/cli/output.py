"""Results go to stdout, as text or JSON; errors and notices go to stderr.

Nothing here reads markup, and control characters are spelled out, so other people's text stays text.

A closed pipe stops the output and not the command: `poly land | head` still lands, and exits with its true code.
"""

import json
import os
import select
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import IntEnum
from functools import cache
from itertools import takewhile
from typing import TYPE_CHECKING, TextIO, TypeVar

from polyharness.base.errors import PolyError
from polyharness.base.jsonable import jsonable
from polyharness.base.text import printable

if TYPE_CHECKING:
    from rich.console import Console

Result = TypeVar("Result")
Piece = str | tuple[str, str]
"""Text, or text with a rich style such as "bold red"."""

_discarded: set[TextIO] = set()


class ExitCode(IntEnum):
    DONE = 0
    FAILED = 1
    USAGE = 2
    PENDING = 8
    INTERRUPTED = 130


def emit(result: Result, as_json: bool, show: Callable[[Result], None]) -> None:
    """Text and JSON are two views of one result."""
    if as_json:
        print_json(result)
    else:
        show(result)


def print_json(result: object) -> None:
    write(sys.stdout, json.dumps(result, default=jsonable, indent=2 if sys.stdout.isatty() else None) + "\n")


def say(*pieces: Piece, end: str = "\n", stderr: bool = False) -> None:
    """One line. It is never wrapped or cut, so that paths and commands can be copied."""
    _show([_safe(piece) for piece in pieces], end=end, stderr=stderr)


def _show(parts: Sequence[tuple[str, str]], *, end: str, stderr: bool = False) -> None:
    stream = sys.stderr if stderr else sys.stdout
    if stream.isatty():
        from rich.text import Text

        console(stderr=stderr).print(Text.assemble(*parts), end=end)
    else:
        write(stream, "".join(text for text, _ in parts) + end)


def write(stream: TextIO, text: str) -> None:
    """As it is, for a program to read."""
    try:
        stream.write(text)
        stream.flush()
    except BrokenPipeError:
        discard(stream)


def discard(stream: TextIO) -> None:
    """Send the rest nowhere, also what child processes write."""
    _discarded.add(stream)
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def while_read(items: Iterable[Result]) -> Iterator[Result]:
    """For output that is all that its command does, and is not worth making for nobody."""
    return takewhile(lambda _: sys.stdout not in _discarded, items)


def reader_has_left() -> bool:
    """Whether stdout is the pipe that broke, and not one to git or to an agent."""
    poll = select.poll()
    poll.register(1, select.POLLOUT)
    return any(events & (select.POLLERR | select.POLLHUP) for _, events in poll.poll(0))


def table(headings: Sequence[str], rows: Iterable[Sequence[Piece]], *, indent: str = "", empty: str = "") -> None:
    """Aligned columns, a row to a line. With no headings, only the rows. With no rows, `empty` if it is given."""
    if not (rows := list(rows)) and empty:
        say(empty)
        return
    header = [[(heading.upper(), "dim") for heading in headings]] if headings else []
    lines = [[(" ".join(text.split("\n")), style) for text, style in map(_safe, row)] for row in (*header, *rows)]
    widths = [max(_width(text) for text, _ in column) for column in zip(*lines, strict=True)]
    parts: list[tuple[str, str]] = []
    for line in lines:
        while line and not line[-1][0]:
            line.pop()
        padded = [
            (text + " " * (width - _width(text) + 2), style) for (text, style), width in zip(line, widths, strict=False)
        ]
        parts += [(indent, ""), *padded[:-1], *line[-1:], ("\n", "")]
    if parts:
        _show(parts, end="")


def section(heading: str, rows: Sequence[Sequence[Piece]], *, style: str = "bold") -> None:
    """An indented table under a heading, or nothing if there are no rows."""
    if rows:
        say()
        say((heading, style))
        table((), rows, indent="  ")


def show_error(error: PolyError, *, as_json: bool = False) -> None:
    if as_json:
        print_json({"error": error})
        return
    say(("error: ", "bold red"), error.message, stderr=True)
    if error.hint:
        say(("hint: ", "cyan"), error.hint, stderr=True)


@cache
def console(*, stderr: bool) -> "Console":
    """rich's view of the terminal. It honours NO_COLOR."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def _safe(piece: Piece) -> tuple[str, str]:
    text, style = (piece, "") if isinstance(piece, str) else piece
    return printable(text), style


def _width(text: str) -> int:
    if text.replace("→", "").isascii():  # rich is slow to load.
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
