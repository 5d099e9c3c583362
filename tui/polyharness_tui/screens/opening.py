"""What is on the screen while a session's code and log load, which takes longer than starting the app."""

from importlib import import_module

from textual.app import ComposeResult

from polyharness.errors import PolyError
from polyharness_tui.screens.page import Page, loader
from polyharness_tui.widgets.keys import Keys
from polyharness_tui.widgets.panes import Heading
from polyharness_tui.work import in_thread


class OpeningScreen(Page):
    """The session is being opened."""

    def __init__(self, reference: str | None) -> None:
        """An id or a name. None is the session of the current folder."""
        super().__init__()
        self._reference = reference

    def compose(self) -> ComposeResult:
        yield from (Heading("opening…"), Keys())

    def on_mount(self) -> None:
        self.call_after_refresh(self._open)

    @loader
    async def _open(self) -> None:
        await in_thread(import_module, "polyharness_tui.screens.session")
        from polyharness.session.lookup import find_session
        from polyharness_tui.screens.session import SessionScreen

        try:
            self.enter(SessionScreen(await in_thread(find_session, self.home, self._reference)))
        except PolyError:
            self.action_back()
            raise
