"""The line of keys at the bottom. Each can be clicked."""

from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.widget import Widget

from polyharness_tui.look import styled

_ALWAYS = {"ctrl+p": ("^p", "Commands"), "f1": ("?", "Help"), "ctrl+q": ("^q", "Quit")}


class Keys(Widget):
    """Unlike Textual's footer it keeps the screen's order, and when it is narrow, help and quitting stay in view."""

    DEFAULT_CSS = "Keys { dock: bottom; height: 1; padding: 0 1; background: $surface; }"
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self._places: dict[str, range] = {}

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def on_click(self, event: events.Click) -> None:
        for key, place in self._places.items():
            if event.x - 1 in place and (active := self.screen.active_bindings.get(key)):
                self.app.call_later(self.app.run_action, active.binding.action, active.node)

    def render(self) -> Text:
        labels = {key.key: self._label(key) for key in self._shown()}
        labels |= {key: styled((_ALWAYS[key][0], "bold blue"), (f" {_ALWAYS[key][1]}", "dim")) for key in _ALWAYS}
        for key in ("ctrl+p", *reversed([key for key in labels if key not in _ALWAYS])):
            if sum(label.cell_len + 2 for label in labels.values()) > self.size.width + 2:
                del labels[key]
        line, self._places = Text(), {}
        slack = self.size.width + 2 - sum(label.cell_len + 2 for label in labels.values())
        for key, label in labels.items():
            if key in _ALWAYS:
                line, slack = styled(line, " " * slack), 0
            self._places[key] = range(line.cell_len, line.cell_len + label.cell_len)
            line = styled(line, label, "  ")
        line.rstrip()
        return line

    def _shown(self) -> list[Binding]:
        """Those of the focused widget, then the screen's."""
        declared = [key.key for key in self.screen.BINDINGS if isinstance(key, Binding)]
        active = {one.binding.action: one for one in reversed(self.screen.active_bindings.values()) if one.binding.show}
        own = [one.binding for one in reversed(active.values()) if one.node not in (self.screen, self.app)]
        screens = [one.binding for one in active.values() if one.node is self.screen and one.binding.key in declared]
        return [*own, *sorted(screens, key=lambda key: declared.index(key.key))]

    def _label(self, key: Binding) -> Text:
        return styled((self.app.get_key_display(key), "bold blue"), f" {key.description}")
