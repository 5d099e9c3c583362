"""Walking the graph."""

from dataclasses import dataclass
from typing import ClassVar

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical

from polyharness.base.text import plural
from polyharness.repos.questions import graph_around
from polyharness.repos.walking import Names, Tie, Ties
from polyharness.session.local import LocalSession
from polyharness_tui.lanes import lay_out
from polyharness_tui.look import cell, lines, spread, styled
from polyharness_tui.names import told_apart
from polyharness_tui.screens.missing import ask_what_to_index
from polyharness_tui.screens.page import Page, flow, loader
from polyharness_tui.widgets.fields import Field
from polyharness_tui.widgets.keys import Keys
from polyharness_tui.widgets.panes import Heading, Pane
from polyharness_tui.widgets.rows import Rows
from polyharness_tui.work import in_thread

_ROOM_FOR_PICTURE, _PICTURE_WIDTH = 140, 50
_MOST_DRAWN = 40


@dataclass(frozen=True)
class _Loaded:
    ties: Ties
    repos: Names
    packages: Names


class GraphScreen(Page):
    """Find a repo or a package, and see its upstreams and downstreams, with the file and line of each dependency.
    Enter on a neighbour goes to that repo."""

    AUTO_FOCUS = "#find"
    DEFAULT_CSS = f"GraphScreen #picture {{ width: {_PICTURE_WIDTH}; }}"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "walk", "Walk", tooltip="Go to the list of neighbours, then to the one that you choose"),
        Binding("ctrl+n", "new", "New session", tooltip="Start one with this repo and all repos that depend on it"),
        Binding("ctrl+o", "index", "Index", tooltip="Add a folder or an organisation to the graph"),
        Binding("tab", "app.focus_next", "Next pane"),
        Binding("escape", "back", "Back"),
    ]

    def __init__(self, start: str | None = None, local: LocalSession | None = None) -> None:
        """From a session, it has that session's repos even where nothing is indexed."""
        super().__init__()
        self._start, self._local = start, local
        self._short: dict[int, dict[str, str]] = {}
        self._loaded: _Loaded | None = None
        self._repo_names: frozenset[str] = frozenset()
        self._longest = 0
        self._heading = Heading("graph")
        self._names: Rows[str] = Rows(self._draw_name, id="names", classes="pane fill")
        self._names.can_focus = False
        self._find = Field(
            "Find", "A repo or a package", self.action_walk, id="find", leads=self._names, narrows=self._list
        )
        self._up: Rows[Tie] = Rows(self._draw_tie, id="upstream", classes="pane fill ties")
        self._down: Rows[Tie] = Rows(self._draw_tie, id="downstream", classes="pane fill ties")
        self._evidence = Pane("Evidence", id="evidence")
        self._picture = Pane("Picture", id="picture", classes="hidden")

    def compose(self) -> ComposeResult:
        yield self._heading
        with Horizontal(classes="fill"):
            yield Vertical(self._find, self._names, id="finder")
            yield Vertical(self._up, self._down, self._evidence)
            yield self._picture
        yield Keys()

    def on_mount(self) -> None:
        self._load()

    def on_resize(self) -> None:
        self._picture.set_class(self.size.width < _ROOM_FOR_PICTURE, "hidden")

    @flow
    async def action_index(self) -> None:
        if await ask_what_to_index(self.poly):
            self._load()

    @loader
    async def _load(self) -> None:
        def load() -> _Loaded:
            checkouts = self._local.checkouts(self._local.state()) if self._local else {}
            ties = Ties(graph_around(self.home, checkouts))
            self._start = self._start or min(checkouts, key=lambda name: name in ties.upstreams, default=None)
            return _Loaded(ties, Names(ties.repos), Names(ties.packages()))

        self._loaded = await in_thread(load)
        self._repo_names, self._short = self._loaded.ties.repos, {}
        self._heading.show("graph", aside=(plural(len(self._repo_names), "repo"), "dim"))
        self._list(self._start)

    def _list(self, at: str | None = None) -> None:
        if loaded := self._loaded:
            text = self._find.value
            names = [*loaded.repos.matching(text), *loaded.packages.matching(text)]
            empty = (
                "Nothing matches."
                if self._repo_names
                else "Nothing is indexed. ^o indexes a folder or an organisation."
            )
            self._names.show(names, cursor=names.index(at) if at and at in names else 0, empty=empty)
            self._look()

    @on(Rows.Moved, "#names")
    @loader
    async def _look(self) -> None:
        name, loaded = self._names.current, self._loaded
        up, down = await in_thread(loaded.ties.of, name) if loaded and name else ([], [])
        is_repo = name in self._repo_names
        self._up.border_title = styled(f"{name} {'depends on' if is_repo else 'comes from'}" if name else "")
        self._down.border_title = styled(f"{name} is used by" if name else "")
        self._longest = max((len(tie.repo) for tie in (*up, *down)), default=0)
        self._up.styles.max_height = max(len(up), 1) + 2
        self._up.show(up, cursor=0, empty="No repo.")
        self._down.show(down, cursor=0, empty="No repo.")
        self._picture.show(_draw_around(loaded.ties, name if is_repo else None, [*up, *down]) if loaded else "")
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
        if name not in self._repo_names:
            return spread(name, ("package", "dim"), width)
        return cell(self._short_names(width)[name], width)

    def _draw_tie(self, tie: Tie, width: int) -> Text:
        short = self._short_names(width // 2)
        name, how = (
            short.get(tie.repo, tie.repo),
            f"via {short.get(tie.through.repo, tie.through.repo)}" if tie.through else tie.how,
        )
        column = cell(name if tie.through else (name, "bold"), max(min(32, width // 3), min(self._longest, width // 2)))
        return styled(column, "  ", (how, "dim"))

    def _short_names(self, width: int) -> dict[str, str]:
        if width not in self._short:
            self._short[width] = told_apart(sorted(self._repo_names), width, bare=True)
        return self._short[width]


def _draw_around(ties: Ties, chosen: str | None, others: list[Tie]) -> Text:
    """The nearest come first in `others`, and are the ones that are drawn."""
    names = list(dict.fromkeys(filter(None, (chosen, *(tie.repo for tie in others)))))
    places = lay_out({name: list(ties.upstreams.get(name, ())) for name in names[:_MOST_DRAWN]}, _PICTURE_WIDTH // 3)
    short = told_apart(
        names[:_MOST_DRAWN], _PICTURE_WIDTH - 9 - max((len(one.before) for one in places), default=0), bare=True
    )
    rows = [
        styled(
            (one.before, "dim"),
            (f"● {short[one.name]}", "bold blue") if one.name == chosen else f"○ {short[one.name]}",
            (" ↻" * one.is_in_cycle, "yellow"),
        )
        for one in places
    ]
    return lines([*rows, (f"and {len(names) - _MOST_DRAWN:,} more" * (len(names) > _MOST_DRAWN), "dim")])
