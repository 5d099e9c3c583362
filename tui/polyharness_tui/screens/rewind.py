"""Taking all repos back to before a turn."""

import asyncio
from collections.abc import Callable, Iterator
from functools import partial
from typing import ClassVar

from rich.console import Group
from rich.padding import Padding
from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from polyharness.base.errors import PolyError
from polyharness.base.text import listed, plural, shorten
from polyharness.lifecycle.rewind.api import rewind
from polyharness.lifecycle.rewind.moments import Moment, cut_short, list_moments
from polyharness.lifecycle.rewind.preview import Preview, RepoRewind, RewindPlan, plan_rewind
from polyharness.review.lines import DiffLine, read_patch
from polyharness.session.local import LocalSession
from polyharness.supervisor.prompting import agent_status, stop_agents
from polyharness.supervisor.protocol import LEAD
from polyharness_tui.look import Piece, change_size, failure, lines, spread, styled
from polyharness_tui.screens.dialogs import Confirm, Dialog
from polyharness_tui.screens.job import perform
from polyharness_tui.screens.page import flow, loader
from polyharness_tui.screens.session_page import SessionPage
from polyharness_tui.widgets.colouring import lexer_for
from polyharness_tui.widgets.diff import DiffView
from polyharness_tui.widgets.keys import Keys
from polyharness_tui.widgets.panes import Heading, Pane
from polyharness_tui.widgets.rows import Rows
from polyharness_tui.work import in_thread

_PAUSE_IN_MOVING = 0.15
_MOST_ROWS = 30
_FATES = {"deleted": "red", "brought back": "green"}


class RewindScreen(SessionPage):
    """Choose a turn, and all repos go back to just before it: commits, edits and new files, with the plan. A rewind is
    listed here too, and choosing it undoes it. The agents are told at their next turn."""

    AUTO_FOCUS = "#moments"
    DEFAULT_CSS = "RewindScreen #moments { height: auto; max-height: 35%; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "rewind", "Rewind", tooltip="Go back to just before this turn. You confirm first"),
        Binding("d", "lines", "Diff", tooltip="Switch between the diff and the list of files"),
        Binding("o", "own_clones", "Own clones", tooltip="Also rewind your own clone, if the session uses it directly"),
        Binding("tab", "app.focus_next", "Next pane"),
        Binding("escape", "retreat", "Back"),
    ]

    def __init__(self, local: LocalSession, ask_again: Callable[[str | None, str], None] = lambda *_: None) -> None:
        """`ask_again` gets the repo and the text of the person's prompt that was undone."""
        super().__init__(local)
        self._ask_again = ask_again
        self._plan: RewindPlan | None = None
        self._own_clones = self._shows_lines = False
        self._heading = Heading()
        self._moments: Rows[Moment] = Rows(_draw_moment, id="moments", classes="pane")
        self._effect = Pane("What it would undo", id="effect", classes="fill")
        self._diff = DiffView(id="diff", classes="pane fill hidden")

    def compose(self) -> ComposeResult:
        yield from (self._heading, self._moments, self._effect, self._diff, Keys())

    @loader
    async def on_mount(self) -> None:
        self._moments.border_title, self._diff.border_title = "Go back to before", "What the rewind would do"
        session = await in_thread(self.local.state)
        warning = "! a rewind was interrupted: choose its turn again, or undo it" * bool(cut_short(self.local, session))
        self._heading.show(session.name, "rewind", aside=(warning, "bold yellow"))
        try:
            moments = list_moments(self.local, session)[::-1]
        except PolyError:
            self.action_back()
            raise
        start = next((at for at, one in enumerate(moments) if one.by_person and not one.undone), 0)
        self._moments.show(moments, cursor=start, empty="No turn has run on this machine yet.")
        self._look()

    @on(Rows.Moved, "#moments")
    @loader
    async def _look(self) -> None:
        self._plan = None
        if (moment := self._moments.current) is None:
            return
        self._effect.show(styled(("Comparing…", "dim")))
        self._diff.show_diff([])
        await asyncio.sleep(_PAUSE_IN_MOVING)
        try:
            plan = await in_thread(plan_rewind, self.local, moment.id, own_clones=self._own_clones)
        except PolyError as error:
            self._show_lines(False)
            self._effect.show(failure(error))
            return
        self._plan = plan
        self._effect.show(draw_preview(plan), of=object())
        self.refresh_bindings()
        if self._shows_lines:
            self._diff.show_diff(await in_thread(_lines_of, plan))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "own_clones":
            return self._own_clones or bool(self._plan and self._plan.leaves_own_clones)
        return bool(self._moments.items) if action in ("rewind", "lines") else super().check_action(action, parameters)

    def action_lines(self) -> None:
        self._show_lines(not self._shows_lines)
        self._look()

    def _show_lines(self, wanted: bool) -> None:
        self._shows_lines = wanted
        self._diff.set_class(not wanted, "hidden")
        self._effect.set_class(wanted, "hidden")

    def action_own_clones(self) -> None:
        self._own_clones = not self._own_clones
        self._look()

    @on(Rows.Chosen)
    @flow
    async def action_rewind(self) -> None:
        if (moment := self._moments.current) is None or not await self._has_quiet():
            return
        work = partial(plan_rewind, self.local, moment.id, own_clones=self._own_clones)
        plan = await perform(self.poly, "Comparing", work)
        if plan.is_empty and not cut_short(self.local, await in_thread(self.local.state)):
            self.poly.tell("There is nothing to undo.")
            return
        title = "Rewind all repos?" if moment.kind == "turn" else "Undo that rewind?"
        if not await self.app.push_screen_wait(Confirm(title, draw_preview(plan), "Rewind")):
            return
        result = await perform(self.poly, "Rewinding", partial(rewind, self.local, plan))
        if rows := [styled((f"{one.repo}/{one.path}", "bold"), f" {one.reason}") for one in result.differences]:
            await self.app.push_screen_wait(Dialog("Some things were not restored exactly", lines(rows)))
        self.action_back()
        self.poly.tell("Rewound. To undo that, open Rewind again and press Enter.")
        if moment.kind == "turn" and moment.by_person:
            self._ask_again(moment.repo, moment.prompt)

    async def _has_quiet(self) -> bool:
        status = await in_thread(agent_status, self.local)
        if not (busy := [agent.repo or LEAD for agent in status.agents if agent.is_at_work]):
            return True
        about = f"Still working: {listed(busy)}. The preview will then include what they have done so far."
        if agreed := await self.app.push_screen_wait(Confirm("Stop the agents first?", about, "Stop them")):
            await perform(self.poly, "Stopping the agents", partial(stop_agents, self.local))
        return bool(agreed)


def _draw_moment(moment: Moment, width: int) -> Text:
    words = shorten(moment.prompt, 300)
    if moment.kind == "rewind":
        left = styled((f"↶ {moment.author} {words}", "magenta"))
    else:
        who = f"» {moment.repo or LEAD}  " if moment.by_person else f"  ↳ {moment.repo or LEAD}  "
        left = styled((who, "bold blue" if moment.by_person else "dim"), (words, "" if moment.by_person else "dim"))
    if moment.undone:
        left.stylize("dim strike")
    return spread(left, (f" {'undone  ' * moment.undone}{moment.time.astimezone():%H:%M}", "dim"), width)


def draw_preview(plan: RewindPlan) -> Group:
    rows = _rows(plan.preview) if not plan.is_empty else [(0, "Everything is already as it was then.")]
    left = (row for repo in plan.preview.repos if plan.is_empty and repo.state == "left" for row in _repo_rows(repo))
    return Group(*(Padding(lines([row]), (0, 0, 0, indent)) for indent, row in (*rows, *left)))


def _rows(preview: Preview) -> list[tuple[int, Piece]]:
    changing = [one for one in preview.repos if one.state == "changes"]
    files = sum(len(one.files) for one in changing)
    effects = [
        *([f"undoes {plural(len(preview.turns), 'turn')}"] if preview.turns else []),
        *([f"restores {plural(len(preview.turns_restored), 'turn')}"] if preview.turns_restored else []),
        f"changes {plural(files, 'file')} in {plural(len(changing), 'repo')}" if changing else "changes no file",
    ]
    rows: list[tuple[int, Piece]] = [(0, (f"It {listed(effects)}.", "bold"))]
    rows += [(0, (note, "yellow")) for note in preview.notes]
    for repo in sorted(preview.repos, key=lambda one: one.state != "left"):
        rows += _repo_rows(repo) if repo.state != "unchanged" or repo.notes else ()
    return rows


def _repo_rows(repo: RepoRewind) -> Iterator[tuple[int, Piece]]:
    yield 0, ""
    yield 0, styled((repo.repo, "bold"), ("  stays as it is" * (repo.state == "left"), "yellow"))
    yield from ((2, (note, "yellow")) for note in repo.notes)
    rows = [styled(("commit undone ", "red"), one) for one in repo.commits_undone]
    rows += [styled(("commit redone ", "green"), one) for one in repo.commits_restored]
    for file in repo.files:
        size = "" if file.added is None else change_size(file.added, file.removed or 0)
        rows.append(styled((f"{file.fate:<14}", _FATES.get(file.fate, "cyan")), f"{file.path}  ", size))
    yield from ((2, row) for row in rows[:_MOST_ROWS])
    if len(rows) > _MOST_ROWS:
        yield 2, (f"and {len(rows) - _MOST_ROWS:,} more", "dim")


def _lines_of(plan: RewindPlan) -> list[DiffLine]:
    found = [line for repo in plan.changing for line in read_patch(plan.patch(repo), folder=repo)]
    for title in (line for line in found if line.sign == "#"):
        lexer_for(title.text)
    return found
