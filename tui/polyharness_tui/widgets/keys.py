"""The line of keys at the bottom. Each can be clicked."""

from rich.text import Text
from textual import events
from textual.actions import parse
from textual.binding import Binding
from textual.widget import Widget

from polyharness_tui.look import key_name, styled

_ALWAYS = {"ctrl+p": ("^p", "Commands"), "f1": ("?", "Help"), "ctrl+q": ("^q", "Quit")}
_FIRST_TO_GO = ("Reload", "Graph")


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
            if event.x - 1 in place:
                self.app.simulate_key(key)

    def render(self) -> Text:
        shown = self._shown()
        labels = {key.key: self._label(key) for key in shown}
        labels |= {key: styled(key_name(_ALWAYS[key][0]), (f" {_ALWAYS[key][1]}", "dim")) for key in _ALWAYS}
        minor = [key.key for key in shown if key.description in _FIRST_TO_GO]
        others = [key.key for key in reversed(shown) if key.key not in minor]
        for key in (*minor, "ctrl+p", *others):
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
        """Those of the focused widget, then the screen's. Of several keys that do the same, the first."""
        shown: dict[str, Binding] = {}
        for owner in filter(None, (self.screen.focused, self.screen)):
            for key in Binding.make_bindings(vars(type(owner)).get("BINDINGS", ())):
                _, action, parameters = parse(key.action)
                if key.show and key.description and owner.check_action(action, parameters):
                    shown.setdefault(key.description, key)
        return list({key.key: key for key in reversed(shown.values())}.values())[::-1]

    def _label(self, key: Binding) -> Text:
        return styled(key_name(self.app.get_key_display(key)), f" {key.description}")
