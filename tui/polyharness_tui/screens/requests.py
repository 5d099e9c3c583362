"""Answering agents from any screen, with the panel and the keys that the session screen has."""

import asyncio
from collections.abc import Iterator, Sequence
from typing import cast

from textual.widget import Widget

from polyharness.session.local import LocalSession
from polyharness.supervisor.prompting import agent_status, answer_request
from polyharness.supervisor.protocol import LEAD, Request, rejection
from polyharness_tui.base_app import BaseApp
from polyharness_tui.screens.dialogs import Dialog, Write
from polyharness_tui.widgets.request import RequestPanel
from polyharness_tui.work import in_thread, threaded

_POLL_SECONDS = 0.2


def next_request(waiting: Sequence[Request], shown: Request | None, repo: str | None = None) -> Request | None:
    """One that holds an agent up comes first. Among those, the one on the screen stays, and then come `repo`'s."""
    return min(waiting, key=lambda one: (not one.holds_turn, one != shown, one.repo != repo), default=None)


async def answer(app: BaseApp, local: LocalSession, request: Request, text: str | None) -> bool:
    """With no `text`, the person writes it. False if they think better of it."""
    if text is not None:
        await in_thread(answer_request, local, request.id, text)
        return True
    is_question = request.kind == "question"
    send = threaded(lambda words: answer_request(local, request.id, words if is_question else rejection(words)))
    title, verb = ("Your answer", "Send") if is_question else ("What should it do instead?", "Reject")
    return bool(await app.push_screen_wait(Write(title, (request.title, "dim"), verb, send)))


class RequestDialog(Dialog[None]):
    """It shows one request after another, and closes when none is left."""

    AUTO_FOCUS = "RequestPanel"

    def __init__(self, local: LocalSession) -> None:
        super().__init__("An agent is waiting for you")
        self.body.display = False
        self._local, self._panel = local, RequestPanel(id="request")

    def parts(self) -> Iterator[Widget]:
        yield self._panel

    def keys(self) -> list[tuple[str, str, str]]:
        return [("esc", "Answer later", "screen.close")]

    def on_mount(self) -> None:
        self.run_worker(cast(BaseApp, self.app).guarded(self._follow))

    async def _follow(self) -> None:
        while (waiting := (await in_thread(agent_status, self._local)).requests) or not self.is_active:
            if request := next_request(waiting, self._panel.request):
                self._panel.ask(request, request.repo or LEAD, behind=len(waiting) - 1)
            await asyncio.sleep(_POLL_SECONDS)
        self.dismiss(None)

    def on_request_panel_answered(self, message: RequestPanel.Answered) -> None:
        app = cast(BaseApp, self.app)
        app.run_worker(app.guarded(lambda: answer(app, self._local, message.request, message.answer)))
