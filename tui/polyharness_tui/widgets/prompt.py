"""Text of several lines."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widgets import TextArea

from polyharness.base.text import printable
from polyharness_tui.widgets.fields import open_help_if_asked


class Editor(TextArea):
    def __init__(self, text: str = "", *, id: str, title: str = "", placeholder: str = "") -> None:
        super().__init__(printable(text), id=id, classes="pane", placeholder=placeholder, highlight_cursor_line=False)
        self.border_title, self.cursor_blink = title, False
        self.move_cursor(self.document.end)

    def fill(self, text: str) -> None:
        self.text = printable(text)
        self.move_cursor(self.document.end)

    def check_consume_key(self, key: str, character: str | None = None) -> bool:
        return super().check_consume_key(key, character) and (character != "?" or bool(self.text))

    async def on_key(self, event: events.Key) -> None:
        await open_help_if_asked(self, event)

    def on_paste(self, event: events.Paste) -> None:
        event.text = printable(event.text.replace("\r\n", "\n").replace("\r", "\n"))


class PromptEditor(Editor):
    HOW = "Enter sends. ^j starts a new line."
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "send", "Send", show=False),
        Binding("ctrl+j,shift+enter,alt+enter", "new_line", "New line", show=False),
        Binding("up", "back", "Earlier prompts", show=False),
        Binding("down", "forward", show=False),
    ]

    @dataclass
    class Sent(Message):
        text: str

    earlier: Sequence[str] = ()
    """Oldest first."""
    _steps_back = 0
    _draft = ""

    async def on_key(self, event: events.Key) -> None:
        """Not as a priority binding, which could overtake the letters typed just before."""
        if event.key == "enter":
            event.prevent_default().stop()
            self.action_send()
        elif event.key == "ctrl+j":
            event.prevent_default().stop()
            self.action_new_line()

    def action_send(self) -> None:
        if text := self.text.strip():
            self._steps_back = 0
            self.fill("")
            self.post_message(self.Sent(text))

    def action_new_line(self) -> None:
        self.insert("\n")

    def action_back(self) -> None:
        is_at_top = self._is_as_recalled or self.navigator.is_first_wrapped_line(self.cursor_location)
        if is_at_top and self._steps_back < len(self.earlier):
            self._recall(self._steps_back + 1)
        else:
            self.action_cursor_up()

    def action_forward(self) -> None:
        if self.navigator.is_last_wrapped_line(self.cursor_location) and self._steps_back:
            self._recall(min(self._steps_back - 1, len(self.earlier)))
        else:
            self.action_cursor_down()

    @property
    def _is_as_recalled(self) -> bool:
        return 0 < self._steps_back <= len(self.earlier) and self.text == self.earlier[-self._steps_back]

    def _recall(self, steps_back: int) -> None:
        if not self._steps_back:
            self._draft = self.text
        self._steps_back = steps_back
        self.fill(self.earlier[-steps_back] if steps_back else self._draft)
