"""Ticking repos in a list that narrows as the person types."""

from collections.abc import Mapping, Sequence
from functools import partial

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.widgets import Input

from polyharness.operations.graph.picking import Names, neighbours
from polyharness.repos.address import looks_like_address
from polyharness_graph import Graph
from polyharness_tui.look import Piece, cell, styled
from polyharness_tui.widgets.fields import Field
from polyharness_tui.widgets.rows import Rows
from polyharness_tui.work import in_thread


class RepoPicker(Vertical):
    def __init__(self, picked: Sequence[str]) -> None:
        super().__init__(classes="pane fill")
        self.picked = list(picked)
        self.rows: Rows[str] = Rows(self._draw, id="repos", classes="fill")
        self.rows.can_focus = False
        self.field = Field(
            "", "Type a name, a path or a URL. Enter ticks it.", self._toggle, id="find", leads=self.rows
        )
        self.field.remove_class("pane")
        self._graph, self._names = Graph(), Names(())
        self._known: frozenset[str] = frozenset()
        self._by_intent: Mapping[str, str] = {}
        self._reasons: Mapping[str, str] = {}
        self._first = list(picked)
        """The picked and the suggested. Ticking adds to them, and moves none."""

    def compose(self) -> ComposeResult:
        yield from (self.field, self.rows)

    async def load(self, graph: Graph) -> None:
        names = await in_thread(lambda: Names(repo.name for repo in graph.repos))
        self._names = names
        self._list()
        await in_thread(partial(graph.waves, ()))  # The first question loads the edges.
        self._graph, self._known = graph, frozenset(names.all)
        self.suggest(self._by_intent)

    def suggest(self, reasons: Mapping[str, str]) -> None:
        self._by_intent, self._first = reasons, [*self.picked, *reasons]
        self._reason()
        self._list(keep=self.rows.current if self.field.has_focus and self.rows.cursor else None)

    def _reason(self) -> None:
        self._reasons = {**neighbours(self._graph, self.picked, self._known), **self._by_intent}
        self._first = list(dict.fromkeys([*self._first, *self.picked, *self._reasons]))

    @on(Input.Changed)
    def _typed(self) -> None:
        self._list()

    @on(Rows.Chosen)
    def _toggle(self) -> None:
        if (name := self.rows.current) is None:
            return
        (self.picked.remove if name in self.picked else self.picked.append)(name)
        with self.prevent(Input.Changed):
            self.field.clear()
        self._reason()
        self._list(keep=name)

    def _list(self, *, keep: str | None = None) -> None:
        if text := self.field.value.strip():
            names = [*([text] if looks_like_address(text) else []), *self._names.matching(text)]
        else:
            names = list(dict.fromkeys([*self._first, *self._names.all]))
        empty = "No indexed repo matches." if self._names.all else "Nothing is indexed, so give a path or a URL."
        self.rows.show(names, cursor=names.index(keep) if keep is not None and keep in names else 0, empty=empty)
        self.border_title = f"Repos: {len(self.picked)} picked" if self.picked else "Repos"

    def _draw(self, name: str, width: int) -> Text:
        is_picked, reason = name in self.picked, self._reasons.get(name, "")
        label = styled((name, "bold" if is_picked else ""))
        column = cell(label, max(label.cell_len, min(32, width // 4)))
        return cell(styled(tick(is_picked), column, "  ", (reason, "dim")), width)


def tick(is_ticked: bool) -> Piece:
    return ("[x] ", "green") if is_ticked else ("[ ] ", "dim")
