"""From a finished change to green pull requests."""

import asyncio
import time
from functools import partial
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from polyharness.base.errors import PolyError
from polyharness.base.text import plural
from polyharness.delivery.ci.api import read_ci
from polyharness.delivery.ci.vector import Vector
from polyharness.delivery.pulls.api import open_pull_requests, outgoing_work
from polyharness.delivery.pulls.options import PullOptions
from polyharness.reports.board import RepoLine, dependency_order, read_board
from polyharness.session.local import LocalSession
from polyharness.verify.api import verify
from polyharness.verify.failure_logs import failure_logs
from polyharness.verify.report import RepoVerdict
from polyharness_tui.look import styled
from polyharness_tui.screens.dialogs import Confirm, Dialog
from polyharness_tui.screens.job import perform
from polyharness_tui.screens.page import PaletteCommand, flow, loader
from polyharness_tui.screens.session_page import ANSWER, Asking, SessionPage
from polyharness_tui.widgets.board import totals
from polyharness_tui.widgets.delivery import DeliveryRow, columns, draw_details, draw_landing, draw_outgoing
from polyharness_tui.widgets.keys import Keys
from polyharness_tui.widgets.panes import Heading, Pane
from polyharness_tui.widgets.rows import Rows
from polyharness_tui.widgets.table import Table
from polyharness_tui.work import in_thread

_BOARD_SECONDS, _CI_SECONDS = 5, 30
_ENDINGS = {
    "green": "Nothing was pushed. Press p to push.",
    "checks_still_fail": "A check on the forge still fails.",
    "nothing_to_send": "The remaining failures were not traced to a repo in this session.",
    "out_of_rounds": "The agents ran out of rounds.",
    "agent_failed": "An agent failed; the session screen says why.",
    "waiting": "An agent is waiting for you on the session screen.",
}


class DeliverScreen(SessionPage):
    """Each repo with its verdict, who must fix it, its pull request and its checks. Nothing is pushed or merged until
    you have seen what will happen, and agreed."""

    AUTO_FOCUS = "#standings"
    BINDINGS: ClassVar[list[BindingType]] = [
        ANSWER,
        Binding("v", "verify", "Verify", tooltip="Test the change as a whole, and find which repo has to fix what"),
        Binding("f", "fix", "Fix", tooltip="Send each failure to the agent that has to fix it"),
        Binding("p", "propose", "Pull requests", tooltip="Commit, push, and open or update them"),
        Binding("l", "land", "Land", tooltip="Merge in dependency order, after showing the plan"),
        Binding("u", "revert", "Revert", tooltip="Open a session that undoes what has landed"),
        Binding("a", "accept", "Accept", tooltip="Let this repo land even if checks fail, or undo that"),
        Binding("r", "reload", "Reload", tooltip="Read the checks now"),
        Binding("escape", "retreat", "Back"),
    ]
    EXTRAS: ClassVar[list[PaletteCommand]] = [
        PaletteCommand("Land a cycle", "Repos that depend on each other land together, in one wave", "land(True)"),
    ]

    def __init__(self, local: LocalSession) -> None:
        super().__init__(local)
        self._order: dict[str, list[str]] = {}
        self._board: list[RepoLine] = []
        self._vector: Vector | None = None
        self._logs: dict[str, str] | None = None
        self._logs_are_for: object = None
        self._accepted: set[str] = set()
        self._heading = Heading()
        self._rows: Table[DeliveryRow] = Table(id="standings", classes="pane")
        self._details = Pane(id="details", classes="fill")

    def compose(self) -> ComposeResult:
        yield from (self._heading, self._rows, self._details, Keys())

    def on_mount(self) -> None:
        self.action_reload()

    @loader
    async def action_reload(self, ask_forges: bool = True) -> None:
        due = 0 if ask_forges else time.monotonic() + _CI_SECONDS
        while True:
            began = time.monotonic()
            await self._read_board()
            took = time.monotonic() - began
            if began >= due and any(line.pull for line in self._board):
                await self._read_checks()
                due = time.monotonic() + _CI_SECONDS
                continue
            await asyncio.sleep(max(_BOARD_SECONDS, 10 * took))
            while not self.is_active:
                await asyncio.sleep(1)

    async def _read_checks(self) -> None:
        self._rows.border_subtitle = "reading checks"
        try:
            self._vector, self._rows.border_subtitle = await in_thread(read_ci, self.local), ""
        except PolyError as error:
            self._rows.border_subtitle = styled((f"The CI status may be out of date. {error.message}", "yellow"))

    async def _read_board(self) -> None:
        session = await in_thread(self.local.state)
        self._order = self._order or await in_thread(dependency_order, self.local, session)
        board = await in_thread(read_board, self.local, session, self._order)
        self._board = [line for line in board if not line.read_only]
        self._heading.show(session.name, "deliver", aside=totals(session, self._board))
        self._show()
        if (verdicts := [line.verdict for line in board]) != self._logs_are_for:  # Redacting them is slow.
            self._logs, self._logs_are_for = await in_thread(failure_logs, self.local), verdicts
            self._show()

    def _show(self) -> None:
        results = {result.repo: result for result in self._vector.repos} if self._vector else {}
        logs = self._logs or {}
        current = (line.verdict for line in self._board if line.verdict and not line.is_verdict_stale)
        pairs = [pair for verdict in current if verdict.verdict == "pass" for pair in verdict.pairs]
        rows = [
            DeliveryRow(
                line,
                results.get(line.name),
                logs.get(line.name, None if self._logs is None else ""),
                line.name in self._accepted,
                pairs,
            )
            for line in self._board
        ]
        self._rows.columns = columns(rows)
        self._rows.show(rows, empty="This session has no repo to deliver.")
        self._describe()
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "revert":
            return any(line.ci == "merged" for line in self._board)
        return super().check_action(action, parameters)

    @on(Rows.Moved)
    def _describe(self) -> None:
        if row := self._rows.current:
            self._details.show(draw_details(row), title=row.line.name)

    @on(Rows.Chosen)
    def _enter(self) -> None:
        self._details.focus()

    def action_accept(self) -> None:
        """It counts, and is logged, only once the person has agreed to the landing that shows it."""
        if row := self._rows.current:
            self._accepted ^= {row.line.name}
            self._show()

    @flow
    async def action_verify(self) -> None:
        if await self.may_run():
            result = await perform(self.poly, "Verifying", partial(verify, self.local), can_hide=True)
            self._judged(result.repos)

    @flow
    async def action_propose(self) -> None:
        if not (outgoing := await in_thread(outgoing_work, self.local, PullOptions())):
            self.poly.tell("No repo has changed, so there is nothing to push.")
        elif await self.app.push_screen_wait(Confirm("Push and open pull requests?", draw_outgoing(outgoing), "Push")):
            work = partial(open_pull_requests, self.local, PullOptions(repos=[one.repo for one in outgoing]))
            self._vector = await perform(self.poly, "Opening pull requests", work)
            for result in self._vector.repos:
                if result.error:
                    self.poly.report(result.error)
            self.action_reload(ask_forges=False)

    @flow
    async def action_fix(self) -> None:
        from polyharness.delivery.fix import fix

        if await self.ready_to_prompt(None):
            work = partial(fix, self.local, audience=Asking(self))
            result = await perform(self.poly, "Fixing", work, can_hide=True)
            self._judged(result.repos, _ENDINGS.get(result.ending, ""))

    @flow
    async def action_land(self, allow_cycle: bool = False) -> None:
        from polyharness.delivery.landing.api import LandOptions, land, plan_landing

        if not await self.may_run():
            return
        options = LandOptions(accept=sorted(self._accepted), allow_cycle=allow_cycle)
        result = await perform(self.poly, "Planning", partial(plan_landing, self.local, options))
        if result.state == "ready":
            question = Confirm("Land? Merges and releases cannot be undone", draw_landing(result), "Land")
            if not await self.app.push_screen_wait(question):
                return
            work = partial(land, self.local, options, agreed=result)
            result = await perform(self.poly, "Landing", work, can_hide=True)
        self.app.push_screen(Dialog("Landed" if result.state == "landed" else "Not landed", draw_landing(result)))
        self.action_reload()

    @flow
    async def action_revert(self) -> None:
        from polyharness.delivery.landing.revert import revert
        from polyharness_tui.screens.arrival import install
        from polyharness_tui.screens.session import SessionScreen

        about = "A new session undoes what this one landed, consumers first. Nothing is pushed until you deliver it."
        if not await self.may_run() or not await self.app.push_screen_wait(Confirm("Revert?", about, "Open it")):
            return
        result = await perform(self.poly, "Reverting", lambda: revert(self.local))
        opened, conflicts = result.opened, [f"{one.repo}/{path}" for one in result.repos for path in one.conflicts]
        try:
            if not conflicts:
                await install(self.poly, opened.session, opened.to_install)
        finally:
            prompt = f"Resolve the conflicts of the revert in {', '.join(conflicts)}, and commit." if conflicts else ""
            self.enter(SessionScreen(opened.session, prompt=prompt))

    def _judged(self, verdicts: list[RepoVerdict], note: str = "") -> None:
        self._logs_are_for, self._order = None, {}  # A verdict can turn the order of deployment round.
        passed = sum(one.verdict == "pass" for one in verdicts)
        self.poly.tell(f"{passed} of {plural(len(verdicts), 'repo')} passed. {note}".strip())
        self.action_reload(ask_forges=False)
