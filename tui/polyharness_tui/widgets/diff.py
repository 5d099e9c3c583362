"""A diff, with a cursor and the comments on its lines. Long lines wrap, so that a reviewer misses nothing."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from rich.cells import chop_cells
from rich.text import Text

from polyharness.review.comments import Comment
from polyharness.review.lines import DiffLine
from polyharness_tui.look import Piece, cell, diff_style, mark, styled
from polyharness_tui.widgets.colouring import as_shown, coloured, tint
from polyharness_tui.widgets.rows import Rows

_LINES_AT_ONCE = 150
_LONGEST_REPLY = 8


@dataclass(frozen=True, slots=True)
class RowOfLine:
    """As much of a line as fits in one row, or a row of a comment on it."""

    index: int
    """Of the line. A comment on the whole file has -1."""
    start: int = 0
    end: int = 0
    remark: Text | None = None


class DiffView(Rows[RowOfLine]):
    """Only the lines that come into view are coloured."""

    def __init__(self, *, id: str, classes: str) -> None:
        super().__init__(self._draw_strand, id=id, classes=classes)
        self._diff: Sequence[DiffLine] = ()
        self._comments: Mapping[int, Sequence[Comment]] = {}
        self._path, self._digits, self._sought = "", 1, ""
        self._coloured: dict[int, Text] = {}

    @property
    def line(self) -> DiffLine | None:
        return self._diff[self.current.index] if self.current and self.current.index >= 0 else None

    def show_diff(
        self, diff: Sequence[DiffLine], path: str = "", comments: Mapping[int, Sequence[Comment]] | None = None
    ) -> None:
        """`comments` are by the index of their line. In the same file, the cursor stays on its line."""
        if (diff, path, comments or {}) == (self._diff, self._path, self._comments):
            return
        is_same_diff, line = (diff, path) == (self._diff, self._path), self.line if path == self._path else None
        self._diff, self._path, self._comments, self._coloured = diff, path, comments or {}, {}
        self._digits = len(str(max((line.number or 0 for line in diff), default=0)))
        if not is_same_diff:
            self.scroll_home(animate=False, immediate=True)
        self._wrap(line)

    def seek(self, text: str, *, from_top: bool = False) -> bool:
        """Go to the next line that holds `text`, and mark it wherever it is. Whether there is one."""
        self._sought, here = text, self.current.index if self.current and not from_top else -1
        holding = (at for at, line in enumerate(self._diff) if line.number and text.casefold() in line.text.casefold())
        index = next((at for at in holding if at > here), None)
        self.show(self.items, cursor=next((at for at, row in enumerate(self.items) if row.index == index), None))
        return index is not None

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, self._recolour)

    def on_resize(self) -> None:
        self._wrap(self.line)

    def _recolour(self, _: object) -> None:
        self._coloured = {}
        self.show(self.items)

    def _wrap(self, at: DiffLine | None) -> None:
        if not self.size.width:
            return
        width = max(8, self.size.width - self._digits - 6)
        at = at if at in self._diff else next((line for line in self._diff if line.sign in "+-"), None)
        strands, cursor = list(self._remarks(-1, width)), 0
        for index, line in enumerate(self._diff):
            cursor = len(strands) if at and not cursor and line == at else cursor
            text = as_shown(line)
            if (len(text) <= width and text.isascii()) or (line.sign == "@" and text.startswith("@@")):
                strands.append(RowOfLine(index, 0, len(text)))
            else:
                ends = accumulate(map(len, chop_cells(text, width) or [""]), initial=0)
                strands += [RowOfLine(index, start, end) for start, end in pairwise(ends)]
            if index in self._comments:
                strands += self._remarks(index, width)
        self.show(strands, cursor=cursor)

    def _remarks(self, index: int, width: int) -> Iterator[RowOfLine]:
        for comment in self._comments.get(index, ()):
            for row in _rows_of(comment, width):
                yield RowOfLine(index, remark=styled(("┃ ", "yellow"), row))

    def _draw_strand(self, strand: RowOfLine, width: int) -> Text:
        if strand.remark:
            return styled(" " * (self._digits + 1), strand.remark)
        line, is_first = self._diff[strand.index], strand.start == 0
        if line.sign in "@#":
            text = as_shown(line)[strand.start : strand.end]
            return styled((text, "bold")) if line.sign == "#" else styled(" " * (self._digits + 3), (text, "dim"))
        code = self._text_of(strand.index)[strand.start : strand.end]
        if self._sought:
            code.highlight_words([self._sought], "reverse", case_sensitive=False)
        sign = line.sign if is_first else "↳"
        body = cell(styled((f"{sign} ", diff_style(line.sign)), code), width - self._digits - 1)
        if background := tint(line.sign, dark=self.app.current_theme.dark):
            body.stylize_before(background)
        return styled(((str(line.number) if is_first else "").rjust(self._digits), "dim"), " ", body)

    def _text_of(self, index: int) -> Text:
        """It is coloured along with its neighbours in the hunk, since a string or a comment can span lines."""
        if index not in self._coloured:
            diff, first = self._diff, index - index % _LINES_AT_ONCE
            last = min(first + _LINES_AT_ONCE, len(diff))
            start = next((at + 1 for at in range(index, first - 1, -1) if _is_heading(diff[at])), first)
            end = next((at for at in range(index, last) if _is_heading(diff[at])), last)
            path = self._path or next((line.text for line in reversed(diff[:index]) if line.sign == "#"), "")
            self._coloured |= enumerate(coloured(diff[start:end], path, dark=self.app.current_theme.dark), start)
        return self._coloured[index]


def _is_heading(line: DiffLine) -> bool:
    return line.sign == "#" or (line.sign == "@" and line.text.startswith("@@"))


def _rows_of(comment: Comment, width: int) -> Iterator[Piece]:
    def wrapped(text: str) -> list[str]:
        return [row for line in text.splitlines() for row in textwrap.wrap(line, width)]

    place = f"  on line {comment.number}, which has changed" if comment.is_outdated else ""
    yield styled((comment.author, "bold yellow"), (place, "dim"))
    yield from wrapped(comment.text)
    shape, style = mark(comment.state)
    yield styled((f"{shape} {comment.agent}", style), ("" if comment.state == "done" else f" {comment.state}", "dim"))
    reply = wrapped(comment.reply)
    yield from ((row, "dim") for row in reply[:_LONGEST_REPLY])
    if len(reply) > _LONGEST_REPLY:
        yield f"… the rest is in the conversation of {comment.repo}", "dim"
