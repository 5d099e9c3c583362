"""What every screen can ask of the app: shared state, themes, and the one place where failures become messages."""

import asyncio
import os
import signal
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from textual import events
from textual.app import App
from textual.binding import Binding
from textual.screen import Screen

from polyharness.base.home import Home
from polyharness.base.text import plural, printable, shorten
from polyharness_tui import themes
from polyharness_tui.work import explain, in_thread

if TYPE_CHECKING:
    from polyharness.session.local import LocalSession

_AWAY_SECONDS, _TYPING_SECONDS = 30, 0.5


class BaseApp(App[None]):
    """It knows no screen. Those that lead to each other in a circle get one another from PolyApp."""

    def __init__(self, home: Home, first_screen: Callable[[], Screen[None]]) -> None:
        super().__init__()
        self.home = home
        self.visited: set[str] = set()
        """The ids of the sessions that were opened."""
        self._touched_at, self._alerted_at, self._window_title = time.monotonic(), 0.0, ""
        self._typed_at = 0.0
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

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.MouseDown):
            self._touched_at = time.monotonic()
        if isinstance(event, events.Key):
            self._typed_at = self._touched_at
        await super().on_event(event)

    def is_typing(self) -> bool:
        return time.monotonic() - self._typed_at < _TYPING_SECONDS

    def alert(self, text: str) -> None:
        """For a person who has looked away. Not every terminal says when they do, so a long silence counts too."""
        if self.app_focus and time.monotonic() - self._touched_at < _AWAY_SECONDS:
            return
        if time.monotonic() - self._alerted_at < 1:  # A job and the log can both report one ending.
            return
        self._alerted_at, words = time.monotonic(), shorten(printable(text), 200)
        takes_777 = os.environ.get("VTE_VERSION") or os.environ.get("TERM", "").startswith(("foot", "rxvt"))
        note = f"\x1b]777;notify;poly;{words}\a" if takes_777 else f"\x1b]9;poly: {words}\a"
        self._write(f"\x1bPtmux;\x1b{note}\x1b\\" if os.environ.get("TMUX") else note)
        self.bell()

    def name_window(self, title: str) -> None:
        """With no title, it gets back the one that it had."""
        if title != self._window_title:
            keeping = "" if self._window_title else "\x1b[22;2t"
            self._write(f"{keeping}\x1b]2;{shorten(printable(title), 100)}\a" if title else "\x1b]2;\a\x1b[23;2t")
            self._window_title = title

    def _write(self, sequence: str) -> None:
        if self._driver and not self.is_headless:
            self._driver.write(sequence)

    def copy(self, text: str) -> None:
        from polyharness_tui import desktop

        text = printable(text).strip("\n")
        self.copy_to_clipboard(text)
        self.run_worker(in_thread(desktop.copy, text))
        count = text.count("\n") + 1
        self.notify(f"Copied {plural(count, 'line') if count > 1 else shorten(text, 50)}", markup=False, timeout=2)

    def on_text_selected(self) -> None:
        if text := self.screen.get_selected_text():
            self.copy(text)

    def action_help_quit(self) -> None:
        """In place of Textual's question, for a `^c` that has nothing to stop."""
        self.tell("^q quits. The agents keep running.")

    def on_the_terminal(self, work: Callable[[], object]) -> None:
        """The app steps aside meanwhile, and a `^c` is for the other program alone."""
        failure = None
        with self.suspend():
            handler = signal.signal(signal.SIGINT, lambda *_: None)  # That program would inherit SIG_IGN.
            try:
                work()
            except Exception as error:  # noqa: BLE001 - Textual would not take the terminal back
                failure = error
            finally:
                signal.signal(signal.SIGINT, handler)
        if failure:
            raise failure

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

    def graph_screen(self, start: str | None = None, local: "LocalSession | None" = None) -> Screen[None]:
        raise NotImplementedError

    def review_screen(self, local: "LocalSession") -> Screen[None]:
        raise NotImplementedError

    def deliver_screen(self, local: "LocalSession") -> Screen[None]:
        raise NotImplementedError
