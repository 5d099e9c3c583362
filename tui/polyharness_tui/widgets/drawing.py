"""From rich's renderables to the lines of a widget that draws itself."""

from rich.console import Console, RenderableType
from rich.segment import Segment
from rich.style import Style
from rich.theme import Theme
from textual.geometry import Region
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


class Canvas(ScrollView):
    """A widget that draws its own lines. A line that is still in view is not styled or measured again."""

    def __init__(self, *, id: str, classes: str = "") -> None:
        super().__init__(id=id, classes=classes)
        self.line_width, self._base = 0, Style()
        self._filled: dict[tuple[int, Style | None], tuple[Strip, Strip]] = {}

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
