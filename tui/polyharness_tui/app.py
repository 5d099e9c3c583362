"""The app: themes, the keys that work everywhere, and the one place where failures become messages."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Any, ClassVar

from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.screen import Screen

from polyharness.home import Home
from polyharness.text import printable
from polyharness_tui import themes
from polyharness_tui.work import explain


class PolyApp(App[None]):
    TITLE = "poly"
    CSS_PATH = "app.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("question_mark,f1", "help", "Help", show=False, tooltip="In a field with text, use F1"),
        Binding("ctrl+p", "command_palette", "Commands", priority=True, show=False, tooltip="All that applies now"),
        Binding("ctrl+q", "quit", "Quit", priority=True, tooltip="The agents keep running"),
    ]

    def __init__(self, home: Home, first_screen: Callable[[], Screen[None]]) -> None:
        super().__init__()
        self.home = home
        self.visited: dict[str, str] = {}
        """The ids of the sessions that were opened, each with the prompt that was left unsent."""
        self.running_jobs: dict[str, Callable[[], Awaitable[None]]] = {}
        """By title, the way to stop each."""
        self.wants_demo = False
        self.crash: Exception | None = None
        self._first_screen, self._is_quitting = first_screen, False
        self.animation_level = "none"
        self.ansi_theme_dark, self.ansi_theme_light = map(themes.named_colours, (themes.DARK, themes.LIGHT))
        self.register_theme(themes.DARK)
        self.register_theme(themes.LIGHT)
        self.theme = themes.preferred(home)

    def on_mount(self) -> None:
        self.push_screen(self._first_screen())

    def tell(self, text: str) -> None:
        self.notify(printable(text), markup=False, timeout=max(4, len(text) / 12))

    def report(self, failure: Exception) -> None:
        error = explain(self.home, failure)
        text = printable("\n".join(filter(None, (error.message, error.hint))))
        self.notify(text, severity="error", markup=False, timeout=max(8, len(text) / 10))

    async def guarded(self, work: Callable[[], Awaitable[object]]) -> None:
        try:
            await work()
        except Exception as error:  # noqa: BLE001 - no failure may end the app
            self.report(error)

    async def run_action(self, *args: Any, **kwargs: Any) -> bool:
        try:
            return await super().run_action(*args, **kwargs)
        except Exception as error:  # noqa: BLE001 - as above
            self.report(error)
            return True

    def _handle_exception(self, error: Exception) -> None:
        """A widget has died. Textual would print every local variable, secrets included."""
        self.crash = self.crash or error
        super()._handle_exception(error)
        self._exit_renderables.clear()

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        from polyharness_tui.screens.page import Page

        if isinstance(screen, Page):
            for title, help, action in screen.commands():
                yield SystemCommand(title, help, partial(self.run_action, action, screen))
        yield SystemCommand("Theme", "Switch between light and dark", self.action_switch_theme)
        yield SystemCommand("Help", "The keys of this screen", self.action_help)
        yield SystemCommand("Quit", "The agents keep running", self.action_quit)

    def action_switch_theme(self) -> None:
        self.theme = (themes.LIGHT if self.current_theme.dark else themes.DARK).name
        themes.prefer(self.home, self.theme)

    def action_help(self) -> None:
        from polyharness_tui.screens.help import help_for
        from polyharness_tui.screens.page import Page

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
            Confirm("Stop and quit?", f"Under way: {', '.join(self.running_jobs)}.", "Quit")
        ):
            await asyncio.gather(*(stop() for stop in self.running_jobs.values()))
            self.exit()
        self._is_quitting = False
