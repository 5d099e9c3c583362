"""From a finished change to green pull requests."""

import asyncio
from functools import partial
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from polyharness.delivery.ci.vector import Vector
from polyharness.delivery.pulls.options import Options
from polyharness.delivery.verify.report import RepoVerdict
from polyharness.errors import PolyError
from polyharness.operations.delivery.ci import read_ci
from polyharness.operations.delivery.pull_requests import open_pull_requests, outgoing_work
from polyharness.operations.delivery.verify import verify
from polyharness.operations.sessions.board import RepoLine, dependency_order, failure_logs, read_board
from polyharness.session.local import LocalSession
from polyharness.text import plural
from polyharness_tui.look import styled
from polyharness_tui.screens.dialogs import Confirm, Dialog
from polyharness_tui.screens.job import perform
from polyharness_tui.screens.page import flow, loader
from polyharness_tui.screens.session_commands import SessionPage
from polyharness_tui.widgets.board import totals
from polyharness_tui.widgets.keys import Keys
from polyharness_tui.widgets.panes import Heading, Pane
from polyharness_tui.widgets.rows import Rows
from polyharness_tui.widgets.standing import (
    Standing,
    column_names,
    draw_details,
    draw_landing,
    draw_outgoing,
    draw_standing,
)
from polyharness_tui.work import in_thread

_CI_SECONDS = 30
_ENDINGS = {
    "green": "Nothing was pushed.",
    "nothing_to_send": "No agent of this session owns what is left.",
    "out_of_rounds": "The agents ran out of rounds.",
    "agent_failed": "An agent failed; the session screen says why.",
    "waiting": "An agent is waiting for you on the session screen.",
}


class DeliverScreen(SessionPage):
    """Each repo with its verdict, who must fix it, its pull request and its checks. Nothing is pushed or merged until
    you have seen what will happen, and agreed."""

    AUTO_FOCUS = "#standings"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("v", "verify", "Verify", tooltip="Test the change as a whole, and find who is at fault"),
        Binding("p", "propose", "Pull requests", tooltip="Commit, push, and open or update them"),
        Binding("f", "fix", "Fix", tooltip="Send each failure to the agent that owns it"),
        Binding("l", "land", "Land", tooltip="Merge in dependency order, after showing the plan"),
        Binding("r", "reload", "Reload", show=False, tooltip="Read the checks now"),
        Binding("escape", "back", "Back"),
    ]

    def __init__(self, local: LocalSession) -> None:
        super().__init__(local)
        self._order: list[str] = []
        self._board: list[RepoLine] = []
        self._vector: Vector | None = None
        self._verdicts: list[RepoVerdict] = []
        self._heading, self._columns = Heading(), Static(classes="line")
        self._rows: Rows[Standing] = Rows(draw_standing, id="standings", classes="pane")
        self._details = Pane(id="details", classes="fill")

    def compose(self) -> ComposeResult:
        yield from (self._heading, self._columns, self._rows, self._details, Keys())

    def on_mount(self) -> None:
        self.action_reload()

    def on_resize(self) -> None:
        self._columns.update(column_names(self.size.width - 6))

    @loader
    async def action_reload(self, ask_forges: bool = True) -> None:
        await self._read_board()
        while any(line.pull for line in self._board):
            if ask_forges and self.is_current:
                self._rows.border_subtitle = "reading checks"
                try:
                    self._vector, self._rows.border_subtitle = await in_thread(read_ci, self.local), ""
                except PolyError as error:
                    self._rows.border_subtitle = styled((f"CI is as last seen. {error.message}", "yellow"))
                await self._read_board()
            await asyncio.sleep(_CI_SECONDS)
            ask_forges = True

    async def _read_board(self) -> None:
        session = await in_thread(self.local.state)
        self._order = self._order or await in_thread(dependency_order, self.local, session)
        self._board = [
            one for one in await in_thread(read_board, self.local, session, self._order) if not one.read_only
        ]
        results = {result.repo: result for result in self._vector.repos} if self._vector else {}
        logs = await in_thread(failure_logs, self.local, self._verdicts)
        self._heading.show(session.name, "deliver", aside=totals(session, self._board))
        self._rows.show([Standing(line, results.get(line.name), logs.get(line.name)) for line in self._board])
        self._describe()

    @on(Rows.Moved)
    def _describe(self) -> None:
        if standing := self._rows.current:
            self._details.show(draw_details(standing), title=standing.line.name)

    @on(Rows.Chosen)
    def _enter(self) -> None:
        self._details.focus()

    @flow
    async def action_verify(self) -> None:
        if await self.may_run():
            work = partial(verify, self.local)
            result = await perform(self.poly, "Verifying", lambda progress: work(progress=progress), can_hide=True)
            self._judged(result.repos)

    @flow
    async def action_propose(self) -> None:
        if not (outgoing := await in_thread(outgoing_work, self.local, Options())):
            self.poly.tell("No repo has changed, so there is nothing to push.")
        elif await self.app.push_screen_wait(Confirm("Push and open pull requests?", draw_outgoing(outgoing), "Push")):
            work = partial(open_pull_requests, self.local, Options(repos=[one.repo for one in outgoing]))
            self._vector = await perform(self.poly, "Opening pull requests", lambda progress: work(progress=progress))
            for result in self._vector.repos:
                if result.error:
                    self.poly.report(result.error)
            self.action_reload(ask_forges=False)

    @flow
    async def action_fix(self) -> None:
        from polyharness.operations.delivery.fix import fix
        from polyharness_tui.screens.asking import Asking

        if await self.ready_to_prompt(None):
            work = partial(fix, self.local, audience=Asking(self.app))
            result = await perform(self.poly, "Fixing", lambda progress: work(progress=progress), can_hide=True)
            self._judged(result.repos, _ENDINGS[result.ending])

    @flow
    async def action_land(self) -> None:
        from polyharness.operations.delivery.land import land, plan_landing

        if not await self.may_run():
            return
        result = await perform(self.poly, "Planning", lambda progress: plan_landing(self.local, progress=progress))
        if result.state == "ready":
            question = Confirm("Land? Merges and releases cannot be taken back", draw_landing(result), "Land")
            if not await self.app.push_screen_wait(question):
                return
            work = partial(land, self.local, agreed=result)
            result = await perform(self.poly, "Landing", lambda progress: work(progress=progress), can_hide=True)
        self.app.push_screen(Dialog("Landed" if result.state == "landed" else "Not landed", draw_landing(result)))
        self.action_reload()

    def _judged(self, verdicts: list[RepoVerdict], note: str = "") -> None:
        self._verdicts = verdicts
        passed = sum(one.verdict == "pass" for one in verdicts)
        self.poly.tell(f"{passed} of {plural(len(verdicts), 'repo')} passed. {note}".strip())
        self.action_reload(ask_forges=False)
