"""The help for a screen, made from its docstring and its keys."""

from rich.console import Group
from rich.table import Table
from textual.binding import Binding

from polyharness_tui.look import badge, lines, styled
from polyharness_tui.screens.dialogs import Dialog
from polyharness_tui.screens.page import Page

_STATES = ("idle", "waiting", "working", "asking", "passed", "stale", "failed")


def help_for(page: Page) -> Dialog[None]:
    declared = (key for owner in (page, page.focused, page.app) for key in vars(type(owner)).get("BINDINGS", ()))
    table = Table.grid(padding=(0, 2))
    for key in declared:
        if isinstance(key, Binding) and key.description and key.key != "tab":
            name = page.app.get_key_display(key.with_key(key.key.partition(",")[0], key.key_display))
            table.add_row(styled((name, "bold blue")), styled(key.description), styled((key.tooltip, "dim")))
    table.add_row(styled(("tab", "bold blue")), styled("Next pane"), styled(("The mouse works too", "dim")))
    about = " ".join((page.__doc__ or "").split())
    legend = styled("  ").join(map(badge, _STATES))
    return Dialog("Help", Group(lines([about, ""]), table, lines(["", legend])))
