"""The help for a screen, made from its docstring and its keys."""

from rich.columns import Columns
from rich.console import Group
from rich.table import Table
from textual.binding import Binding

from polyharness_tui.look import badge, key_name, lines, styled
from polyharness_tui.screens.dialogs import Dialog
from polyharness_tui.screens.page import Page

_EVERYWHERE = (("tab", "Next pane"), ("^p", "All commands"), ("f1", "Help while typing"), ("^q", "Quit"))
_STATES = ("idle", "waiting", "working", "asking", "passed", "stale", "failed")


def help_for(page: Page) -> Dialog[None]:
    declared = (key for owner in (page, page.focused) for key in vars(type(owner)).get("BINDINGS", ()))
    table = Table.grid(padding=(0, 2))
    brief: list[tuple[str, str]] = []
    for key in declared:
        if isinstance(key, Binding) and key.tooltip:
            table.add_row(
                styled(key_name(page.poly.name_of(key))), styled(key.description), styled((key.tooltip, "dim"))
            )
        elif isinstance(key, Binding) and key.description and key.key != "tab":
            brief.append((page.poly.name_of(key), key.description))
    rest = [styled(key_name(name), f" {does}") for name, does in (*brief, *_EVERYWHERE)]
    about = " ".join((page.__doc__ or "").split())
    legend = styled("  ").join(map(badge, _STATES))
    return Dialog("Help", Group(lines([about, ""]), table, Columns(rest, padding=(0, 3)), lines(["", legend])))
