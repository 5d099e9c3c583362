"""What every screen can ask of the app: shared state, themes, and the one place where failures become messages."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from textual.app import App
from textual.binding import Binding
from textual.screen import Screen

from polyharness.base.home import Home
from polyharness.base.text import printable
from polyharness_tui import themes
from polyharness_tui.work import explain

if TYPE_CHECKING:
    from polyharness.agents.permissions import Approve
    from polyharness.session.local import LocalSession


class BaseApp(App[None]):
    """It knows no screen. Those that lead to each other in a circle get one another from PolyApp."""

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
        self._first_screen = first_screen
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

    def home_screen(self) -> Screen[None]:
        raise NotImplementedError

    def graph_screen(self, start: str | None = None) -> Screen[None]:
        raise NotImplementedError

    def review_screen(self, local: "LocalSession") -> Screen[None]:
        raise NotImplementedError

    def deliver_screen(self, local: "LocalSession") -> Screen[None]:
        raise NotImplementedError
