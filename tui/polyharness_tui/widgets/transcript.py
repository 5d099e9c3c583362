"""A conversation on screen. It follows the end unless the person has scrolled away."""

from collections.abc import Sequence
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.strip import Strip

from polyharness.session.events import Event
from polyharness.session.events.trace import AgentThought, ToolCalled
from polyharness_tui.look import Piece, styled
from polyharness_tui.widgets.drawing import BLANK, Canvas, strips
from polyharness_tui.widgets.entries import draw, is_foldable


class TranscriptView(Canvas, can_focus=True):
    DEFAULT_CSS = "TranscriptView { overflow-y: scroll; }"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter,space", "fold_all", "Unfold", tooltip="Or click one call")]

    class TopReached(Message):
        pass

    def __init__(self, *, id: str, classes: str = "") -> None:
        super().__init__(id=id, classes=classes)
        self.entries: Sequence[Event] = ()
        self.is_following = True
        self._empty: Piece = ""
        self._lines: list[tuple[Strip, Event | None]] = []
        self._drawn: dict[tuple[int, int, bool], tuple[Event, list[Strip]]] = {}
        self._toggled: set[int] = set()
        """The times of the entries that were clicked. A tool call keeps its time as it goes on."""
        self._all_unfolded = False

    def show(self, entries: Sequence[Event], *, empty: Piece = "", grown_at_top: bool = False) -> None:
        if entries is not self.entries or empty != self._empty:
            self.entries, self._empty, before = entries, empty, len(self._lines)
            self._lay_out(self.scroll_offset.y, before if grown_at_top else None)

    def on_resize(self) -> None:
        self._lay_out(self.scroll_offset.y)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is None or (index := offset.y + self.scroll_offset.y) >= len(self._lines):
            return
        if (entry := self._lines[index][1]) and is_foldable(entry):
            self._toggled ^= {entry.time}
            self._lay_out(self.scroll_offset.y)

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
        strip = self._lines[index][0] if index < len(self._lines) else BLANK
        return self.filled(strip)

    def _lay_out(self, top: int, height_before: int | None = None) -> None:
        if not (width := self.scrollable_content_region.width):
            return
        known, self._drawn, self._lines = self._drawn, {}, []
        was_call = False
        for entry in self.entries:
            unfolded = is_foldable(entry) and self._all_unfolded != (entry.time in self._toggled)
            key = (id(entry), width, unfolded)
            self._drawn[key] = known.get(key) or (entry, strips(draw(entry, width, unfolded=unfolded), width))
            is_call = isinstance(entry, ToolCalled | AgentThought)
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
