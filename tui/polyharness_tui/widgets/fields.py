"""Places to type or choose. In an empty field, `?` is not typed but opens the help."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.widget import Widget
from textual.widgets import Input

from polyharness_tui.look import styled
from polyharness_tui.widgets.rows import Rows


async def open_help_if_asked(field: Widget, event: events.Key) -> None:
    if event.character == "?" and not field.check_consume_key(event.key, event.character):
        event.prevent_default().stop()
        await field.app.run_action("help")


class Field(Input):
    """One line. If it `leads` a list, the arrow keys move through that list while the person types."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "lead('move', -1)", show=False),
        Binding("down", "lead('move', 1)", show=False),
        Binding("pageup", "lead('page', -1)", show=False),
        Binding("pagedown", "lead('page', 1)", show=False),
    ]

    def __init__(
        self,
        title: str,
        placeholder: str,
        submit: Callable[[], object],
        *,
        id: str,
        value: str = "",
        leads: Rows[Any] | None = None,
        narrows: Callable[[], object] = lambda: None,
    ) -> None:
        """`narrows` is called when the text has changed, and before the next key is read."""
        super().__init__(value, placeholder, id=id, classes="pane", select_on_focus=False)
        self.border_title, self.cursor_blink, self._rows = title, False, leads
        self._submit, self._narrow = submit, narrows

    def watch_value(self) -> None:
        if self.is_mounted:
            self._narrow()

    async def action_submit(self) -> None:
        """At once, since a message could arrive after the next key has moved the cursor."""
        self._submit()

    async def on_key(self, event: events.Key) -> None:
        await open_help_if_asked(self, event)

    def check_consume_key(self, key: str, character: str | None) -> bool:
        return super().check_consume_key(key, character) and (character != "?" or bool(self.value))

    async def action_lead(self, action: str, step: int) -> None:
        if self._rows:
            await self._rows.run_action(f"{action}({step})")

    def on_focus(self) -> None:
        if self._rows:
            self._rows.add_class("led")

    def on_blur(self) -> None:
        if self._rows:
            self._rows.remove_class("led")


class Cycle(Widget, can_focus=True):
    """One of a few choices."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right,down,space,enter", "turn(1)", "Change", key_display="←→"),
        Binding("left,up", "turn(-1)", show=False),
    ]

    def __init__(self, title: str, choices: Sequence[str], *, id: str) -> None:
        super().__init__(id=id, classes="pane")
        self.border_title, self.choices, self.index = title, choices, 0

    def offer(self, choices: Sequence[str], index: int = 0) -> None:
        self.choices, self.index = choices, index
        self.refresh()

    def render(self) -> Text:
        return styled(self.choices[self.index], (" ↔" if len(self.choices) > 1 else "", "dim"))

    def action_turn(self, step: int) -> None:
        self.offer(self.choices, (self.index + step) % len(self.choices))

    def on_click(self) -> None:
        self.action_turn(1)
