"""Rows in named columns, each as wide as what it holds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic

from rich.text import Text
from textual.strip import Strip

from polyharness_tui.look import Piece, cell, styled
from polyharness_tui.names import told_apart
from polyharness_tui.widgets.drawing import unwrapped
from polyharness_tui.widgets.rows import Item, Rows

_GAP = 2
_ROWS_MEASURED = 60


@dataclass(frozen=True)
class Column(Generic[Item]):
    name: str
    show: Callable[[Item], Piece]
    least: int | None = None
    """How narrow it may be cut. By default, not at all."""
    is_spare: bool = False
    """Left out when even the narrowest table does not fit, the last first."""
    name_in: Callable[[Item], str] | None = None
    """The name that its cell starts with, which is shortened so that it can still be told from the others."""


class Table(Rows[Item]):
    HEAD = 1

    def __init__(self, columns: Sequence[Column[Item]] = (), *, id: str, classes: str = "") -> None:
        super().__init__(self._draw_row, id=id, classes=classes)
        self.columns = columns
        self._layouts: dict[int, list[tuple[Column[Item], int]]] = {}
        self._names: dict[int, dict[str, str]] = {}

    def show(self, items: Sequence[Item], *, cursor: int | None = None, empty: str = "") -> None:
        self._layouts, self._names = {}, {}
        super().show(items, cursor=cursor, empty=empty)

    def render_line(self, y: int) -> Strip:
        if y or not self.items:
            return super().render_line(y)
        width = self.line_width - 2
        names = _joined([cell((column.name, "dim"), room) for column, room in self._layout(width)])
        return self.filled(unwrapped(styled("  ", names), self.line_width)[0])

    def _draw_row(self, item: Item, width: int) -> Text:
        return _joined([self._cell(column, item, room) for column, room in self._layout(width)])

    def _cell(self, column: Column[Item], item: Item, room: int) -> Text:
        text = styled(column.show(item))
        if column.name_in:
            if room not in self._names:
                self._names[room] = told_apart(map(column.name_in, self.items), room)
            if (short := self._names[room][name := column.name_in(item)]) != name:
                text = styled((short, "bold"), text[len(name) :])
        return cell(text, room)

    def _layout(self, width: int) -> list[tuple[Column[Item], int]]:
        if width not in self._layouts:
            self._layouts[width] = fit(self.columns, self.items[:_ROWS_MEASURED], width)
        return self._layouts[width]


def fit(columns: Sequence[Column[Item]], items: Sequence[Item], width: int) -> list[tuple[Column[Item], int]]:
    """The columns that are shown, each with its width. The widest of those that may be cut gives way first."""
    rooms = {one: max([len(one.name), *(styled(one.show(item)).cell_len for item in items)]) for one in columns}
    rooms = {one: min(room, width) for one, room in rooms.items()}
    least = {one: min(room, one.least or room) for one, room in rooms.items()}
    for spare in [one for one in reversed(columns) if one.is_spare]:
        if sum(least[one] + _GAP for one in rooms) - _GAP > width:
            del rooms[spare]
    for _ in range(sum(rooms.values()) + _GAP * (len(rooms) - 1) - width):
        rooms[max(rooms, key=lambda one: (rooms[one] > least[one], rooms[one]))] -= 1
    return list(rooms.items())


def _joined(cells: Sequence[Text]) -> Text:
    return Text(" " * _GAP).join(cells)
