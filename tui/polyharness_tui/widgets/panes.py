"""The line at the top of each screen, and a frame of text that scrolls."""

from rich.console import RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.widget import Widget
from textual.widgets import Static

from polyharness_tui.look import Piece, spread, styled


class Heading(Widget):
    def __init__(self, *trail: str) -> None:
        super().__init__()
        self._trail, self._note, self._aside = trail, "", Text()

    def show(self, *trail: str, note: str = "", aside: Piece = "") -> None:
        shown = (trail, note, styled(aside))
        if shown != (self._trail, self._note, self._aside):
            self._trail, self._note, self._aside = shown
            self.refresh()

    def render(self) -> Text:
        steps = (piece for step in self._trail for piece in ((" / ", "dim"), (step, "bold")))
        return spread(
            styled(("poly", "bold blue"), *steps, (f"  {self._note}", "dim")),
            styled("  ", self._aside),
            self.size.width,
        )


class Pane(VerticalScroll):
    def __init__(self, title: str = "", *, id: str, classes: str = "", can_focus: bool = True) -> None:
        super().__init__(id=id, classes=f"pane {classes}", can_focus=can_focus)
        self.border_title = title
        self._body = Static(markup=False)
        self._shown: object = None

    def compose(self) -> ComposeResult:
        yield self._body

    def show(self, body: RenderableType, *, title: Piece | None = None, of: object = None) -> None:
        """It is drawn again only if the body has changed, or the thing that it is a picture `of`."""
        if title is not None:
            self.border_title = styled(title)
        if (of or body) != self._shown:
            self._shown = of or body
            self._body.update(body)
            self.scroll_home(animate=False)
