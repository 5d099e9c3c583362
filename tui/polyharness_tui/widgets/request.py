"""What an agent is waiting to hear. It never takes the focus, or a word being typed could answer it."""

from dataclasses import dataclass
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.message import Message

from polyharness.supervisor.protocol import ALLOW, ALLOW_FOR_SESSION, REJECT, Request
from polyharness_tui.look import command_or_diff, lines, styled
from polyharness_tui.widgets.panes import Pane


class RequestPanel(Pane):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", f"answer('{ALLOW}')", "Allow"),
        Binding("a", f"answer('{ALLOW_FOR_SESSION}')", "Always", tooltip="Allow it for the rest of the session"),
        Binding("n", f"answer('{REJECT}')", "Reject"),
    ]

    @dataclass
    class Answered(Message):
        request: Request
        answer: str

    request: Request | None = None

    def ask(self, request: Request | None) -> None:
        if request == self.request:
            return
        self.request = request
        self.set_class(request is None, "hidden")
        if request:
            detail = [command_or_diff(request.detail)] if request.detail not in ("", request.title) else []
            self.show(lines([(request.title, "bold"), *detail]), title=f"? {request.agent} asks")
            self.call_after_refresh(self.on_resize)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action != "answer":
            return True
        kind = self.request.kind if self.request else None
        return kind == "permission" or (kind == "confirmation" and parameters != (ALLOW_FOR_SESSION,))

    def action_answer(self, answer: str) -> None:
        if self.request:
            self.post_message(self.Answered(self.request, answer))

    def on_focus(self) -> None:
        self._show_keys(True)

    def on_blur(self) -> None:
        self._show_keys(False)

    def on_resize(self) -> None:
        self._show_keys(self.has_focus)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._show_keys(self.has_focus)

    def _show_keys(self, is_focused: bool) -> None:
        kind = self.request.kind if self.request else None
        keys = "y allow · a always · n reject" if kind == "permission" else "y yes · n no"
        how = "answer below" if kind == "question" else keys if is_focused else "^n to answer"
        self.border_subtitle = styled("↓ more · " * (self.scroll_y < self.max_scroll_y), how)
