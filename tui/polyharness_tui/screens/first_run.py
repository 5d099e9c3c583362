"""The first thing that a new user sees."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from polyharness.base.text import listed
from polyharness.machine.first_run import holds_repos
from polyharness.repos.here import clone_around
from polyharness_tui.look import lines, styled
from polyharness_tui.screens.dialogs import Write
from polyharness_tui.screens.missing import SOURCES, ask_what_to_index, index_source
from polyharness_tui.screens.page import Page, flow, loader
from polyharness_tui.widgets.keys import Keys
from polyharness_tui.widgets.panes import Heading
from polyharness_tui.widgets.rows import Rows
from polyharness_tui.work import in_thread


@dataclass(frozen=True)
class Way:
    action: str
    title: str
    detail: str


class FirstRunScreen(Page):
    """poly reads your repos' manifests to learn who depends on what. Nothing is checked out, changed or run."""

    AUTO_FOCUS = "#ways"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "choose", "Choose"),
        Binding("escape", "back", "Skip", tooltip="A session can also start from paths and URLs"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._clone = clone_around(self.home, Path.cwd())
        self._folder = self._clone.parent if self._clone else Path.cwd()
        self._ways: Rows[Way] = Rows(_draw, height=3, id="ways", classes="pane")

    def compose(self) -> ComposeResult:
        yield Heading("welcome")
        about = (" ".join((self.__doc__ or "").split()), "dim")
        yield Static(lines([("One change across many repos, explained once.", "bold"), about]), id="welcome")
        yield self._ways
        yield Keys()

    def on_mount(self) -> None:
        self._ways.border_title = "Start here"
        ways = [
            Way("index_other", "Index an organisation or a folder", SOURCES),
            Way("resume_link", "Resume a coworker's session", "All you need is its link."),
            Way("demo", "Watch the demo first", "Four small repos. It needs no account, key, network or agent."),
        ]
        if self._clone:
            name, above = self._clone.name, _short(self._folder)
            ways[:0] = [
                Way(
                    "start_with_neighbours",
                    f"Start with {name} and its neighbours",
                    f"It indexes {above} to find them.",
                ),
                Way("start", f"Start with {name} alone", "You can add repos later."),
            ]
        elif holds_repos(self._folder):
            ways.insert(0, Way("index_folder", "Index the repos in this folder", _short(self._folder)))
        self._ways.show(ways)
        self._look_for_agents()

    @loader
    async def _look_for_agents(self) -> None:
        def titles() -> list[str]:
            from polyharness.agents.catalogue import known_agents

            return [agent.title for agent in known_agents(self.home).values() if agent.is_within_reach]

        await self.poly.first_frame.wait()
        none = styled(("! No coding agent yet: poly offers to install one when you start", "yellow"))
        self._ways.border_subtitle = (
            styled((f"✓ {listed(found, 3)}", "green")) if (found := await in_thread(titles)) else none
        )

    @on(Rows.Chosen)
    async def action_choose(self) -> None:
        if way := self._ways.current:
            await self.run_action(way.action)

    def action_start(self) -> None:
        from polyharness_tui.screens.new_session import NewSessionScreen

        self.enter(NewSessionScreen())

    @flow
    async def action_start_with_neighbours(self) -> None:
        await index_source(self.poly, str(self._folder))
        self.action_start()

    @flow
    async def action_index_folder(self) -> None:
        await index_source(self.poly, str(self._folder))
        self.enter(self.poly.home_screen())

    @flow
    async def action_index_other(self) -> None:
        if await ask_what_to_index(self.poly):
            self.enter(self.poly.home_screen())

    @flow
    async def action_resume_link(self) -> None:
        await resume_from_link(self)

    def action_demo(self) -> None:
        self.poly.wants_demo = True
        self.app.exit()


async def resume_from_link(page: Page) -> None:
    from polyharness_tui.screens.arrival import restore
    from polyharness_tui.screens.session import SessionScreen

    resumed = []

    async def resume(link: str) -> None:
        resumed.append(await restore(page.poly, link_in(link)))

    how = ("The link that `poly share` printed, or the path of a session's file.", "dim")
    if await page.app.push_screen_wait(Write("Resume a session", how, "Resume", resume)):
        page.enter(SessionScreen(resumed[0]))


def _draw(way: Way, width: int) -> Text:
    return lines([(way.title, "bold"), styled((way.detail, "dim"))])


def link_in(text: str) -> str:
    """People paste the whole line that they were sent, which is a command."""
    line = text.strip().strip("`").strip()
    found = re.search(r"\bpoly\s+resume\s+(?:--?[\w-]+\s+)*(.+?)(?:\s+--?[\w-]+.*)?$", line, re.MULTILINE)
    return (found[1] if found else line).strip().strip("`'\"")


def _short(folder: Path) -> str:
    return (
        f"~/{folder.relative_to(Path.home())}".removesuffix("/.") if folder.is_relative_to(Path.home()) else str(folder)
    )
