"""Reviewing what the libraries offer."""

from collections.abc import Sequence
from typing import ClassVar

from rich.table import Table
from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from polyharness.base.text import plural
from polyharness.libraries.accepting import WaitingLesson, decide, waiting_lessons
from polyharness.libraries.following import fetch_libraries, list_libraries, subscribe
from polyharness_tui.look import Piece, cell, lines, spread, styled
from polyharness_tui.screens.dialogs import Confirm, Write
from polyharness_tui.screens.job import perform
from polyharness_tui.screens.page import Page, flow, loader
from polyharness_tui.widgets.keys import Keys
from polyharness_tui.widgets.panes import Heading, Pane
from polyharness_tui.widgets.rows import Rows
from polyharness_tui.work import in_thread, threaded

_STYLES = {"+": "green", "-": "red"}


class LessonsScreen(Page):
    """What is new or reworded in the libraries that you follow. No agent gets a lesson until you accept it. Each is
    shown as plain text, with any hidden character spelled out."""

    AUTO_FOCUS = "#waiting"
    DEFAULT_CSS = """
    LessonsScreen #waiting { height: 35%; min-height: 5; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "accept", "Accept", tooltip="Give this lesson to your agents"),
        Binding("n", "decline", "Decline", tooltip="It is offered again only if it is reworded"),
        Binding("a", "accept_all", "Accept all", tooltip="Give every waiting lesson to your agents"),
        Binding("s", "subscribe", "Subscribe", tooltip="Follow another library"),
        Binding("ctrl+r", "fetch", "Fetch", tooltip="Fetch new lessons from the libraries"),
        Binding("tab", "app.focus_next", "Next pane", show=False),
        Binding("escape", "back", "Back"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._heading = Heading("lessons")
        self._rows: Rows[WaitingLesson] = Rows(_draw, id="waiting", classes="pane")
        self._lesson = Pane(id="lesson", classes="fill")
        self._libraries = Text()
        self._is_deciding = False

    def compose(self) -> ComposeResult:
        yield from (self._heading, self._rows, self._lesson, Keys())

    def on_mount(self) -> None:
        self._load()

    @loader
    async def _load(self) -> None:
        await self._list(await in_thread(waiting_lessons, self.home))

    async def _list(self, waiting: Sequence[WaitingLesson]) -> None:
        libraries = await in_thread(list_libraries, self.home)
        about: list[Piece] = []
        for one in libraries:
            about.append(styled((one.name, "bold"), f": {plural(one.accepted, 'lesson')} accepted"))
            about += [(f"  {problem}", "yellow") for problem in one.problems]
        self._libraries = lines(about)
        self._heading.show("lessons", aside=(plural(len(libraries), "library", "libraries"), "dim"))
        self._rows.border_title = f"{len(waiting):,} waiting"
        self._rows.show(
            waiting, empty="Nothing is waiting." if libraries else "You do not follow any library. Press s to add one."
        )
        self._describe()

    @on(Rows.Moved)
    def _describe(self) -> None:
        if (one := self._rows.current) is None:
            self._lesson.show(self._libraries, title="Libraries")
            return
        fields = Table.grid(padding=(0, 1))
        fields.add_column(no_wrap=True)
        fields.add_column(overflow="fold")
        for sign, name, text in one.lines():
            fields.add_row(styled((f"{sign} {name}", _STYLES.get(sign, "dim"))), styled((text, _STYLES.get(sign, ""))))
        self._lesson.show(fields, title=f"{one.id[:6]}  {one.path}", of=one)

    @flow
    async def action_accept(self) -> None:
        await self._decide(accept=self._current())

    @flow
    async def action_decline(self) -> None:
        await self._decide(decline=self._current())

    @flow
    async def action_accept_all(self) -> None:
        if waiting := list(self._rows.items):
            question = f"Give {plural(len(waiting), 'lesson')} from outside your team to your agents?"
            if await self.app.push_screen_wait(Confirm("Accept all", question, "Accept")):
                await self._decide(accept=waiting)

    @flow
    async def action_subscribe(self) -> None:
        follow = threaded(lambda url: subscribe(self.home, url))
        if await self.app.push_screen_wait(Write("Subscribe", "The library's git URL or path", "Subscribe", follow)):
            self._load()

    @flow
    async def action_fetch(self) -> None:
        for library in await perform(self.poly, "Fetching libraries", lambda: fetch_libraries(self.home)):
            if library.error:
                self.poly.report(library.error)
        self._load()

    def _current(self) -> list[WaitingLesson]:
        return [one] if (one := self._rows.current) else []

    async def _decide(self, *, accept: Sequence[WaitingLesson] = (), decline: Sequence[WaitingLesson] = ()) -> None:
        """A key that comes before the next lesson is shown decides nothing."""
        if self._is_deciding:
            return
        self._is_deciding = True
        try:
            await in_thread(decide, self.home, accept=accept, decline=decline)
            decided = {one.id for one in (*accept, *decline)}
            await self._list([one for one in self._rows.items if one.id not in decided])
        finally:
            self._is_deciding = False


def _draw(one: WaitingLesson, width: int) -> Text:
    change = cell((one.change, "green" if one.change == "new" else "yellow"), 10)
    return spread(styled(change, one.wording.text), (one.library, "dim"), width)
