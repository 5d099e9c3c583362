"""Every command that applies now, found by a few letters."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.widget import Widget

from polyharness_tui.look import cell, key_name, spread, styled
from polyharness_tui.screens.dialogs import Dialog
from polyharness_tui.screens.page import Page, PaletteCommand
from polyharness_tui.widgets.fields import Field
from polyharness_tui.widgets.rows import Rows

_EVERYWHERE = (
    PaletteCommand("Theme", "Switch between light and dark", "app.switch_theme"),
    PaletteCommand("Help", "The keys of this screen", "app.help", "?"),
    PaletteCommand("Quit", "The agents keep running", "app.quit", "^q"),
)


class Palette(Dialog[str]):
    """Answers with the action that was chosen."""

    AUTO_FOCUS = "Field"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "close", priority=True)]

    @classmethod
    def of(cls, page: Page) -> "Palette":
        return cls([*page.commands(), *_EVERYWHERE], "Commands", "Run")

    def __init__(self, commands: Sequence[PaletteCommand], title: str, verb: str) -> None:
        super().__init__(title)
        self.body.display = False
        self._commands, self._verb = commands, verb
        self._rows: Rows[PaletteCommand] = Rows(self._draw, id="commands")
        self._rows.can_focus = False
        self._find = Field(
            "", "Type a few letters", self.action_choose, id="find", leads=self._rows, narrows=self._list
        )
        self._find.remove_class("pane")

    def parts(self) -> Iterator[Widget]:
        yield from (self._find, self._rows)

    def keys(self) -> list[tuple[str, str, str]]:
        return [("⏎", self._verb, "screen.choose"), *super().keys()]

    def on_mount(self) -> None:
        self._list()

    def on_resize(self) -> None:
        self._rows.styles.max_height = max(3, self.size.height - 9)

    def on_rows_chosen(self) -> None:
        self.action_choose()

    def action_choose(self) -> None:
        if command := self._rows.current:
            self.dismiss(command.action)

    def _list(self) -> None:
        """A match in the title comes first."""
        words = self._find.value.casefold().split()
        found = [one for one in self._commands if all(word in f"{one.title} {one.help}".casefold() for word in words)]
        found.sort(key=lambda one: not all(word in one.title.casefold() for word in words))
        self._rows.show(found, cursor=0, empty="Nothing matches.")

    def _draw(self, command: PaletteCommand, width: int) -> Text:
        title = (
            cell(command.title, max(len(one.title) for one in self._commands) + 2) if command.help else command.title
        )
        return spread(styled(title, (command.help, "dim")), key_name(command.key), width)
