"""A rollout's table, and the decisions in it that are a person's."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from polyharness.base.text import plural, shorten
from polyharness.delivery.rollout.steering import accept_fixes, approve_canaries, required_table, retry
from polyharness.delivery.rollout.table import RolloutRow, RolloutTable
from polyharness.session.local import LocalSession
from polyharness_tui.look import Piece, badge, failure, key_name, lines, styled
from polyharness_tui.screens.dialogs import Confirm
from polyharness_tui.screens.job import perform
from polyharness_tui.screens.page import PaletteCommand, flow, loader
from polyharness_tui.screens.session_page import ANSWER, DELIVER, REVIEW, Asking, SessionPage
from polyharness_tui.widgets.keys import Keys
from polyharness_tui.widgets.panes import Heading, Pane
from polyharness_tui.widgets.rows import Rows
from polyharness_tui.widgets.table import Column, Table
from polyharness_tui.work import in_thread

_JOB = "Rolling out"
_REFRESH_SECONDS = 1
_MARKED_AS = {"agent": "working", "open": "done", "changed": "pending", "assigned": "pending", "removed": "closed"}
_MARKED_AS |= {"queued": "idle", "closed": "stale", "held": "stale", "repairing": "pending"}


class RolloutScreen(SessionPage):
    """One change applied to many repos, canaries first. Repos with the same letter have the same diff. Nothing is
    pushed until you approve the canaries."""

    AUTO_FOCUS = "#targets"
    BINDINGS: ClassVar[list[BindingType]] = [
        ANSWER,
        Binding("a", "approve", "Approve", tooltip="Push the canaries, and start the other repos"),
        Binding("f", "accept", "Accept fix", tooltip="Accept this repo's held fix, so that it can be pushed"),
        Binding("t", "retry", "Retry", tooltip="Try this failed repo again"),
        Binding("c", "go_on", "Continue", tooltip="Continue the rollout until it needs you or is done"),
        REVIEW,
        DELIVER,
        Binding("escape", "back", "Agents", tooltip="Go to the session screen"),
    ]
    EXTRAS: ClassVar[list[PaletteCommand]] = [PaletteCommand("Retry all", "Every repo that failed", "retry_all")]

    def __init__(self, local: LocalSession) -> None:
        super().__init__(local)
        self._table: RolloutTable | None = None
        self._heading = Heading()
        self._rows = Table(COLUMNS, id="targets", classes="pane fill")
        self._details = Pane(id="details")

    def compose(self) -> ComposeResult:
        yield from (self._heading, self._rows, self._details, Keys())

    def on_screen_resume(self) -> None:
        self._keep_reading()

    @loader
    async def _keep_reading(self) -> None:
        while True:
            if (table := await in_thread(required_table, self.local)) != self._table:
                self._table = table
                self._heading.show(table.name, "rollout", note=table.change, aside=plural(len(table.repos), "repo"))
                self._rows.border_title = styled(draw_counts(table))
                self._rows.show(table.repos)
            self._describe()
            await asyncio.sleep(_REFRESH_SECONDS)
            if not self.is_current:
                return

    @on(Rows.Moved)
    def _describe(self) -> None:
        if self._table and (row := self._rows.current):
            self._details.show(draw_target(self._table, row, is_running=self._is_advancing), title=row.repo)
        self.refresh_bindings()

    @property
    def _is_advancing(self) -> bool:
        return _JOB in self.poly.running_jobs

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        table, row = self._table, self._rows.current
        applies = {
            "approve": table and table.waiting and table.waiting.on == "approval",
            "accept": row and row.state == "held",
            "retry": row and row.state in ("failed", "removed"),
            "retry_all": table and table.counts.get("failed"),
            "go_on": table and (table.waiting or table.counts.get("open")),
        }
        if action in applies:
            return bool(applies[action]) and not self._is_advancing
        return super().check_action(action, parameters)

    @flow
    async def action_approve(self) -> None:
        if not self._table or not await self.may_run():
            return
        if await self.app.push_screen_wait(Confirm("Approve the canaries?", draw_approval(self._table), "Push")):
            await in_thread(approve_canaries, self.local)
            await self._advance()

    @flow
    async def action_accept(self) -> None:
        if not (row := self._rows.current) or not await self.may_run():
            return
        if await self.app.push_screen_wait(Confirm(f"Accept the fix of {row.repo}?", lines(row.concerns), "Accept")):
            await in_thread(accept_fixes, self.local, [row.repo])
            await self._advance()

    def action_retry(self) -> None:
        if row := self._rows.current:
            self._go_on(f"Retry {row.repo}?", partial(retry, self.local, [row.repo]))

    def action_retry_all(self) -> None:
        self._go_on("Retry every repo that failed?", partial(retry, self.local))

    def action_go_on(self) -> None:
        self._go_on("Continue the rollout?", lambda: None)

    @flow
    async def _go_on(self, question: str, first: Callable[[], object]) -> None:
        if not await self.may_run():
            return
        is_approved = (await in_thread(required_table, self.local)).approved
        about = "The canaries are approved, so each repo that is ready is pushed, and gets a pull request."
        if is_approved and not await self.app.push_screen_wait(Confirm(question, about, "Continue")):
            return
        await in_thread(first)
        await self._advance()

    async def _advance(self) -> None:
        from polyharness.delivery.rollout.running import advance

        work = partial(advance, self.local, audience=Asking(self))
        table = await perform(self.poly, _JOB, work, can_hide=True)
        self.poly.tell(table.waiting.reason if table.waiting else f"The rollout has ended: {draw_counts(table)}.")
        self._keep_reading()


def _state(row: RolloutRow) -> Text:
    return badge(_MARKED_AS.get(row.state, row.state), row.state)


def _pull(row: RolloutRow) -> Piece:
    end = (row.pr or "").rpartition("/")[2]
    return f"#{end}" if end.isdecimal() else "pushed" if row.pr else ""


def _note(row: RolloutRow) -> Piece:
    if row.error:
        return row.error.message.partition("\n")[0]
    return "; ".join(filter(None, [row.fixed_by and f"fixed by {row.fixed_by}", row.note])), "dim"


COLUMNS: list[Column[RolloutRow]] = [
    Column(
        "repo",
        lambda row: styled((row.repo, "bold"), (" canary" * row.canary, "dim")),
        least=20,
        name_in=lambda row: row.repo,
    ),
    Column("state", _state),
    Column("diff", lambda row: row.group or ""),
    Column("PR", _pull),
    Column("CI", lambda row: badge(row.ci) if row.ci else ""),
    Column("note", _note, least=10),
]


def draw_counts(table: RolloutTable) -> str:
    return ", ".join(f"{count:,} {state}" for state, count in table.counts.items())


def draw_target(table: RolloutTable, row: RolloutRow, *, is_running: bool) -> Text:
    """What the whole rollout waits for, and then this repo."""
    rows: list[Piece] = []
    if is_running:
        rows.append(badge("running", "The rollout is running."))
    elif (waiting := table.waiting) and waiting.on == "approval":
        how = ("Nothing is pushed yet. ", key_name("^r"), " shows the diffs, and ", key_name("a"), " approves them.")
        rows += [(waiting.reason, "bold yellow"), styled(*how)]
    elif waiting:
        rows += [(waiting.reason, "bold yellow"), (waiting.hint or "", "dim")]
    rows += [failure(row.error)] if row.error else [row.note] if row.note else []
    rows += [(row.pr, "cyan")] if row.pr else []
    for group in (group for group in table.groups if group.name == row.group):
        rows.append(f"Diff {group.name}, in {plural(len(group.repos), 'repo')}: {', '.join(group.files)}")
    return lines(rows)


def draw_approval(table: RolloutTable) -> Text:
    canaries = [styled(_state(row), "  ", (row.repo, "bold")) for row in table.repos if row.canary]
    rest = plural(table.counts.get("queued", 0), "more repo")
    ending = f"Those that are ready are pushed now. Then {rest} get the same change, with no further question."
    return lines([(shorten(table.change, 200), "bold"), "", *canaries, "", ending])
