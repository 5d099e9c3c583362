"""What is on the screen while a session's code and log load, which takes longer than starting the app."""

from importlib import import_module

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from polyharness.base.errors import PolyError
from polyharness_tui.screens.page import Page, loader
from polyharness_tui.widgets.keys import Keys
from polyharness_tui.widgets.panes import Heading, Pane
from polyharness_tui.widgets.prompt import PromptEditor
from polyharness_tui.work import in_thread


class OpeningScreen(Page):
    """The session is being opened. What you type now is kept."""

    AUTO_FOCUS = "#prompt"

    def __init__(self, reference: str | None) -> None:
        """An id or a name. None is the session of the current folder."""
        super().__init__()
        self._reference = reference
        self._prompt = PromptEditor(id="prompt", title="To lead", placeholder=PromptEditor.HOW)

    def compose(self) -> ComposeResult:
        yield Heading(self._reference or "opening…")
        with Horizontal(classes="fill"):
            yield Pane("Agents", id="side", can_focus=False)
            yield Vertical(Pane("opening…", id="conversation", classes="fill", can_focus=False), self._prompt)
        yield Keys()

    def on_prompt_editor_sent(self, message: PromptEditor.Sent) -> None:
        """Enter waits, since the person has not yet seen whether an agent is asking something."""
        self._prompt.fill(f"{message.text}{self._prompt.text}")

    def on_mount(self) -> None:
        self._open()

    @loader
    async def _open(self) -> None:
        await self.poly.first_frame.wait()
        await in_thread(import_module, "polyharness_tui.screens.session")
        from polyharness.session.lookup import find_session
        from polyharness_tui.screens.session import SessionScreen

        try:
            local = await in_thread(find_session, self.home, self._reference)
            self.enter(SessionScreen(local, prompt=self._prompt.text))
        except PolyError:
            self.action_back()
            raise
