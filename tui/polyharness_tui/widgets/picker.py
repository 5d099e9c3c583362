"""Ticking repos in a list that narrows as the person types."""

from collections.abc import Mapping, Sequence

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.containers import Vertical

from polyharness.repos.walking import RepoChoices
from polyharness_tui.look import Piece, cell, styled
from polyharness_tui.names import told_apart
from polyharness_tui.widgets.fields import Field
from polyharness_tui.widgets.rows import Rows

_SHORT_NAME = 16


class RepoPicker(Vertical):
    def __init__(self, picked: Sequence[str]) -> None:
        super().__init__(classes="pane fill")
        self.picked = list(picked)
        self.rows: Rows[str] = Rows(self._draw, id="repos", classes="fill")
        self.rows.can_focus = False
        how = "Type a name, a path or a URL. Enter ticks it."
        self.field = Field("", how, self._toggle, id="find", leads=self.rows, narrows=self._list)
        self.field.remove_class("pane")
        self._choices, self._empty = RepoChoices(), "Reading the index…"
        self._by_intent: Mapping[str, str] = {}
        self._reasons: Mapping[str, str] = {}
        self._here: Mapping[str, str] = {}
        self._first = list(picked)
        """The picked and the suggested. Ticking adds to them, and moves none."""

    def compose(self) -> ComposeResult:
        yield from (self.field, self.rows)

    def on_mount(self) -> None:
        self.suggest({})

    def offer(self, choices: RepoChoices) -> None:
        self._choices = choices
        self._empty = (
            "No indexed repo matches."
            if choices.names.all
            else "Nothing is indexed. ^o indexes a folder or an organisation, or type a path or a URL."
        )
        self.suggest(self._by_intent)

    def start_from(self, here: str) -> None:
        """The repo that the person is in is ticked, unless they came with others or have ticked some already."""
        self.picked = [here if one in self._here else one for one in self.picked] or [here] * (not self._here)
        self._here = {here: "you are in it"}

    def suggest(self, reasons: Mapping[str, str]) -> None:
        self._by_intent, self._first = reasons, [*self.picked, *reasons]
        self._reason()
        self._list(keep=self.rows.current if self.field.has_focus and self.rows.cursor else None)

    def _reason(self) -> None:
        self._reasons = {**self._choices.neighbours(self.picked), **self._by_intent, **self._here}
        self._first = list(dict.fromkeys([*self._first, *self.picked, *self._reasons]))
        self.border_title = f"Repos: {len(self.picked)} picked" if self.picked else "Repos"

    @on(Rows.Chosen)
    def _toggle(self) -> None:
        if (name := self.rows.current) is None:
            return
        if name.endswith("/"):
            self.field.value, self.field.cursor_position = name, len(name)
            return
        (self.picked.remove if name in self.picked else self.picked.append)(name)
        self.field.clear()
        self._reason()
        self._list(keep=name)

    def _list(self, *, keep: str | None = None) -> None:
        if text := self.field.value.strip():
            names = self._choices.matching(text)
        else:
            names = list(dict.fromkeys([*self._first, *self._choices.names.all]))
        self.rows.show(names, cursor=names.index(keep) if keep is not None and keep in names else 0, empty=self._empty)

    def _draw(self, name: str, width: int) -> Text:
        is_picked, reason = name in self.picked, self._reasons.get(name, "")
        label = styled((name, "bold" if is_picked else ""))
        if name.endswith("/"):
            return styled("    ", (name, "blue"))
        if not reason:
            return styled(tick(is_picked), label)
        column = cell(label, max(label.cell_len, min(32, width // 4)))
        if column.cell_len + len(reason) + 6 > width:
            short = told_apart(self._first, _SHORT_NAME)
            reason = " ".join(short.get(word, word) for word in reason.split(" "))
        return styled(tick(is_picked), column, "  ", (reason, "dim"))


def tick(is_ticked: bool) -> Piece:
    return ("[x] ", "green") if is_ticked else ("[ ] ", "dim")
