"""A file's diff, with a cursor. Long lines wrap, so that nothing is out of a reviewer's sight."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import chop_cells
from rich.text import Text

from polyharness.base.text import printable
from polyharness.review.lines import DiffLine
from polyharness_tui.look import diff_style, styled
from polyharness_tui.widgets.rows import Rows


@dataclass(frozen=True, slots=True)
class RowOfLine:
    """As much of a line as fits in one row."""

    line: DiffLine
    text: str
    is_first: bool


class DiffView(Rows[RowOfLine]):
    def __init__(self, *, id: str, classes: str) -> None:
        super().__init__(self._draw_strand, id=id, classes=classes)
        self._diff: Sequence[DiffLine] = ()
        self._digits = 1

    @property
    def line(self) -> DiffLine | None:
        return self.current.line if self.current else None

    def show_diff(self, diff: Sequence[DiffLine]) -> None:
        if diff != self._diff:
            self._diff = diff
            self._digits = len(str(max((line.number or 0 for line in diff), default=0)))
            self.scroll_home(animate=False, immediate=True)
            self._wrap(next((line for line in diff if line.sign in "+-"), None))

    def on_resize(self) -> None:
        self._wrap(self.line or next((line for line in self._diff if line.sign in "+-"), None))

    def _wrap(self, at: DiffLine | None) -> None:
        if not self.size.width:
            return
        width, cursor = max(8, self.size.width - self._digits - 6), 0
        strands: list[RowOfLine] = []
        for line in self._diff:
            cursor = len(strands) if line is at else cursor
            text = printable(line.text).expandtabs(4)
            pieces = [text] if len(text) <= width and text.isascii() else chop_cells(text, width) or [""]
            pieces = pieces[:1] if text.startswith("@@") and line.sign == "@" else pieces
            strands += [RowOfLine(line, piece, index == 0) for index, piece in enumerate(pieces)]
        self.show(strands, cursor=cursor)

    def _draw_strand(self, strand: RowOfLine, width: int) -> Text:
        line = strand.line
        number = str(line.number) if line.number and strand.is_first else ""
        sign = " " if line.sign == "@" else line.sign if strand.is_first else "↳"
        style = "dim" if line.sign == "@" else diff_style(line.sign)
        return styled((number.rjust(self._digits), "dim"), " ", (f"{sign} {strand.text}", style))
