"""A list with a cursor that draws only the rows in view, so that its length costs nothing."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, ClassVar, Generic, TypeVar

from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip

from polyharness_tui.look import styled
from polyharness_tui.widgets.drawing import BLANK, Canvas, strips, unwrapped

Item = TypeVar("Item")


@dataclass
class RowMessage(Message):
    rows: "Rows[Any]"

    @property
    def control(self) -> "Rows[Any]":
        return self.rows


class Rows(Canvas, Generic[Item], can_focus=True):
    COMPONENT_CLASSES: ClassVar[set[str]] = {"rows--cursor"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)", show=False),
        Binding("down,j", "move(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("home,g", "move(-1000000000)", show=False),
        Binding("end,G", "move(1000000000)", show=False),
        Binding("enter", "choose", show=False),
    ]

    HEAD: ClassVar[int] = 0
    """How many lines at the top do not scroll."""

    class Moved(RowMessage):
        pass

    class Chosen(RowMessage):
        """By Enter, or by a click on the row that has the cursor."""

    def __init__(self, draw: Callable[[Item, int], Text], *, height: int = 1, id: str, classes: str = "") -> None:
        """`draw` gets an item and the width, and gives `height` lines."""
        super().__init__(id=id, classes=classes)
        self.items: Sequence[Item] = ()
        self.cursor = 0
        self._draw, self._height, self._empty = draw, height, ""
        self._tops: Sequence[int] = range(1)
        """The line on which each row starts, and then where the last one ends."""
        self._drawn: dict[tuple[int, int, bool], list[Strip]] = {}

    @property
    def current(self) -> Item | None:
        return self.items[self.cursor] if self.items else None

    def show(self, items: Sequence[Item], *, cursor: int | None = None, empty: str = "") -> None:
        """Without `cursor`, it stays where it is."""
        self.items, self._empty = items, empty
        self._drawn.clear()
        even = range(0, (len(items) + 1) * self._height, self._height)
        self._tops = list(accumulate(heights, initial=0)) if (heights := self.heights()) else even
        self.set_line_count(max(1, self.HEAD + self._tops[-1]))
        self.cursor = max(0, min(self.cursor if cursor is None else cursor, len(items) - 1))
        if cursor is not None:
            self._reveal()
        self.refresh()

    def heights(self) -> Sequence[int]:
        """Of each item, for a list whose rows are not all as tall."""
        return ()

    def move_to(self, index: int) -> None:
        self.cursor = max(0, min(index, len(self.items) - 1))
        self._reveal()
        self.refresh()
        self.post_message(self.Moved(self))

    def action_move(self, step: int) -> None:
        self.move_to(self.cursor + step)

    def action_page(self, step: int) -> None:
        self.action_move(step * max(1, self.size.height // self._height - 1))

    def action_choose(self) -> None:
        if self.items:
            self.post_message(self.Chosen(self))

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is None or offset.y < self.HEAD:
            return
        if (index := self._at(offset.y)[0]) >= len(self.items):
            return
        if index == self.cursor:
            self.action_choose()
        else:
            self.move_to(index)

    def render_line(self, y: int) -> Strip:
        index, line = self._at(y)
        if not self.items:
            drawn, line = strips(styled((self._empty, "dim")), self.line_width), y
        else:
            drawn = self._row(index) if index < len(self.items) else []
        is_current = self.items and index == self.cursor and line < len(drawn)
        tint = Style(bgcolor=self.get_component_rich_style("rows--cursor").bgcolor) if is_current else None
        return self.filled(drawn[line] if line < len(drawn) else BLANK, tint)

    def _at(self, y: int) -> tuple[int, int]:
        """The item on a line of the widget, and which of its lines that is."""
        line = y - self.HEAD + self.scroll_offset.y
        index = max(0, bisect_right(self._tops, line) - 1)
        return index, line - self._tops[index]

    def _row(self, index: int) -> list[Strip]:
        """The cursor has a shape too, for terminals without colour."""
        if len(self._drawn) > 500:
            self._drawn.clear()
        if (key := (index, self.line_width, index == self.cursor)) not in self._drawn:
            text = self._draw(self.items[index], self.line_width - 2)
            edge = _CURSOR if index == self.cursor else _NO_CURSOR
            self._drawn[key] = [Strip.join([edge, strip]) for strip in unwrapped(text, self.line_width - 2)]
        return self._drawn[key]

    def on_show(self) -> None:
        self._reveal()

    def _reveal(self) -> None:
        top, end = self._tops[self.cursor], self._tops[min(self.cursor + 1, len(self.items))]
        row = Region(0, top, 1, self.HEAD + max(1, end - top))
        self.scroll_to_region(row, animate=False, force=True, immediate=True)


_CURSOR, _NO_CURSOR = strips(styled(("▌ ", "blue")), 4)[0], Strip.blank(2)
