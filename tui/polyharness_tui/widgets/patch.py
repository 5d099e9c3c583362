"""The hunks of an agent's edit, with each line's number in its file."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise

from rich.cells import chop_cells
from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from polyharness.review.lines import DiffLine
from polyharness_tui.look import cell, diff_style, styled
from polyharness_tui.widgets.colouring import as_shown, coloured, tint

_MOST_COLOURED = 300
_NEW = " (new)"
_HUNK = re.compile(r"@@(?: -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@)?")


def numbered(diff: Iterable[str]) -> Iterator[DiffLine]:
    """Of a unified diff, with or without the names of its files. A name has the sign `#`."""
    lines, old, new, is_first = list(diff), 0, 0, True
    headers = {n for n in range(len(lines) - 2) if [one[:3] for one in lines[n : n + 2]] == ["---", "+++"]}
    headers = {n for n in headers if _HUNK.fullmatch(lines[n + 2])}
    for place, line in enumerate(lines):
        sign = line[:1] or " "
        if place in headers:
            is_first = True
            yield DiffLine("#", None, lines[place + 1][4:] + _NEW * (line == "--- /dev/null"))
        elif hunk := _HUNK.fullmatch(line):
            old, new = int(hunk[1] or -len(lines)), int(hunk[2] or -len(lines))
            yield from [] if is_first else [DiffLine("@", None, "⋮")]
            is_first = False
        elif place - 1 not in headers:
            number = old if sign == "-" else new
            yield DiffLine(sign, number if number > 0 else None, line[1:])
            old, new = old + (sign != "+"), new + (sign != "-")


@dataclass(frozen=True)
class Patch:
    """Long lines wrap, so that nothing is allowed unseen."""

    lines: list[DiffLine]
    dark: bool
    path: str = ""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        digits = len(str(max((line.number or 0 for line in self.lines), default=0)))
        width = max(4, options.max_width - digits - 3)
        for line, text in self._texts():
            if line.sign in "#@":
                yield styled((text.plain, "bold" if line.sign == "#" else "dim"), "\n")
                continue
            for start, end in pairwise(accumulate(map(len, chop_cells(text.plain, width) or [""]), initial=0)):
                number, sign = ("", "↳") if start else (str(line.number or ""), line.sign)
                body = cell(styled((f"{sign} ", diff_style(line.sign)), text[start:end]), width + 2)
                body.stylize_before(tint(line.sign, dark=self.dark))
                yield styled((number.rjust(digits), "dim"), " ", body, "\n")

    def _texts(self) -> Iterator[tuple[DiffLine, Text]]:
        path = self.path
        for is_heading, group in groupby(self.lines, key=lambda line: line.sign in "#@"):
            run = list(group)
            path = next((line.text.removesuffix(_NEW) for line in reversed(run) if line.sign == "#"), path)
            is_plain = is_heading or len(self.lines) > _MOST_COLOURED
            texts = [Text(as_shown(line), end="") for line in run] if is_plain else coloured(run, path, dark=self.dark)
            yield from zip(run, texts, strict=True)
