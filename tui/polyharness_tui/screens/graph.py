"""Walking the graph."""

from dataclasses import dataclass
from typing import ClassVar

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical

from polyharness.base.text import plural
from polyharness.repos.questions import indexed_graph
from polyharness.repos.walking import Names, Tie, Ties
from polyharness_tui.look import cell, lines, spread, styled
from polyharness_tui.screens.page import Page, loader
from polyharness_tui.widgets.fields import Field
from polyharness_tui.widgets.keys import Keys
from polyharness_tui.widgets.panes import Heading, Pane
from polyharness_tui.widgets.rows import Rows
from polyharness_tui.work import in_thread


@dataclass(frozen=True)
class _Loaded:
    ties: Ties
    repos: Names
    packages: Names


class GraphScreen(Page):
    """Find a repo or a package, and see what is upstream and downstream of it, with the file and line that say so.
    Enter on a neighbour walks to it."""

    AUTO_FOCUS = "#find"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "walk", "Walk", tooltip="Into the neighbours, and on to the one that you choose"),
        Binding("ctrl+n", "new", "New session", tooltip="With this repo and all that is downstream of it"),
        Binding("tab", "app.focus_next", "Next pane"),
        Binding("escape", "back", "Back"),
    ]

    def __init__(self, start: str | None = None) -> None:
        super().__init__()
        self._start = start
        self._loaded: _Loaded | None = None
        self._repo_names: frozenset[str] = frozenset()
        self._heading = Heading("graph")
        self._names: Rows[str] = Rows(self._draw_name, id="names", classes="pane fill")
        self._names.can_focus = False
        self._find = Field(
            "Find", "A repo or a package", self.action_walk, id="find", leads=self._names, narrows=self._list
        )
        self._up: Rows[Tie] = Rows(_draw_tie, id="upstream", classes="pane fill ties")
        self._down: Rows[Tie] = Rows(_draw_tie, id="downstream", classes="pane fill ties")
        self._evidence = Pane("Evidence", id="evidence")

    def compose(self) -> ComposeResult:
        yield self._heading
        with Horizontal(classes="fill"):
            yield Vertical(self._find, self._names, id="finder")
            yield Vertical(self._up, self._down, self._evidence)
        yield Keys()

    @loader
    async def on_mount(self) -> None:
        def load() -> _Loaded:
            ties = Ties(indexed_graph(self.home))
            return _Loaded(ties, Names(ties.repos), Names(ties.packages()))

        self._loaded = await in_thread(load)
        self._repo_names = self._loaded.ties.repos
        self._heading.show("graph", aside=(plural(len(self._repo_names), "repo"), "dim"))
        self._list(self._start)

    def _list(self, at: str | None = None) -> None:
        if loaded := self._loaded:
            text = self._find.value
            names = [*loaded.repos.matching(text), *loaded.packages.matching(text)]
            self._names.show(names, cursor=names.index(at) if at and at in names else 0, empty="Nothing matches.")
            self._look()

    @on(Rows.Moved, "#names")
    @loader
    async def _look(self) -> None:
        name, loaded = self._names.current, self._loaded
        up, down = await in_thread(loaded.ties.of, name) if loaded and name else ([], [])
        is_repo = name in self._repo_names
        self._up.border_title = styled(f"{name} {'depends on' if is_repo else 'comes from'}" if name else "")
        self._down.border_title = styled(f"{name} is used by" if name else "")
        self._up.styles.max_height = max(len(up), 1) + 2
        self._up.show(up, cursor=0, empty="No indexed repo.")
        self._down.show(down, cursor=0, empty="No indexed repo.")
        self._show_evidence()

    @on(Rows.Moved, ".ties")
    def _show_evidence(self) -> None:
        if not self._evidence.has_focus:
            tie = self._up.current if self._up.has_focus else self._down.current or self._up.current
            facts = (styled((place, "cyan"), f"  {what}") for place, what in (tie.chain if tie else ()))
            self._evidence.show(lines(facts), title=f"Evidence for {tie.repo}" if tie else "Evidence")

    def on_descendant_focus(self) -> None:
        self._show_evidence()

    @on(Rows.Chosen)
    def action_walk(self) -> None:
        side = next((side for side in (self._up, self._down) if side.has_focus), None)
        if side is None:
            (self._down if self._down.items else self._up).focus()
        elif tie := side.current:
            self._find.clear()
            self._list(tie.repo)

    def action_new(self) -> None:
        from polyharness_tui.screens.new_session import NewSessionScreen

        if name := self._names.current:
            makers = [name] if name in self._repo_names else [tie.repo for tie in self._up.items]
            repos = dict.fromkeys([*makers, *(tie.repo for tie in self._down.items)])
            self.app.push_screen(NewSessionScreen(repos=list(repos)))

    def _draw_name(self, name: str, width: int) -> Text:
        return cell(name, width) if name in self._repo_names else spread(name, ("package", "dim"), width)


def _draw_tie(tie: Tie, width: int) -> Text:
    name = cell(tie.repo if tie.through else (tie.repo, "bold"), max(len(tie.repo), min(32, width // 3)))
    return styled(name, "  ", (tie.how, "dim"))
