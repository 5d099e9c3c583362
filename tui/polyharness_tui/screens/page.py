"""What all full screens share."""

from collections.abc import Awaitable, Callable, Coroutine, Iterator
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any, ClassVar, Concatenate, ParamSpec, TypeVar, cast

from textual.binding import Binding
from textual.screen import Screen

from polyharness.base.home import Home
from polyharness_tui.base_app import BaseApp

Arguments = ParamSpec("Arguments")
SomePage = TypeVar("SomePage", bound="Page")
_Steps = Callable[Concatenate[SomePage, Arguments], Coroutine[Any, Any, None]]
_Starter = Callable[Concatenate[SomePage, Arguments], None]


@dataclass(frozen=True)
class PaletteCommand:
    title: str
    help: str
    action: str
    key: str = ""


class Page(Screen[None]):
    """Its docstring opens its help."""

    EXTRAS: ClassVar[list[PaletteCommand]] = []
    """Commands that have no key."""

    @property
    def poly(self) -> BaseApp:
        return cast(BaseApp, self.app)

    @property
    def home(self) -> Home:
        return self.poly.home

    def commands(self) -> Iterator[PaletteCommand]:
        """For the palette: those that apply now."""
        keys = (key for key in self.BINDINGS if isinstance(key, Binding) and key.tooltip)
        keyed = (PaletteCommand(key.description, key.tooltip, key.action, self.poly.name_of(key)) for key in keys)
        return (command for command in (*keyed, *self.EXTRAS) if self.check_action(command.action, ()))

    def action_back(self) -> None:
        if any(isinstance(screen, Page) for screen in self.app.screen_stack[:-1]):
            self.app.pop_screen()
        else:
            self.app.switch_screen(self.poly.home_screen())

    def action_retreat(self) -> None:
        """To the pane that the screen starts in, and from there to the screen before."""
        if (first := self.query_one(self.AUTO_FOCUS or "*")).has_focus:
            self.action_back()
        else:
            first.focus()

    def action_graph(self) -> None:
        self.app.push_screen(self.poly.graph_screen())

    def enter(self, page: Screen[None]) -> None:
        """Go to a page from which Escape leads home."""
        while len(self.app.screen_stack) > 1:
            self.app.pop_screen()
        self.app.push_screen(page)


def flow(steps: _Steps[SomePage, Arguments]) -> _Starter[SomePage, Arguments]:
    """Steps that the person asked for. They can wait for dialogs and operations, and they outlive the screen."""

    @wraps(steps)
    def start(page: SomePage, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        page.app.run_worker(_guarded(page, partial(steps, page, *args, **kwargs)))

    return start


def loader(steps: _Steps[SomePage, Arguments]) -> _Starter[SomePage, Arguments]:
    """Steps that fill a screen. They end with it, or when they are started again."""

    @wraps(steps)
    def start(page: SomePage, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        if page.is_attached:
            page.run_worker(_guarded(page, partial(steps, page, *args, **kwargs)), group=steps.__name__, exclusive=True)

    return start


def _guarded(page: Page, work: Callable[[], Awaitable[None]]) -> Any:
    """Not yet a coroutine, since a worker can be replaced before it starts."""
    return partial(page.poly.guarded, work)
