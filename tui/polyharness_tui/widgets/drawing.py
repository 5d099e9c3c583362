"""From rich's renderables to the lines of a widget that draws itself."""

from rich.console import Console, RenderableType
from rich.segment import Segment
from rich.style import Style
from rich.theme import Theme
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


def filled(strip: Strip, width: int, base: Style) -> Strip:
    return Strip(Segment.apply_style(strip, base)).adjust_cell_length(width, base)
