"""Questions, and things to read, on top of a screen."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import ClassVar, TypeVar, cast

from rich.console import RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Button, Static

from polyharness_tui.base_app import BaseApp
from polyharness_tui.look import Piece, failure, styled
from polyharness_tui.widgets.prompt import Editor, PromptEditor
from polyharness_tui.widgets.rows import Rows
from polyharness_tui.work import explain

Answer = TypeVar("Answer")

_FRAME_LINES = 6


class Dialog(ModalScreen[Answer | None]):
    """By itself, something to read. Escape answers None."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "close")]

    def __init__(self, title: str, body: RenderableType = "") -> None:
        super().__init__()
        self._title = title
        self.body = Static(styled(body) if isinstance(body, str) else body, markup=False)

    def compose(self) -> ComposeResult:
        with Vertical(id="box", classes="pane") as box:
            box.border_title = styled(self._title)
            with VerticalScroll(id="body"):
                yield self.body
            yield from self.parts()
            with Horizontal(id="keys"):
                for key, label, action in self.keys():
                    button = Button(Content.assemble((key, "bold $primary"), f" {label}"), action=action, compact=True)
                    button.can_focus = False
                    yield button

    def on_resize(self) -> None:
        """The text scrolls in whatever room the rest leaves it."""
        self.query_one("#body").styles.max_height = max(2, self.size.height - _FRAME_LINES - self.lines_of_parts())

    def parts(self) -> Iterator[Widget]:
        yield from ()

    def lines_of_parts(self) -> int:
        return 0

    def keys(self) -> list[tuple[str, str, str]]:
        return [("esc", "Close", "screen.close")]

    def action_close(self) -> None:
        self.dismiss(None)


class Copyable(Dialog[None]):
    """Something to read, with a part that is worth copying."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("c", "copy")]

    def __init__(self, title: str, body: RenderableType, text: str) -> None:
        super().__init__(title, body)
        self._text = text

    def keys(self) -> list[tuple[str, str, str]]:
        return [("c", "Copy", "screen.copy"), *super().keys()]

    def action_copy(self) -> None:
        self.dismiss(None)
        cast(BaseApp, self.app).copy(self._text)


class Confirm(Dialog[bool]):
    """Enter does not agree, since it may have been meant for the screen below."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("y", "agree"), Binding("n", "close")]

    def __init__(self, title: str, body: RenderableType, verb: str) -> None:
        super().__init__(title, body)
        self._verb = verb

    def keys(self) -> list[tuple[str, str, str]]:
        return [("y", self._verb, "screen.agree"), ("n", "Cancel", "screen.close")]

    def action_agree(self) -> None:
        self.dismiss(True)


class Choose(Dialog[int]):
    AUTO_FOCUS = "Rows"

    def __init__(self, title: str, body: RenderableType, choices: Sequence[Piece], *, cursor: int = 0) -> None:
        super().__init__(title, body)
        self._rows: Rows[Piece] = Rows(lambda choice, _: styled(choice), id="choices")
        self._choices, self._first = choices, cursor

    def parts(self) -> Iterator[Widget]:
        yield self._rows

    def on_resize(self) -> None:
        self._rows.styles.max_height = self.lines_of_parts() - 1

    def lines_of_parts(self) -> int:
        return 1 + min(len(self._choices), self.size.height * 2 // 5)

    def keys(self) -> list[tuple[str, str, str]]:
        return [("⏎", "Choose", "screen.choose"), ("esc", "Cancel", "screen.close")]

    def on_mount(self) -> None:
        self._rows.show(self._choices, cursor=self._first)

    def action_choose(self) -> None:
        self.dismiss(self._rows.cursor)

    def on_rows_chosen(self) -> None:
        self.action_choose()


class Write(Dialog[bool]):
    """It stays open, with the text, until `use` succeeds."""

    AUTO_FOCUS = "Editor"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+s", "save")]

    def __init__(
        self, title: str, body: Piece, verb: str, use: Callable[[str], Awaitable[object]], *, text: str | None = None
    ) -> None:
        """With `text` it is an editor. Without, it is a prompt, which Enter sends."""
        super().__init__(title, styled(body))
        self._about, self._verb, self._use, self._is_saving = styled(body), verb, use, False
        self._editor = PromptEditor(id="text") if text is None else Editor(text, id="text")
        self._editor.set_class(text is None, "short")

    def parts(self) -> Iterator[Widget]:
        yield self._editor

    def lines_of_parts(self) -> int:
        return 6 if isinstance(self._editor, PromptEditor) else 1 + self.size.height // 2

    def keys(self) -> list[tuple[str, str, str]]:
        key = "⏎" if isinstance(self._editor, PromptEditor) else "^s"
        return [(key, self._verb, "screen.save"), ("esc", "Cancel", "screen.close")]

    def on_prompt_editor_sent(self, message: PromptEditor.Sent) -> None:
        self._editor.fill(message.text)
        self.action_save()

    def action_save(self) -> None:
        if not self._is_saving:
            self._is_saving = True
            self.run_worker(self._save())

    async def _save(self) -> None:
        try:
            await self._use(self._editor.text)
        except Exception as error:  # noqa: BLE001 - it is shown, and the text is kept
            problem = failure(explain(cast(BaseApp, self.app).home, error))
            self.body.update(Text("\n").join([self._about, problem]))
            self._is_saving = False
        else:
            self.dismiss(True)
