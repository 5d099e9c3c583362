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
from polyharness.review.comments import Comment, comments_in, on_lines
from polyharness.review.lines import EVIDENCE, WHOLE_FILE, DiffLine, WritingTurn, comment, diff_lines, origin_of
from polyharness.review.progress import ChangedFile, Review, has_moved_on, read_review, set_reviewed
from polyharness.session.events import Event
from polyharness.session.local import LocalSession
from polyharness.supervisor.conversation import ConversationTail
from polyharness_tui.look import Piece, cell, change_size, lines, person, spread, styled
from polyharness_tui.names import told_apart
from polyharness_tui.screens.dialogs import Confirm, Dialog, Write
from polyharness_tui.screens.job import perform
from polyharness_tui.screens.page import flow, loader
from polyharness_tui.screens.session_page import ANSWER, SessionPage
from polyharness_tui.widgets.colouring import lexer_for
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
    """Read from the top down: the summary, the decisions, then each changed file. A review mark lasts until the
    file changes, and is shared with the session."""

    AUTO_FOCUS = "#outline"
    BINDINGS: ClassVar[list[BindingType]] = [
        ANSWER,
        Binding("space", "mark", "Mark", tooltip="Mark this file as reviewed by you, or unmark it"),
        Binding("n", "next", "Next", tooltip="Go to the next file that nobody has reviewed"),
        Binding("enter", "enter", "Lines", tooltip="Go into the diff, to choose a line"),
        Binding("c", "comment", "Comment", tooltip="Send a comment on this line to the repo's agent"),
        Binding("t", "turn", "Turn", tooltip="Show the turn that made this change"),
        Binding("e", "expand", "More", show=False, tooltip="Switch between the whole file and only the changes"),
        Binding(
            "slash", "search", "Search", show=False, key_display="/", tooltip="Search this diff and the files after it"
        ),
        Binding("full_stop", "search_on", "Next match", show=False, key_display=".", tooltip="Repeat the last search"),
        Binding("x", "discard", "Discard", show=False, tooltip="Discard this file's changes. Rewind can undo that"),
        Binding("o", "opinion", "Opinion", tooltip="Have another agent review a copy of the change"),
        Binding("r", "reload", "Reload", tooltip="Load the latest changes"),
        Binding("escape", "retreat", "Back"),
    ]

    def __init__(self, local: LocalSession) -> None:
        super().__init__(local)
        self._review: Review | None = None
        self._order: list[str] = []
        self._shown: ChangedFile | None = None
        self._comments: list[Comment] = []
        self._is_whole, self._sought, self._seeks_on_opening = False, "", False
        self._heading = Heading()
        self._outline: Rows[Level] = Rows(self._draw_level, id="outline", classes="pane")
        self._text, self._diff = Pane(id="text"), DiffView(id="diff", classes="pane hidden")

    def compose(self) -> ComposeResult:
        yield from (self._heading, Horizontal(self._outline, self._text, self._diff, classes="fill"))
        yield Keys()

    def on_mount(self) -> None:
        self.action_reload()
        self._follow_comments()

    def _draw_level(self, level: Level, width: int) -> Text:
        if isinstance(level, str):
            count = len(self._review.notes) if self._review and level == DECISIONS else 0
            return spread(level, (str(count or ""), "dim"), width)
        if isinstance(level, tuple):
            repos = (one[0] for one in self._outline.items if isinstance(one, tuple))
            return cell((told_apart(repos, width)[level[0]], "bold"), width)
        return _draw_file(level, width, len(self._comments_on(level)))

    def _comments_on(self, file: ChangedFile) -> list[Comment]:
        return [one for one in self._comments if (one.repo, one.path) == (file.repo, file.path)]

    @loader
    async def _follow_comments(self) -> None:
        """Until each has its reply. The diff under them stays as it was read."""
        while True:
            if (comments := comments_in(await in_thread(self.local.state))) != self._comments:
                self._comments = comments
                self._outline.show(self._outline.items)
                self._open()
            if all(one.state != "pending" for one in comments):
                return
            await asyncio.sleep(1)

    @loader
    async def _notice_changes(self, name: str, review: Review) -> None:
        """Nothing is swapped under the reader's eyes, since the next key may mark it."""
        took = 0.0
        while True:
            await asyncio.sleep(max(_LOOK_SECONDS, 10 * took))
            began = time.monotonic()
            if self.is_active and await in_thread(has_moved_on, self.local, review):
                self._heading.show(name, "review", aside=("! files have changed: r reloads", "bold yellow"))
                return
            took = time.monotonic() - began

    @loader
    async def action_reload(self, then: str = "") -> None:
        session = await in_thread(self.local.state)
        self._comments = comments_in(session)
        self._order = self._order or list(await in_thread(dependency_order, self.local, session))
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
            diff = await in_thread(self._read_diff, level)
            self._diff.show_diff(diff, f"{level.repo}/{level.path}", on_lines(self._comments_on(level), diff))
            self._diff.border_title = styled(f"{level.repo} · {level.path}", (" · whole file" * self._is_whole, "dim"))
            by = level.reviewed_by
            self._diff.border_subtitle = styled((f"✓ reviewed by {person(by)}", "green") if by else "not reviewed")
        else:
            title = level if isinstance(level, str) else level[0]
            self._text.show(page(level, review), title=title, of=(level, review))
        self._shown = level if isinstance(level, ChangedFile) else None
        self._diff.set_class(self._shown is None, "hidden")
        self._text.set_class(self._shown is not None, "hidden")
        self.refresh_bindings()
        if self._seeks_on_opening:
            self._seeks_on_opening = False
            self._diff.focus()
            self.call_after_refresh(self._diff.seek, self._sought, from_top=True)

    def _read_diff(self, file: ChangedFile) -> list[DiffLine]:
        lexer_for(file.path)
        return diff_lines(self.local, file, context=WHOLE_FILE if self._is_whole else 3)

    def action_expand(self) -> None:
        self._is_whole = not self._is_whole
        self._open()

    @flow
    async def action_search(self) -> None:
        async def remember(text: str) -> None:
            self._sought = text.strip()

        about = ("Searches the diffs from here on. Afterwards, press . for the next match.", "dim")
        if await self.app.push_screen_wait(Write("Search", about, "Find", remember)) and self._sought:
            self.action_search_on()

    @flow
    async def action_search_on(self) -> None:
        if self._shown and self._diff.seek(self._sought):
            self._diff.focus()
            return
        levels, here, wanted = self._outline.items, self._outline.cursor, self._sought.casefold()
        for index in (*range(here + 1, len(levels)), *range(here + 1)):
            if isinstance(file := levels[index], ChangedFile):
                diff = await in_thread(self._read_diff, file)
                if any(line.number and wanted in line.text.casefold() for line in diff):
                    self._seeks_on_opening = True
                    self._outline.move_to(index)
                    return
        self.poly.tell(f"No diff has {self._sought}.")

    @flow
    async def action_discard(self) -> None:
        from polyharness.lifecycle.rewind.discard import discard_file

        if (file := self._shown) is None or file.tree is None:
            return
        about = f"{file.path} in {file.repo} goes back to its base, or is deleted if it is new. Rewind undoes that."
        if await self.app.push_screen_wait(Confirm("Discard this file's changes?", about, "Discard")):
            await perform(
                self.poly, "Discarding", partial(discard_file, self.local, file.repo, file.path, seen=file.tree)
            )
            self._outline.focus()
            self.action_reload()

    @on(Rows.Chosen, "#outline")
    def action_enter(self) -> None:
        (self._diff if self._shown else self._text).focus()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "enter":
            return self._shown is not None and self._outline.has_focus
        if action == "next":
            return bool(self._review and self._review.unchecked)
        if action == "search_on":
            return bool(self._sought)
        if action in ("mark", "comment", "turn", "expand", "discard"):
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
        whole = "This comment is on the whole file. For one line, first open the diff with Enter."
        about: Piece = (f"{line.number} {line.sign} {line.text[:300]}" if line else whole, "dim")
        use = threaded(partial(comment, self.local, file, line))
        if await self.app.push_screen_wait(Write(f"Comment on {file.path}", about, f"Send to {file.repo}", use)):
            self.poly.tell(f"Sent to the agent in {file.repo}.")
            self._follow_comments()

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

        why = "It starts a new conversation, reads a copy of the change, and cannot edit anything."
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


def _draw_file(file: ChangedFile, width: int, comments: int) -> Text:
    size = styled((f"┃{comments} " if comments else "", "yellow"), "" if width < 34 else _size_of(file))
    room = width - size.cell_len - 4
    path = file.path if len(file.path) <= room else f"…{file.path[1 - room :]}"
    return spread(styled(" ", _tick(file), path), size, width)


def progress(review: Review) -> Piece:
    if review.unchecked:
        return f"{len(review.files) - review.unchecked:,} of {plural(len(review.files), 'file')} reviewed", "yellow"
    return ("✓ every file is reviewed", "green") if review.files else ("nothing has changed", "dim")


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
    return styled(size, f" in {plural(len(files), 'file')}", (f", {checked:,} reviewed", "dim"))
