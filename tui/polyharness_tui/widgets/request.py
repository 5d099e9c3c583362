"""What an agent is waiting to hear. It never takes the focus, or a word being typed could answer it."""

import time
from dataclasses import dataclass
from typing import ClassVar

from rich.console import Group, RenderableType
from rich.table import Table
from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widgets import Static

from polyharness.supervisor.protocol import ALLOW, ALLOW_FOR_SESSION, REJECT, Request
from polyharness_tui.look import key_name, lines, styled
from polyharness_tui.widgets.entries import Prose
from polyharness_tui.widgets.panes import Pane
from polyharness_tui.widgets.patch import Patch, numbered

READING_SECONDS = 0.4
"""A key that comes sooner after a request was meant for the one before it."""


class RequestPanel(Pane):
    DEFAULT_CSS = "RequestPanel #covers { dock: bottom; height: auto; background: $background; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", f"answer('{ALLOW}')", "Allow"),
        Binding(
            "a",
            f"answer('{ALLOW_FOR_SESSION}')",
            "Always",
            tooltip="Allow similar requests for the rest of the session",
        ),
        Binding("n", f"answer('{REJECT}')", "Reject"),
        Binding("r", "reply('permission')", "Say why", tooltip="Reject it, and say what to do instead"),
        Binding("r", "reply('question')", "Own words"),
        Binding("enter", "send_choices", show=False),
    ]

    @dataclass
    class Answered(Message):
        request: Request
        answer: str | None
        """None if the person wants to write it."""

    def __init__(self, *, id: str, classes: str = "") -> None:
        super().__init__(id=id, classes=classes)
        self.request: Request | None = None
        self._covers = Static(id="covers", markup=False)
        self._ticked: set[int] = set()
        self._shown_at, self._behind, self._is_here = 0.0, 0, False

    def on_mount(self) -> None:
        self.mount(self._covers)

    def ask(self, request: Request | None, asker: str = "", *, behind: int = 0, is_here: bool = False) -> None:
        """`behind` it wait other requests. One that `is_here` can be answered in the prompt, if it is a question."""
        self._behind, self._is_here = behind, is_here
        if request != self.request:
            self.request, self._ticked, self._shown_at = request, set(), time.monotonic()
            self.set_class(request is None, "hidden")
            if request:
                self.show(self._body_of(request), of=request)
                self._covers.update(styled((f"“Always” allows {request.covers}", "dim")))
                self._covers.display = bool(request.covers)
                self.call_after_refresh(self._show_keys)
        if request:
            self.border_title = styled(f"? {asker} asks", f" · {behind} more" * bool(behind))
            self._show_keys()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action not in ("answer", "reply", "send_choices"):
            return True
        if not (request := self.request):
            return False
        if action == "answer":
            return request.kind != "question" and (parameters != (ALLOW_FOR_SESSION,) or bool(request.covers))
        return parameters == (request.kind,) if action == "reply" else bool(self._ticked)

    def action_answer(self, answer: str | None) -> None:
        if self.request and time.monotonic() - self._shown_at >= READING_SECONDS:
            self.post_message(self.Answered(self.request, answer))

    def action_reply(self, kind: str) -> None:
        self.action_answer(None)

    def action_send_choices(self) -> None:
        self.action_answer(",".join(map(str, sorted(self._ticked))))

    def on_key(self, event: events.Key) -> None:
        request = self.request
        if request and event.key in map(str, range(1, len(request.choices) + 1)):
            event.stop()
            if request.takes_several:
                self._ticked ^= {int(event.key)}
                self._body.update(self._body_of(request))
            else:
                self.action_answer(event.key)

    def on_focus(self) -> None:
        self.call_after_refresh(self._show_keys)

    def on_blur(self) -> None:
        self.call_after_refresh(self._show_keys)

    def on_resize(self) -> None:
        self._show_keys()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._show_keys()

    def _body_of(self, request: Request) -> RenderableType:
        title = lines([(request.title, "bold")])
        if request.choices:
            table = Table.grid(padding=(0, 1))
            for number, one in enumerate(request.choices, 1):
                box = ("[x] " if number in self._ticked else "[ ] ") * request.takes_several
                table.add_row(styled(key_name(str(number))), styled(box, one.name, (f"  {one.description}", "dim")))
            return Group(title, table)
        if request.is_plan:
            return Group(title, Prose(request.detail))
        if request.detail.startswith("--- ") and request.detail.count("\n") > 1:
            return Patch(list(numbered(request.detail.split("\n"))), self.app.current_theme.dark)
        return Group(title, lines([request.detail])) if request.detail not in ("", request.title) else title

    def _show_keys(self) -> None:
        if request := self.request:
            self.border_subtitle = styled("↓ more · " * (self.scroll_y < self.max_scroll_y), self._keys_for(request))

    def _keys_for(self, request: Request) -> str:
        if not self.has_focus:
            if request.kind == "question":
                return "^n to choose" if request.choices else "answer below" if self._is_here else "^n to answer"
            return "^y allows · ^n to answer" if request.kind == "permission" else "^n to answer"
        if request.kind == "question":
            numbers = f"1-{len(request.choices)} {'tick · ⏎ send' if request.takes_several else 'choose'} · "
            return f"{numbers * bool(request.choices)}r own words"
        if request.kind == "confirmation":
            return "y yes · n no"
        return f"y allow · {'a always · ' * bool(request.covers)}n no · r say why"
