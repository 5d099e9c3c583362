"""Home. It imports little, since it is the first thing that a person waits for."""

import asyncio
import time
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, ClassVar

from rich.console import Group
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from polyharness.base.text import age, listed, plural
from polyharness.machine.first_run import has_store
from polyharness.reports.overview import SessionRow, fetch_team_rows, matching, session_rows, with_activity
from polyharness_tui.look import Piece, badge, key_name, lines, person, styled, tally
from polyharness_tui.screens.page import Page, PaletteCommand, flow, loader
from polyharness_tui.widgets.fields import Field
from polyharness_tui.widgets.keys import Keys
from polyharness_tui.widgets.panes import Heading, Pane
from polyharness_tui.widgets.rows import Rows
from polyharness_tui.widgets.table import Column, Table
from polyharness_tui.work import in_thread

if TYPE_CHECKING:
    from polyharness.memory.search import Hit

_PAUSE_IN_TYPING = 0.3
_REFRESH_SECONDS = 5
_LIVE_ROWS = 30


@dataclass(frozen=True)
class HomeRow:
    row: SessionRow
    hit: "Hit | None" = None
    """Why memory offers it."""

    @property
    def is_session(self) -> bool:
        return not self.hit or self.hit.kind == "session"


class HomeScreen(Page):
    """Your sessions and the team's. Typing narrows the list immediately, and then searches everyone's earlier work:
    decisions, traces, lessons and imports."""

    AUTO_FOCUS = "#search"
    DEFAULT_CSS = "HomeScreen #here { height: 1; padding: 0 2; text-wrap: nowrap; text-overflow: ellipsis; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "Open", tooltip="Resume the session, or read what was found"),
        Binding("ctrl+n", "new", "New session", tooltip="Start a change across repos"),
        Binding("ctrl+g", "graph", "Graph", tooltip="Who depends on what"),
        Binding("ctrl+r", "sync", "Sync", tooltip="Fetch the team's sessions, and publish yours"),
        Binding("escape", "clear", show=False),
    ]
    EXTRAS: ClassVar[list[PaletteCommand]] = [
        PaletteCommand("Resume from a link", "Use a link or a file that a coworker shared", "resume_link"),
        PaletteCommand("Index repos", "Add a folder or an organisation", "index"),
        PaletteCommand("Lessons", "Follow libraries, and accept what is new in them", "lessons"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._sessions: list[SessionRow] | None = None
        self._hits: list[Hit] = []
        self._has_looked_around = False
        self._rows = Table(_COLUMNS, id="sessions", classes="pane fill")
        how = "A name, a repo, a person, or what it was about"
        self._search = Field("Search", how, self.action_open, id="search", leads=self._rows, narrows=self._typed)
        self._heading = Heading("sessions")
        self._here = Static(id="here", classes="hidden", markup=False)
        self._about = Pane(id="about", can_focus=False)

    def compose(self) -> ComposeResult:
        yield from (self._heading, self._here, self._search, self._rows, self._about, Keys())

    def on_screen_resume(self) -> None:
        self._keep_listing()

    @loader
    async def _ask_the_stores(self) -> None:
        """Once in a run of the app, behind the sessions as they were last seen."""
        self.poly.has_asked_stores = True
        if await in_thread(has_store, self.home):
            self._heading.show("sessions", aside=("fetching the team's sessions", "dim"))
            problems = await in_thread(fetch_team_rows, self.home)
            self._heading.show(
                "sessions", aside=("! the team's sessions may be out of date" * bool(problems), "yellow")
            )
            self._keep_listing()

    @loader
    async def _keep_listing(self) -> None:
        await self.poly.first_frame.wait()
        while self.is_current:
            rows = await in_thread(session_rows, self.home)
            if self._sessions is None:
                self._sessions = rows
                self._show()
            live = [await in_thread(with_activity, self.home, row) for row in rows[:_LIVE_ROWS] if row.may_be_live]
            self._sessions = list(({row.id: row for row in rows} | {row.id: row for row in live}).values())
            self._show(keep_place=True)
            if not self._has_looked_around:
                self._offer_this_repo()
            if not self.poly.has_asked_stores:
                self._ask_the_stores()
            await asyncio.sleep(_REFRESH_SECONDS)

    @loader
    async def _offer_this_repo(self) -> None:
        def look() -> tuple[str, list[str]] | None:
            from polyharness.repos.here import repo_here

            if (here := repo_here(self.home)) is None:
                return None
            from polyharness.repos.walking import RepoChoices

            return here.name, list(RepoChoices.load(self.home).neighbours([here.name])) if here.is_indexed else []

        self._has_looked_around = True
        if found := await in_thread(look):
            name, neighbours = found
            others = (f" and {plural(len(neighbours), 'neighbour')}: {listed(neighbours)}" if neighbours else "", "dim")
            self._here.update(styled(key_name("^n"), " offers ", (name, "bold"), others))
            self._here.remove_class("hidden")

    def _typed(self) -> None:
        self._hits = []
        self._show()
        self._recall(self._search.value)

    @loader
    async def _recall(self, text: str) -> None:
        if len(text.strip()) < 3:
            return
        await asyncio.sleep(_PAUSE_IN_TYPING)
        self._rows.border_subtitle = "searching past work"
        try:
            await in_thread(import_module, "polyharness.memory.search")
            from polyharness.memory.search import search

            self._hits = (await in_thread(search, self.home, text, fetch=False)).results
        finally:
            self._rows.border_subtitle = ""
        self._show(keep_place=True)

    def _show(self, *, keep_place: bool = False) -> None:
        if self._sessions is None:
            return
        text, known = self._search.value, {row.id: row for row in self._sessions}
        found = {row.id: HomeRow(row) for row in matching(self._sessions, text)}
        found |= {hit.id: HomeRow(known.get(hit.id) or _row_for(hit), hit) for hit in self._hits}
        ids, current = list(found), self._rows.current
        place = ids.index(current.row.id) if keep_place and current and current.row.id in found else 0
        empty = "Nothing found." if text.strip() else "No sessions yet. ^n starts one."
        is_same_place = keep_place and place == self._rows.cursor
        self._rows.show(list(found.values()), cursor=None if is_same_place else place, empty=empty)
        self._rows.border_title = f"{len(found):,} found" if text.strip() else plural(len(found), "session")
        self._describe()

    @on(Rows.Moved)
    def _describe(self) -> None:
        self._about.display = bool(self._rows.items)
        if (found := self._rows.current) is None:
            return
        row = found.row
        match: list[Piece] = [styled(("Found: ", "yellow"), found.hit.snippet)] if found.hit else []
        body = [*match, row.intent or ("No intent was given.", "dim"), (", ".join(row.repos), "cyan")]
        self._about.show(lines(body), title=f"{row.name}  {row.id[:6]}")
        does = "opens" if row.is_current else "resumes" if found.is_session else "reads"
        self._about.border_subtitle = f"⏎ {does} it"

    def action_clear(self) -> None:
        self._search.clear()

    @on(Rows.Chosen)
    @flow
    async def action_open(self) -> None:
        from polyharness.session.lookup import local_session
        from polyharness_tui.screens.session import SessionScreen

        if (found := self._rows.current) is None:
            return
        if found.hit and found.hit.kind != "session":
            await self._read(found.hit)
        elif found.row.is_current:
            self.enter(SessionScreen(local_session(self.home, found.row.id)))
        else:
            from polyharness_tui.screens.arrival import restore

            self.enter(SessionScreen(await restore(self.poly, found.row.id)))

    async def _read(self, hit: "Hit") -> None:
        from polyharness.memory.search import find_entry, in_full
        from polyharness_tui.screens.dialogs import Dialog
        from polyharness_tui.widgets.entries import Prose

        entry = await in_thread(find_entry, self.home, hit.id)
        next_steps = lines(["", *((command, "cyan") for command in hit.commands.values())])
        text = in_full(entry.document)
        body = lines(text.split("\n")) if hit.kind == "lesson" else Prose(text)  # Markup could hide a part of one.
        self.app.push_screen(Dialog(hit.kind.replace("_", " "), Group(body, next_steps)))

    def action_new(self) -> None:
        from polyharness_tui.screens.new_session import NewSessionScreen

        self.app.push_screen(NewSessionScreen())

    @flow
    async def action_resume_link(self) -> None:
        from polyharness_tui.screens.first_run import resume_from_link

        await resume_from_link(self)

    def action_index(self) -> None:
        from polyharness_tui.screens.first_run import FirstRunScreen

        self.app.push_screen(FirstRunScreen())

    def action_lessons(self) -> None:
        from polyharness_tui.screens.lessons import LessonsScreen

        self.app.push_screen(LessonsScreen())

    @flow
    async def action_sync(self) -> None:
        from polyharness.handoff.store_listing import what_may_be_missing
        from polyharness.lifecycle.sync import sync
        from polyharness_tui.screens.job import perform

        synced = await perform(self.poly, "Syncing", lambda: sync(self.home))
        for error in [one.error for some in (synced.stores, synced.sessions, synced.libraries) for one in some]:
            if error:
                self.poly.report(error)
        if synced.succeeded:
            self._heading.show("sessions")
            self.poly.tell(f"Synced. The team has {plural(sum(one.sessions for one in synced.stores), 'session')}.")
        if times := [one.complete_until for one in synced.stores if one.complete_until]:
            self.poly.tell(what_may_be_missing(min(times).timestamp()))
        if waiting := sum(one.waiting for one in synced.libraries if not one.is_pinned_by_config):
            self.poly.tell(
                f"{plural(waiting, 'lesson is', 'lessons are')} waiting for your review: press ^p and choose Lessons."
            )


def _row_for(hit: "Hit") -> SessionRow:
    updated = hit.updated.timestamp() if hit.updated else None
    state = "shared" if hit.kind == "session" else hit.kind
    return SessionRow(hit.id, hit.title, hit.title, state, hit.author or "", updated, hit.repos, is_current=False)


def _state(found: HomeRow) -> Piece:
    return badge(found.row.state) if found.is_session else (f"≡ {found.row.state.replace('_', ' ')}", "dim")


def _age(found: HomeRow) -> Piece:
    updated = found.row.updated
    return age(time.time() - updated).removesuffix(" ago").replace("minute", "min") if updated else "", "dim"


_COLUMNS: list[Column[HomeRow]] = [
    Column("state", _state),
    Column("session", lambda found: (found.row.name, "bold"), least=18),
    Column("intent", lambda found: found.row.intent or "", least=32, is_spare=True),
    Column("repos", lambda found: (", ".join(repo.rpartition("/")[2] for repo in found.row.repos), "cyan"), least=14),
    Column("author", lambda found: person(found.row.author), least=8),
    Column("CI", lambda found: tally(found.row.ci)),
    Column("age", _age),
]
