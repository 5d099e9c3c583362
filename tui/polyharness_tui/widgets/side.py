"""The pane beside the conversation: the session's repos as a graph, each with its state, and the plan under it."""

from collections.abc import Sequence

from rich.cells import cell_len
from rich.text import Text
from textual.containers import Vertical
from textual.widget import Widget

from polyharness.reports.board import RepoLine
from polyharness.supervisor.protocol import LEAD
from polyharness_tui.lanes import Place, lay_out
from polyharness_tui.look import badge, change_size, lines, mark, spread, styled
from polyharness_tui.names import told_apart, without_owners
from polyharness_tui.widgets.board import BoardRow
from polyharness_tui.widgets.rows import Rows

_NARROWEST, _FRAME = 30, 7
_ROOM_FOR_STATE, _ROOM_FOR_MARKS = 12, 5
_UNCHANGED = "no changes"
_SHARE_OF_HEIGHT = 0.7
_SHARE_OF_WIDTH = {"normal": 0.36, "wide": 0.62}


class Board(Rows[BoardRow]):
    """A repo with something to show takes a second line, as long as all of them fit."""

    DEFAULT_CSS = "Board { height: auto; max-height: 70%; }"

    def __init__(self) -> None:
        super().__init__(self._draw_row, id="agents", classes="pane")
        self._layouts: dict[int, dict[str, tuple[Place, str]]] = {}
        self._is_roomy = True

    @property
    def wanted_width(self) -> int:
        """For every name in full."""
        placed = self._layout(1000).values()
        return (
            max((len(place.before) + cell_len(name) for place, name in placed), default=0)
            + 2
            + _ROOM_FOR_STATE
            + _FRAME
        )

    def show(self, items: Sequence[BoardRow], *, cursor: int | None = None, empty: str = "") -> None:
        if _graph(items) != _graph(self.items):
            self._layouts = {}
        room = int((self.app.size.height - 2) * _SHARE_OF_HEIGHT) - 2
        self._is_roomy = len(items) + sum(map(_has_more, items)) <= room
        super().show(items, cursor=cursor, empty=empty)
        if isinstance(self.parent, SidePane):
            self.parent.fit()

    def heights(self) -> Sequence[int]:
        return [2 if self._is_roomy and _has_more(row) else 1 for row in self.items]

    def _layout(self, width: int) -> dict[str, tuple[Place, str]]:
        if width not in self._layouts:
            places = lay_out(_graph(self.items), width // 3)
            names = without_owners(place.name for place in places)
            rooms = {
                names[one.name]: max(8, width - len(one.before) - 2 * one.is_in_cycle - _ROOM_FOR_MARKS)
                for one in places
            }
            shown = told_apart(rooms, rooms, bare=True)
            self._layouts[width] = {place.name: (place, shown[names[place.name]]) for place in places}
        return self._layouts[width]

    def _draw_row(self, row: BoardRow, width: int) -> Text:
        if row.repo is None:
            return spread(
                styled((LEAD, "bold"), (f"  {row.agent.agent}" if row.agent else "", "dim")), badge(row.state), width
            )
        place, name = self._layout(width)[row.repo]
        left = styled((place.before, "dim"), mark(row.state), " ", (name, "bold"), (" ↻" * place.is_in_cycle, "yellow"))
        word = styled(("" if row.state == "idle" else row.state.replace("_", " "), mark(row.state)[1]))
        if self._is_roomy and row.line and _has_more(row):
            under = styled((f"{place.below} ", "dim"), _size(row.line))
            return lines(
                [_with_first_fitting(left, [word], width), _with_first_fitting(under, _marks(row.line), width)]
            )
        if word or (row.line and _has_more(row)):
            return _with_first_fitting(left, [word] if word or not row.line else _summaries(row.line), width)
        if row.line and row.line.read_only:
            return _with_first_fitting(left, [styled(("read-only", "dim"))], width)
        # On only those rows that have room for it, it would seem to say something of the others.
        widest = max(len(one.before) + cell_len(text) for one, text in self._layout(width).values())
        return spread(left, (_UNCHANGED, "dim"), width) if widest + len(_UNCHANGED) + 3 <= width else left


class SidePane(Vertical):
    """As wide as its names need, within a share of the screen that the person can change."""

    DEFAULT_CSS = f"SidePane {{ width: {_NARROWEST}; }}"

    def __init__(self, board: Board, plan: Widget) -> None:
        super().__init__(board, plan)
        self._board, self._size_name, self._screen_size = board, "normal", self.app.size

    def turn(self) -> None:
        """To wide, to hidden, and back."""
        self._size_name = {"normal": "wide", "wide": "hidden"}.get(self._size_name, "normal")
        self.display = self._size_name != "hidden"
        self.fit()

    def fit(self) -> None:
        if share := _SHARE_OF_WIDTH.get(self._size_name):
            screen = self.app.size.width
            least = screen // 2 if self._size_name == "wide" else min(48, screen * 32 // 100)
            self.styles.width = max(_NARROWEST, least, min(self._board.wanted_width, int(screen * share)))

    def on_mount(self) -> None:
        self.fit()
        self.screen.screen_layout_refresh_signal.subscribe(self, self._follow_screen)

    def _follow_screen(self, _: object) -> None:
        if self._screen_size != self.app.size:
            self._screen_size = self.app.size
            self._board.show(self._board.items)


def _graph(rows: Sequence[BoardRow]) -> dict[str, Sequence[str]]:
    return {row.line.name: row.line.upstreams for row in rows if row.line}


def _has_more(row: BoardRow) -> bool:
    line = row.line
    return bool(line and (line.files or line.error or line.tests or line.ci))


def _with_first_fitting(left: Text, choices: Sequence[Text], width: int) -> Text:
    """The name never gives way."""
    right = next((one for one in choices if left.cell_len + one.cell_len < width), None)
    return spread(left, right, width) if right else left


def _summaries(line: RepoLine) -> list[Text]:
    """Of an idle agent's one line, the fullest first."""
    size, shapes = _size(line), styled(*(mark(state) for state in (line.tests, line.ci) if state))
    return [one for one in (*(styled(size, " ", marks) for marks in _marks(line)), shapes, size) if one]


def _size(line: RepoLine) -> Text:
    if line.error:
        return styled(("cannot be read", "red"))
    return change_size(line.added, line.removed) if line.files else styled((_UNCHANGED, "dim"))


def _marks(line: RepoLine) -> list[Text]:
    """Its tests and its checks, in ever fewer columns."""
    states = {"tests": line.tests} if line.tests and line.ci != "merged" else {}
    states |= {"merged" if line.ci == "merged" else "CI": line.ci} if line.ci else {}
    badges = [badge(state, label) for label, state in states.items()]
    number = [styled((f"#{line.pull.number}", "dim"))] if line.pull and line.pull.number else []
    forms = ([*badges[:-1], *number, *badges[-1:]], badges, [*(styled(mark(one)) for one in states.values())])
    return [Text(" ").join(form) for form in forms]
