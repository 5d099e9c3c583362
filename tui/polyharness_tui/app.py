"""The app: the keys that work everywhere, and the ways between screens. Each screen loads when it is first shown."""

import asyncio
from typing import TYPE_CHECKING, ClassVar

from textual.binding import Binding, BindingType

from polyharness_tui import themes
from polyharness_tui.base_app import BaseApp
from polyharness_tui.screens.page import Page

if TYPE_CHECKING:
    from polyharness.session.local import LocalSession


class PolyApp(BaseApp):
    TITLE = "poly"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False  # screens/palette.py shows each command's key, and fits 80x24.
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("question_mark,f1", "help", "Help", show=False, tooltip="In a text field, use F1"),
        Binding("ctrl+p", "palette", "Commands", priority=True, show=False, tooltip="List the commands available now"),
        Binding("ctrl+q", "quit", "Quit", priority=True, tooltip="The agents keep running"),
    ]

    _is_quitting = False

    def home_screen(self) -> Page:
        from polyharness_tui.screens.home import HomeScreen

        return HomeScreen()

    def graph_screen(self, start: str | None = None, local: "LocalSession | None" = None) -> Page:
        from polyharness_tui.screens.graph import GraphScreen

        return GraphScreen(start, local)

    def review_screen(self, local: "LocalSession") -> Page:
        from polyharness_tui.screens.review import ReviewScreen

        return ReviewScreen(local)

    def deliver_screen(self, local: "LocalSession") -> Page:
        from polyharness_tui.screens.deliver import DeliverScreen

        return DeliverScreen(local)

    def action_palette(self) -> None:
        from polyharness_tui.screens.palette import Palette

        async def run(action: str | None) -> None:
            if action:
                await self.run_action(action, page)

        if isinstance(page := self.screen, Page):
            self.push_screen(Palette.of(page), run)

    def action_switch_theme(self) -> None:
        self.theme = (themes.LIGHT if self.current_theme.dark else themes.DARK).name
        themes.prefer(self.home, self.theme)

    def action_help(self) -> None:
        from polyharness_tui.screens.help import help_for

        if isinstance(self.screen, Page):
            self.push_screen(help_for(self.screen))

    async def action_quit(self) -> None:
        if self.running_jobs and not self._is_quitting:
            self.run_worker(self._stop_and_quit())
        else:
            self.exit()

    async def _stop_and_quit(self) -> None:
        from polyharness_tui.screens.dialogs import Confirm

        self._is_quitting = True
        if await self.push_screen_wait(
            Confirm("Stop and quit?", f"Still running: {', '.join(self.running_jobs)}.", "Quit")
        ):
            await asyncio.gather(*(stop() for stop in self.running_jobs.values()))
            self.exit()
        self._is_quitting = False
