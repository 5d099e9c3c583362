"""A conversation on screen. It follows the end unless the person has scrolled away."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, cast

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region
from textual.message import Message
from textual.selection import Selection
from textual.strip import Strip

from polyharness.session.events import Event
from polyharness_tui.base_app import BaseApp
from polyharness_tui.look import Piece, styled
from polyharness_tui.widgets.drawing import BLANK, Canvas, strips
from polyharness_tui.widgets.entries import Viewpoint, draw, is_compact, is_foldable, text_of


class TranscriptView(Canvas, can_focus=True):
    DEFAULT_CSS = """
    TranscriptView { overflow-y: scroll; }
    TranscriptView > .transcript--cursor { background: $primary 18%; }
    """
    COMPONENT_CLASSES: ClassVar[set[str]] = {"transcript--cursor"}
    ALLOW_SELECT = True
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "step(-1)", "Select", key_display="↑↓"),
        Binding("down,j", "step(1)", show=False),
        Binding("space", "fold", "Unfold", tooltip="The selected entry. A click does it too"),
        Binding("enter", "fold_all", "Unfold all"),
        Binding("c", "copy", "Copy", tooltip="The selected entry"),
    ]

    class TopReached(Message):
        pass

    def __init__(self, *, id: str, classes: str = "") -> None:
        super().__init__(id=id, classes=classes)
        self.entries: Sequence[Event] = ()
        self.is_following = True
        self._empty: Piece = ""
        self._lines: list[tuple[Strip, Event | None]] = []
        self._drawn: dict[tuple[int, int, bool, Viewpoint], tuple[Event, list[Strip]]] = {}
        self._toggled: set[int] = set()
        """The times of the entries that were clicked. A tool call keeps its time as it goes on."""
        self._all_unfolded = False
        self.view = Viewpoint()
        self._cursor: Event | None = None

    def show(self, entries: Sequence[Event], *, empty: Piece = "", grown_at_top: bool = False) -> None:
        if entries is not self.entries or empty != self._empty:
            self.entries, self._empty, before = entries, empty, len(self._lines)
            self._lay_out(self.scroll_offset.y, before if grown_at_top else None)

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.on_resize())

    def on_resize(self) -> None:
        self._lay_out(self.scroll_offset.y)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is None or self.text_selection or (index := offset.y + self.scroll_offset.y) >= len(self._lines):
            return
        self._cursor = self._lines[index][1]
        self.action_fold()
        self.refresh()

    def on_focus(self) -> None:
        in_view = self._lines[self.scroll_offset.y : self.scroll_offset.y + self.size.height]
        self._cursor = next((entry for _, entry in reversed(in_view) if entry), None)

    def action_step(self, step: int) -> None:
        """An entry that is taller than the view is scrolled through first."""
        top, rows = self.scroll_offset.y, self._rows_of(self._cursor)
        is_cut = rows and (rows[0] < top if step < 0 else rows[-1] >= top + self.size.height)
        beyond = (
            self._lines[: rows[0]][::-1]
            if rows and step < 0
            else self._lines[rows[-1] + 1 :]
            if rows
            else self._lines[top:]
        )
        if is_cut or not (following := next((entry for _, entry in beyond if entry), None)):
            self.scroll_relative(y=step, animate=False, immediate=True)
            return
        self._cursor, rows = following, self._rows_of(following)
        rows = rows[: self.size.height] if step > 0 else rows[-self.size.height :]
        self.scroll_to_region(Region(0, rows[0], 1, len(rows)), animate=False, force=True, immediate=True)
        self.refresh()

    def action_fold(self) -> None:
        if self._cursor and is_foldable(self._cursor):
            self._toggled ^= {self._cursor.time}
            self._lay_out(self.scroll_offset.y)

    def action_copy(self) -> None:
        if chosen := [entry for entry in self.entries if self._is_cursor(entry)]:
            cast(BaseApp, self.app).copy("".join(map(text_of, chosen)))

    def get_selection(self, selection: Selection) -> tuple[str, str]:
        text = selection.extract("\n".join(strip.text or " " for strip, _ in self._lines))
        return "\n".join(line.rstrip() for line in text.split("\n")), "\n"

    def selection_updated(self, selection: Selection | None) -> None:
        self.refresh()

    def _is_cursor(self, entry: Event | None) -> bool:
        """An entry keeps its time as it changes, and so do all the passages of one speech."""
        return bool(entry and self._cursor and entry.time == self._cursor.time)

    def _rows_of(self, entry: Event | None) -> list[int]:
        return [row for row, (_, one) in enumerate(self._lines) if one and entry and one.time == entry.time]

    def action_fold_all(self) -> None:
        self._all_unfolded, self._toggled = not self._all_unfolded, set()
        self._lay_out(self.scroll_offset.y)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.is_following = new_value >= self.max_scroll_y
        if new_value == 0 and not self.is_following:
            self.post_message(self.TopReached())

    def render_line(self, y: int) -> Strip:
        index = y + self.scroll_offset.y
        strip, entry = self._lines[index] if index < len(self._lines) else (BLANK, None)
        tint = (
            Style(bgcolor=self.get_component_rich_style("transcript--cursor").bgcolor)
            if self.has_focus and self._is_cursor(entry)
            else None
        )
        line = self.filled(strip, tint)
        if (selection := self.text_selection) and (span := selection.get_span(index)):
            start, end = (cell_len(line.text[:place]) if place >= 0 else strip.cell_length for place in span)
            chosen = Strip(Segment.apply_style(line.crop(start, end), post_style=Style(reverse=True)))
            line = Strip.join([line.crop(0, start), chosen, line.crop(max(start, end), line.cell_length)])
        return line.apply_offsets(0, index)

    def _lay_out(self, top: int, height_before: int | None = None) -> None:
        if not (width := self.scrollable_content_region.width):
            return
        self.view = replace(self.view, is_dark=self.app.current_theme.dark)
        known, self._drawn, self._lines = self._drawn, {}, []
        was_call = False
        for entry in self.entries:
            unfolded = is_foldable(entry) and self._all_unfolded != (entry.time in self._toggled)
            key = (id(entry), width, unfolded, self.view)
            self._drawn[key] = known.get(key) or (
                entry,
                strips(draw(entry, width, self.view, unfolded=unfolded), width),
            )
            is_call = is_compact(entry, self.view)
            if self._lines and not (is_call and was_call):
                self._lines.append((BLANK, None))
            self._lines += [(strip, entry) for strip in self._drawn[key][1]]
            was_call = is_call
        self._lines = self._lines or [(strip, None) for strip in strips(styled(self._empty), width)]
        is_following = self.is_following
        self.set_line_count(len(self._lines))
        top += 0 if height_before is None else len(self._lines) - height_before
        self.scroll_to(y=self.max_scroll_y if is_following else top, animate=False, force=True, immediate=True)
        self.is_following = is_following
        self.refresh()
