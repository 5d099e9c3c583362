"""From rich's renderables to the lines of a widget that draws itself."""

from rich.console import Console, RenderableType
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from rich.theme import Theme
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

_STYLES = {
    **{f"markdown.h{level}": "bold" for level in range(1, 7)},
    "markdown.code": "cyan",
    "markdown.block_quote": "dim",
    "markdown.link": "underline",
    "markdown.link_url": "dim",
    "markdown.item.bullet": "dim",
    "markdown.item.number": "dim",
}
MARKDOWN_THEME = Theme(_STYLES)
_CONSOLE = Console(markup=False, emoji=False, highlight=False, force_terminal=True, height=25)


def strips(renderable: RenderableType, width: int) -> list[Strip]:
    options = _CONSOLE.options.update(width=max(width, 4), height=None)
    return [Strip(line) for line in _CONSOLE.render_lines(renderable, options, pad=False)]


def unwrapped(text: Text, width: int) -> list[Strip]:
    """A strip for each line, cut to the width. It is several times quicker than `strips`."""
    rows = text.split(allow_blank=True) if "\n" in text.plain else [text]
    for row in rows:
        row.truncate(max(width, 1), overflow="ellipsis")
    return [Strip(row.render(_CONSOLE)) for row in rows]


class Canvas(ScrollView):
    """A widget that draws its own lines. A line that is still in view is not styled or measured again."""

    def __init__(self, *, id: str, classes: str = "") -> None:
        super().__init__(id=id, classes=classes)
        self.line_width, self._base = 0, Style()
        self._filled: dict[tuple[int, Style | None], tuple[Strip, Strip]] = {}

    def set_line_count(self, count: int) -> None:
        """Textual would lay the whole screen out again, which only a widget that is as tall as its lines needs."""
        size = Size(0, count)
        if self.styles.overflow_y == "scroll" and self.show_vertical_scrollbar:
            self.set_reactive(Canvas.virtual_size, size)
            self.vertical_scrollbar.window_virtual_size = count
            self.scroll_y = min(self.scroll_y, self.max_scroll_y)
        else:
            self.virtual_size = size

    def render_lines(self, crop: Region) -> list[Strip]:
        frame = (self.scrollable_content_region.width, self.rich_style)
        if frame != (self.line_width, self._base) or len(self._filled) > 4 * self.size.height:
            self.line_width, self._base = frame
            self._filled.clear()
        return super().render_lines(crop)

    def filled(self, strip: Strip, tint: Style | None = None) -> Strip:
        if (id(strip), tint) not in self._filled:
            style = self._base + tint
            whole = Strip(Segment.apply_style(strip, style)).adjust_cell_length(self.line_width, style)
            self._filled[id(strip), tint] = (strip, whole)  # Holding the strip keeps its id from being used again.
        return self._filled[id(strip), tint][1]


BLANK = Strip([])
