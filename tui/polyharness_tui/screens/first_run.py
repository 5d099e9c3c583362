"""The first thing that a new user sees."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from polyharness.base.text import plural
from polyharness.indexing.api import Indexed, index
from polyharness.machine.first_run import folder_to_offer
from polyharness_tui.look import lines, styled
from polyharness_tui.screens.dialogs import Write
from polyharness_tui.screens.job import perform
from polyharness_tui.screens.page import Page, flow
from polyharness_tui.widgets.keys import Keys
from polyharness_tui.widgets.panes import Heading
from polyharness_tui.widgets.rows import Rows

_SOURCES = "github:ORG, gitlab:GROUP, gitea:HOST/ORG, a git URL, or a folder of repos"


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
        self._folder = folder_to_offer(Path.cwd())
        self._ways: Rows[Way] = Rows(_draw, height=3, id="ways", classes="pane")

    def compose(self) -> ComposeResult:
        yield Heading("welcome")
        about = (" ".join((self.__doc__ or "").split()), "dim")
        yield Static(lines([("One change across many repos, explained once.", "bold"), about]), id="welcome")
        yield self._ways
        yield Keys()

    def on_mount(self) -> None:
        self._ways.border_title = "Start here"
        self._ways.show(
            [
                Way("index_folder", "Index the repos in this folder", str(self._folder)),
                Way("index_other", "Index an organisation", _SOURCES),
                Way("resume_link", "Resume a coworker's session", "All you need is its link."),
                Way("demo", "Watch the demo first", "Four small repos. It needs no account, key, network or agent."),
            ]
        )

    @on(Rows.Chosen)
    async def action_choose(self) -> None:
        if way := self._ways.current:
            await self.run_action(way.action)

    @flow
    async def action_index_folder(self) -> None:
        await self._index(str(self._folder))
        self.enter(self.poly.home_screen())

    @flow
    async def action_index_other(self) -> None:
        if await self.app.push_screen_wait(Write("What should be indexed?", (_SOURCES, "dim"), "Index", self._index)):
            self.enter(self.poly.home_screen())

    @flow
    async def action_resume_link(self) -> None:
        await resume_from_link(self)

    def action_demo(self) -> None:
        self.poly.wants_demo = True
        self.app.exit()

    async def _index(self, source: str) -> None:
        self.poly.tell(_outcome(await perform(self.poly, "Indexing", partial(index, self.home, [source.strip()]))))


async def resume_from_link(page: Page) -> None:
    from polyharness_tui.screens.arrival import restore
    from polyharness_tui.screens.session import SessionScreen

    resumed = []

    async def resume(link: str) -> None:
        resumed.append(await restore(page.poly, link.strip()))

    how = ("The link that `poly share` printed, or the path of a session's file.", "dim")
    if await page.app.push_screen_wait(Write("Resume a session", how, "Resume", resume)):
        page.enter(SessionScreen(resumed[0]))


def _draw(way: Way, width: int) -> Text:
    return lines([(way.title, "bold"), styled((way.detail, "dim"))])


def _outcome(indexed: Indexed) -> str:
    found = f"Indexed {plural(indexed.repos, 'repo')} with {plural(indexed.edges, 'dependency', 'dependencies')}."
    unread = len(indexed.failed) + len(indexed.problems)
    return f"{found} {unread:,} could not be read: `poly index` says why." if unread else found
