"""The app: themes, the keys that work everywhere, and the one place where failures become messages."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, ClassVar

from textual.app import App
from textual.binding import Binding, BindingType
from textual.screen import Screen

from polyharness.base.home import Home
from polyharness.base.text import printable
from polyharness_tui import themes
from polyharness_tui.work import explain

if TYPE_CHECKING:
    from polyharness.agents.permissions import Approve


class PolyApp(App[None]):
    TITLE = "poly"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False  # screens/palette.py shows each command's key, and fits 80x24.
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("question_mark,f1", "help", "Help", show=False, tooltip="In a field with text, use F1"),
        Binding("ctrl+p", "palette", "Commands", priority=True, show=False, tooltip="All that applies now"),
        Binding("ctrl+q", "quit", "Quit", priority=True, tooltip="The agents keep running"),
    ]

    def __init__(self, home: Home, first_screen: Callable[[], Screen[None]]) -> None:
        super().__init__()
        self.home = home
        self.visited: dict[str, str] = {}
        """The ids of the sessions that were opened, each with the prompt that was left unsent."""
        self.permissions: dict[str, Approve] = {}
        """By session."""
        self.running_jobs: dict[str, Callable[[], Awaitable[None]]] = {}
        """By title, the way to stop each."""
        self.wants_demo = self.has_asked_stores = False
        self.crash: Exception | None = None
        self._first_screen, self._is_quitting = first_screen, False
        self.animation_level = "none"
        self.first_frame = asyncio.Event()
        """Work in a thread waits for it, since it would take half of the interpreter's time."""
        self.set_reactive(App.ansi_theme_dark, themes.named_colours(themes.DARK))
        self.set_reactive(App.ansi_theme_light, themes.named_colours(themes.LIGHT))
        self.register_theme(themes.DARK)
        self.register_theme(themes.LIGHT)
        self.theme = self._styled_as = themes.preferred(home)
        self.stylesheet.set_variables(self.get_css_variables())

    def on_mount(self) -> None:
        self.push_screen(self._first_screen())

    def refresh_css(self, animate: bool = True) -> None:
        """At the start Textual asks twice to parse every rule again, though the theme is the one they were read in."""
        if self.theme != self._styled_as:
            self._styled_as = self.theme
            super().refresh_css(animate)

    def post_display_hook(self) -> None:
        if not self._batch_count and len(self.screen_stack) > 1:
            self.first_frame.set()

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

    def name_of(self, key: Binding) -> str:
        """Of several keys that do the same, the first."""
        return self.get_key_display(key.with_key(key.key.partition(",")[0], key.key_display))

    def action_palette(self) -> None:
        from polyharness_tui.screens.page import Page
        from polyharness_tui.screens.palette import Palette

        async def run(action: str | None) -> None:
            if action:
                await self.run_action(action, page)

        if isinstance(page := self.screen, Page):
            self.push_screen(Palette(page), run)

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
