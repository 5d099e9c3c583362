"""The hunks of an agent's edit, with each line's number in its file."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from rich.cells import chop_cells
from rich.console import Console, ConsoleOptions, RenderResult

from polyharness.base.text import printable
from polyharness_tui.look import diff_style, styled

_HUNK = re.compile(r"@@(?: -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@)?")


@dataclass(frozen=True)
class PatchLine:
    sign: str
    """`+`, `-`, a space, `@` between hunks, or nothing for a file's name."""
    number: int | None
    text: str


def patch_lines(diff: Iterable[str]) -> Iterator[PatchLine]:
    """Of a unified diff, with or without the names of its files."""
    lines, old, new, is_first = list(diff), 0, 0, True
    headers = {n for n in range(len(lines) - 2) if [one[:3] for one in lines[n : n + 2]] == ["---", "+++"]}
    headers = {n for n in headers if _HUNK.fullmatch(lines[n + 2])}
    for place, line in enumerate(lines):
        sign = line[:1] or " "
        if place in headers:
            is_first = True
            yield PatchLine("", None, lines[place + 1][4:] + " (new)" * (line == "--- /dev/null"))
        elif hunk := _HUNK.fullmatch(line):
            old, new = int(hunk[1] or -len(lines)), int(hunk[2] or -len(lines))
            yield from [] if is_first else [PatchLine("@", None, "⋮")]
            is_first = False
        elif place - 1 not in headers:
            number = old if sign == "-" else new
            yield PatchLine(sign, number if number > 0 else None, line[1:])
            old, new = old + (sign != "+"), new + (sign != "-")


@dataclass(frozen=True)
class Patch:
    """Long lines wrap, so that nothing is allowed unseen."""

    lines: list[PatchLine]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        digits = len(str(max((line.number or 0 for line in self.lines), default=0)))
        for line in self.lines:
            text = printable(line.text).expandtabs(4)
            if line.sign in ("", "@"):
                yield styled((text, "dim" if line.sign else "bold"), "\n")
                continue
            for place, piece in enumerate(chop_cells(text, max(4, options.max_width - digits - 3)) or [""]):
                number, sign = ("", "↳") if place else (str(line.number or ""), line.sign)
                yield styled((number.rjust(digits), "dim"), " ", (f"{sign} {piece}", diff_style(line.sign)), "\n")
