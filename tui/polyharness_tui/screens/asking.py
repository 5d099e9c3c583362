"""Putting agents' requests to the person while an operation waits for those agents."""

from concurrent.futures import Future, wait
from typing import Any

from textual.app import App

from polyharness.base.job import current_job
from polyharness.supervisor.protocol import ALLOW, ALLOW_FOR_SESSION, LEAD, REJECT, Request
from polyharness.supervisor.steering import PresentAudience
from polyharness_tui.look import command_or_diff, lines
from polyharness_tui.screens.dialogs import Choose

# The first is what a stray Enter picks.
_ANSWERS = {None: "Answer later", ALLOW: "Allow", ALLOW_FOR_SESSION: "Allow for the session", REJECT: "Reject"}


class Asking(PresentAudience):
    def __init__(self, app: App[Any]) -> None:
        self._app = app

    def answer(self, request: Request) -> str | None:
        """Called from the operation's thread. A question waits on the session screen."""
        if request.kind != "permission":
            return None
        chosen: Future[int | None] = Future()

        def ask() -> None:
            body = lines([(request.title, "bold"), command_or_diff(request.detail)])
            self._app.push_screen(Choose(f"{request.repo or LEAD} asks", body, [*_ANSWERS.values()]), chosen.set_result)

        self._app.call_from_thread(ask)
        while not wait([chosen], timeout=0.2).done:
            current_job().pause()  # It raises once the work is being stopped.
        return list(_ANSWERS)[chosen.result() or 0]
