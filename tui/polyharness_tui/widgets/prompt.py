"""Text of several lines."""

import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar
from urllib.parse import unquote

from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widgets import TextArea

from polyharness.agents.images import SUFFIXES, mark_for, with_short_marks
from polyharness.base.text import printable
from polyharness_tui.widgets.completion import CompletionMenu
from polyharness_tui.widgets.fields import open_help_if_asked

_LONG_PASTE_LINES, _LONG_PASTE_CHARACTERS = 10, 2000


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
    HOW = "/ commands · @ files · ! shell · ^j new line"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "send", "Send", show=False),
        Binding("ctrl+j,shift+enter,alt+enter", "new_line", "New line", show=False),
        Binding("up", "back", "Earlier prompts", show=False),
        Binding("down", "forward", show=False),
    ]

    @dataclass
    class Sent(Message):
        text: str

    class QueueWanted(Message):
        """The person wants their last queued message back."""

    earlier: Sequence[str] = ()
    """Oldest first."""
    menu: CompletionMenu | None = None
    has_queue = False
    _steps_back = 0
    _draft = ""

    def __init__(self, text: str = "", *, id: str, title: str = "", placeholder: str = "") -> None:
        super().__init__(text, id=id, title=title, placeholder=placeholder)
        self._collapsed: dict[str, str] = {}
        """What each placeholder stands for."""

    @property
    def whole_text(self) -> str:
        return re.sub(
            r"\[(Pasted|Image) #\d+[^]\n]*\]", lambda found: self._collapsed.get(found[0], found[0]), self.text
        )

    def insert_collapsed(self, text: str) -> None:
        """An image or a long text takes the room of a word."""
        number, count = len(self._collapsed) + 1, text.rstrip().count("\n") + 1
        if with_short_marks(text) != text and count == 1 and text.rstrip().endswith("]"):
            label = f"[Image #{number}]"
            self._collapsed[label], text = text.rstrip(), f"{label} "
        elif count > _LONG_PASTE_LINES or len(text) > _LONG_PASTE_CHARACTERS:
            label = f"[Pasted #{number}, {f'{count:,} lines' if count > 1 else f'{len(text):,} characters'}]"
            self._collapsed[label], text = text, label
        self.move_cursor(self.replace(text, *self.selection).end_location)

    def on_paste(self, event: events.Paste) -> None:
        if self.menu:
            event.prevent_default().stop()
            text = printable(event.text.replace("\r\n", "\n").replace("\r", "\n"))
            for piece in [f"{mark_for(file)} " for file in _dropped_images(text)] or [text]:
                self.insert_collapsed(piece)

    def on_text_area_selection_changed(self) -> None:
        self._follow_cursor()

    async def on_key(self, event: events.Key) -> None:
        """Not as a priority binding, which could overtake the letters typed just before."""
        if event.key in ("enter", "tab", "escape", "up", "down") and self._use_menu(event.key):
            event.prevent_default().stop()
        elif event.key == "enter":
            event.prevent_default().stop()
            self.action_send()
        elif event.key == "ctrl+j":
            event.prevent_default().stop()
            self.action_new_line()

    def _follow_cursor(self) -> None:
        if self.menu:
            self.menu.follow("" if self._is_as_recalled else self.get_text_range((0, 0), self.cursor_location))

    def _use_menu(self, key: str) -> bool:
        """Whether the key is used up."""
        self._follow_cursor()
        if not ((menu := self.menu) and menu.is_open):
            return False
        if key == "escape":
            menu.close()
        elif key in ("up", "down"):
            menu.action_move(1 if key == "down" else -1)
        elif chosen := menu.current:
            runs = key == "enter" and menu.word.startswith("/")
            if runs and not (menu.cursor or chosen.label.startswith(menu.word)):
                return False  # The agent may know a command that it does not list.
            row, column = self.cursor_location
            self.delete((row, column - len(menu.word)), (row, column))
            self.insert_collapsed(chosen.text)
            return not runs
        return True

    def action_send(self) -> None:
        if text := self.whole_text.strip():
            self._steps_back = 0
            self.fill("")
            self._follow_cursor()
            self.post_message(self.Sent(text))

    def action_new_line(self) -> None:
        self.insert("\n")

    def action_back(self) -> None:
        if self.has_queue and not self.text:
            self.post_message(self.QueueWanted())
            return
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


def _dropped_images(text: str) -> list[Path]:
    """A terminal pastes the paths of the files that are dropped on it, each in its own way."""
    with suppress(ValueError, OSError, RuntimeError):
        for names in ([text.strip()], shlex.split(text[:_LONG_PASTE_CHARACTERS])):
            files = [Path(unquote(one[7:]) if one.startswith("file://") else one).expanduser() for one in names]
            if files and all(one.suffix.lower() in SUFFIXES and one.is_absolute() and one.is_file() for one in files):
                return files
    return []
