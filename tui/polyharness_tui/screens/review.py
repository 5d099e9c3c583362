"""Reviewing a session, from its summary down to the turn that wrote a line."""

import asyncio
import time
from collections.abc import Iterator
from functools import partial
from typing import ClassVar

from rich.console import Group, RenderableType
from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widget import Widget

from polyharness.base.text import plural
from polyharness.reports.board import dependency_order
from polyharness.review.lines import EVIDENCE, WritingTurn, comment, diff_lines, origin_of
from polyharness.review.progress import ChangedFile, Review, has_moved_on, read_review, set_reviewed
from polyharness.session.events import Event
from polyharness.session.local import LocalSession
from polyharness.supervisor.conversation import ConversationTail
from polyharness_tui.look import Piece, cell, change_size, lines, person, spread, styled
from polyharness_tui.screens.dialogs import Dialog, Write
from polyharness_tui.screens.job import perform
from polyharness_tui.screens.page import flow, loader
from polyharness_tui.screens.session_page import ANSWER, SessionPage
from polyharness_tui.widgets.diff import DiffView
from polyharness_tui.widgets.entries import Prose
from polyharness_tui.widgets.keys import Keys
from polyharness_tui.widgets.panes import Heading, Pane
from polyharness_tui.widgets.rows import Rows
from polyharness_tui.widgets.transcript import TranscriptView
from polyharness_tui.work import in_thread, threaded

_LOOK_SECONDS = 3
SUMMARY, DECISIONS, OPINIONS = "Summary", "Decisions", "Second opinion"
Level = str | tuple[str] | ChangedFile
"""A page of text, a repo, or a file."""


class ReviewScreen(SessionPage):
    """Read from the top down: the summary, the decisions, then each changed file. A mark holds until the file changes,
    and is shared with the session."""

    AUTO_FOCUS = "#outline"
    BINDINGS: ClassVar[list[BindingType]] = [
        ANSWER,
        Binding("space", "mark", "Mark", tooltip="As reviewed by you, or take that back"),
        Binding("n", "next", "Next", tooltip="The next file that nobody has checked"),
        Binding("enter", "enter", "Lines", tooltip="Go into the diff, to choose a line"),
        Binding("c", "comment", "Comment", tooltip="On this line, to the repo's agent"),
        Binding("t", "turn", "Turn", tooltip="The turn that made this change"),
        Binding("o", "opinion", "Opinion", tooltip="A second opinion: another agent reads a copy of the change"),
        Binding("r", "reload", "Reload", tooltip="Take in what has changed since"),
        Binding("escape", "retreat", "Back"),
    ]

    def __init__(self, local: LocalSession) -> None:
        super().__init__(local)
        self._review: Review | None = None
        self._order: list[str] = []
        self._shown: ChangedFile | None = None
        self._heading = Heading()
        self._outline: Rows[Level] = Rows(
            lambda level, width: draw_level(level, width, self._review), id="outline", classes="pane"
        )
        self._text, self._diff = Pane(id="text"), DiffView(id="diff", classes="pane hidden")

    def compose(self) -> ComposeResult:
        yield from (self._heading, Horizontal(self._outline, self._text, self._diff, classes="fill"))
        yield Keys()

    def on_mount(self) -> None:
        self.action_reload()

    @loader
    async def _notice_changes(self, name: str, review: Review) -> None:
        """Nothing is swapped under the reader's eyes, since the next key may mark it."""
        took = 0.0
        while True:
            await asyncio.sleep(max(_LOOK_SECONDS, 10 * took))
            began = time.monotonic()
            if self.is_active and await in_thread(has_moved_on, self.local, review):
                self._heading.show(name, "review", aside=("! files have changed since: r reloads", "bold yellow"))
                return
            took = time.monotonic() - began

    @loader
    async def action_reload(self, then: str = "") -> None:
        session = await in_thread(self.local.state)
        self._order = self._order or await in_thread(dependency_order, self.local, session)
        review = self._review = await in_thread(read_review, self.local, self._order)
        levels: list[Level] = [SUMMARY, DECISIONS, *([OPINIONS] if review.opinions else [])]
        for repo in dict.fromkeys(file.repo for file in review.files):
            levels += [(repo,), *(file for file in review.files if file.repo == repo)]
        keys, wanted = list(map(_key, levels)), then or _key(self._outline.current or SUMMARY)
        self._outline.show(levels, cursor=keys.index(wanted) if wanted in keys else self._outline.cursor)
        self._heading.show(session.name, "review", aside=progress(review))
        self._notice_changes(session.name, review)
        self._open()

    @on(Rows.Moved, "#outline")
    @loader
    async def _open(self) -> None:
        level, review = self._outline.current, self._review
        if level is None or review is None:
            return
        if isinstance(level, ChangedFile):
            self._diff.show_diff(await in_thread(diff_lines, self.local, level))
            self._diff.border_title = styled(f"{level.repo} · {level.path}")
            by = level.reviewed_by
            self._diff.border_subtitle = styled((f"✓ checked by {person(by)}", "green") if by else "not checked")
        else:
            title = level if isinstance(level, str) else level[0]
            self._text.show(page(level, review), title=title, of=(level, review))
        self._shown = level if isinstance(level, ChangedFile) else None
        self._diff.set_class(self._shown is None, "hidden")
        self._text.set_class(self._shown is not None, "hidden")
        self.refresh_bindings()

    @on(Rows.Chosen, "#outline")
    def action_enter(self) -> None:
        (self._diff if self._shown else self._text).focus()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "enter":
            return self._shown is not None and self._outline.has_focus
        if action == "next":
            return bool(self._review and self._review.unchecked)
        if action in ("mark", "comment", "turn"):
            return self._shown is not None
        return super().check_action(action, parameters)

    @flow
    async def action_mark(self) -> None:
        """Only a file whose diff is on the screen."""
        if (file := self._shown) and file is self._outline.current:
            await in_thread(set_reviewed, self.local, [file], reviewed=file.reviewed_by is None)
            if file.reviewed_by is None:
                self.action_next()
            self.action_reload()

    def action_next(self) -> None:
        levels, here = self._outline.items, self._outline.cursor
        for index in (*range(here + 1, len(levels)), *range(here)):
            if isinstance(level := levels[index], ChangedFile) and level.reviewed_by is None:
                self._outline.move_to(index)
                return

    @flow
    async def action_comment(self) -> None:
        if not (file := self._shown) or not await self.ready_to_prompt(file.repo):
            return
        line = self._diff.line if self._diff.has_focus and self._diff.line and self._diff.line.number else None
        whole = "On the whole file. For one line, first go into the diff with Enter."
        about: Piece = (f"{line.number} {line.sign} {line.text[:300]}" if line else whole, "dim")
        use = threaded(partial(comment, self.local, file, line))
        if await self.app.push_screen_wait(Write(f"Comment on {file.path}", about, f"Send to {file.repo}", use)):
            self.poly.tell(f"Sent to the agent in {file.repo}.")

    @flow
    async def action_turn(self) -> None:
        if file := self._shown:
            origin = await in_thread(origin_of, self.local, file, self._diff.line)
            session = await in_thread(self.local.state)
            turn = await in_thread(ConversationTail, self.local, session, origin.repo, size=400, turn=origin.turn)
            self.app.push_screen(TurnDialog(origin, turn.entries))

    @flow
    async def action_opinion(self) -> None:
        from polyharness.review.second_opinion import second_opinion

        why = "It starts afresh, reads a copy of the change, and can alter nothing."
        if await self.may_run() and (agent := await self.choose_agent(why, outsiders_first=True)):
            await perform(self.poly, OPINIONS, partial(second_opinion, self.local, agent), can_hide=True)
            self.poly.tell(f"The second opinion of {agent} is in the review.")
            self.action_reload(OPINIONS)


class TurnDialog(Dialog[None]):
    AUTO_FOCUS = "TranscriptView"

    def __init__(self, origin: WritingTurn, entries: list[Event]) -> None:
        super().__init__(f"This turn of {origin.agent} {EVIDENCE[origin.evidence]}")
        self.body.display = False
        self._transcript = TranscriptView(id="turn")
        self._transcript.is_following = False
        self._transcript.entries = entries

    def parts(self) -> Iterator[Widget]:
        yield self._transcript

    def keys(self) -> list[tuple[str, str, str]]:
        return [("⏎", "Unfold", "screen.unfold"), *super().keys()]

    def action_unfold(self) -> None:
        self._transcript.action_fold_all()


def _key(level: Level) -> object:
    return (level.repo, level.path) if isinstance(level, ChangedFile) else level


def draw_level(level: Level, width: int, review: Review | None) -> Text:
    if isinstance(level, str):
        count = len(review.notes) if review and level == DECISIONS else 0
        return spread(level, (str(count or ""), "dim"), width)
    if isinstance(level, tuple):
        return cell((level[0], "bold"), width)
    size = styled() if width < 34 else _size_of(level)
    room = width - size.cell_len - 4
    path = level.path if len(level.path) <= room else f"…{level.path[1 - room :]}"
    return spread(styled(" ", _tick(level), path), size, width)


def progress(review: Review) -> Piece:
    if review.unchecked:
        return f"nobody has checked {review.unchecked:,} of {plural(len(review.files), 'file')}", "yellow"
    return ("✓ every file is checked", "green") if review.files else ("nothing has changed", "dim")


def page(level: str | tuple[str], review: Review) -> RenderableType:
    if level == SUMMARY:
        summary = Prose(review.summary) if review.summary else lines([("The lead has written no summary yet.", "dim")])
        repos = dict.fromkeys(file.repo for file in review.files)
        sizes = [styled((repo, "bold"), "  ", _size(review, repo)) for repo in repos]
        return Group(lines([(review.intent or "No intent was given.", "bold"), ""]), summary, lines(["", *sizes]))
    if level == DECISIONS:
        notes = (styled((note.kind, "cyan"), (f"  {note.author}\n", "dim"), note.text, "\n") for note in review.notes)
        return lines(notes) or styled(("No decision or failed approach was written down.", "dim"))
    if isinstance(level, tuple):
        files = (file for file in review.files if file.repo == level[0])
        return lines(
            [_size(review, level[0]), "", *(styled(_tick(one), one.path, "  ", _size_of(one)) for one in files)]
        )
    parts: list[RenderableType] = []
    for one in reversed(review.opinions):
        head = styled((one.agent, "bold"), (f"  {one.time.astimezone():%Y-%m-%d %H:%M}", "dim"))
        parts += [lines([head]), Prose(one.text), ""]
    return Group(*parts)


def _tick(file: ChangedFile) -> Piece:
    return ("✓ ", "green") if file.reviewed_by else ("○ ", "dim")


def _size_of(file: ChangedFile) -> Text:
    return styled() if file.added is None else change_size(file.added, file.removed or 0)


def _size(review: Review, repo: str) -> Text:
    files = [file for file in review.files if file.repo == repo]
    size = change_size(sum(file.added or 0 for file in files), sum(file.removed or 0 for file in files))
    checked = sum(file.reviewed_by is not None for file in files)
    return styled(size, f" in {plural(len(files), 'file')}", (f", {checked:,} checked", "dim"))
