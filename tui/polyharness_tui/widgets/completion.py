"""The menu above the prompt: commands after `/`, and files after `@`."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.text import Text

from polyharness.base.text import shorten
from polyharness_tui.look import cell, spread, styled
from polyharness_tui.widgets.rows import Rows

_BEING_TYPED = re.compile(r"\A/[^\s/]*\Z|(?<!\S)@\S*\Z")


@dataclass(frozen=True)
class Completion:
    label: str
    text: str
    """What takes the place of the word."""
    help: str = ""
    source: str = ""


class CompletionMenu(Rows[Completion], can_focus=False):
    # A list of files keeps its height, or the whole screen would be laid out again at every key.
    DEFAULT_CSS = """
    CompletionMenu.pane { height: auto; max-height: 40%; padding: 0; }
    CompletionMenu.files { height: 12; overflow-y: scroll; }
    """

    def __init__(self, complete: Callable[[str], Sequence[Completion] | str]) -> None:
        """`complete` gets the word with its `/` or `@`. It gives what fits, or else what to say in their place."""
        super().__init__(self._draw_row, id="completions", classes="pane led hidden")
        self.word = ""
        self._complete, self._closed_at = complete, ""

    @property
    def is_open(self) -> bool:
        return not self.has_class("hidden")

    def follow(self, before_cursor: str) -> None:
        found = _BEING_TYPED.search(before_cursor[-500:])
        if (word := found[0] if found else "") != self.word:
            self.word = word
            self.list_again()

    def list_again(self, *, keep_place: bool = False) -> None:
        chosen = self.current if keep_place and self.cursor else None
        if not (self._closed_at and self.word.startswith(self._closed_at)):
            self._closed_at = ""
        found = self._complete(self.word) if self.word and not self._closed_at else ""
        if self.is_open != bool(found):
            self.set_class(not found, "hidden")
        if self.has_class("files") != (is_files := self.word.startswith("@")) or not self.border_subtitle:
            self.set_class(is_files, "files")
            self.border_subtitle = "tab or ⏎ inserts" if is_files else "tab completes · ⏎ runs"
        items, empty = ((), found) if isinstance(found, str) else (found, "")
        self.show(items, cursor=items.index(chosen) if chosen in items else 0, empty=empty)

    def close(self) -> None:
        """Until another word is begun."""
        self._closed_at = self.word
        self.list_again()

    def _draw_row(self, one: Completion, width: int) -> Text:
        if not one.source:  # A path is cut at its start, since its end tells it from others.
            label = one.label if cell_len(one.label) <= width else f"…{one.label[1 - width :]}"
            folder, slash, name = label.rstrip("/").rpartition("/")
            return styled((folder + slash, "dim"), name + "/" * label.endswith("/"))
        names = min(width // 2, max(len(item.label) for item in self.items) + 2)
        return spread(
            styled(cell(one.label, names), (shorten(one.help, width), "dim")),
            (one.source * (width > 60 or one.source != "poly"), "dim"),
            width,
        )
