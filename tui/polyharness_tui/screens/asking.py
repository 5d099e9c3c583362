"""Putting agents' requests to the person while an operation waits for those agents."""

from typing import Any

from textual.app import App

from polyharness.supervisor.protocol import ALLOW, ALLOW_FOR_SESSION, LEAD, REJECT, Request
from polyharness.supervisor.steering import PresentAudience
from polyharness_tui.look import command_or_diff, lines
from polyharness_tui.screens.dialogs import Choose
from polyharness_tui.screens.job import ask_from_thread

# The first is what a stray Enter picks.
_ANSWERS = {None: "Answer later", ALLOW: "Allow", ALLOW_FOR_SESSION: "Allow for the session", REJECT: "Reject"}


class Asking(PresentAudience):
    def __init__(self, app: App[Any]) -> None:
        self._app = app

    def answer(self, request: Request) -> str | None:
        """Called from the operation's thread. A question waits on the session screen."""
        if request.kind != "permission":
            return None
        body = lines([(request.title, "bold"), command_or_diff(request.detail)])
        title = f"{request.repo or LEAD} asks"
        return list(_ANSWERS)[ask_from_thread(self._app, lambda: Choose(title, body, [*_ANSWERS.values()])) or 0]
