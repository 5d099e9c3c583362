"""The light and the dark theme, and the person's choice between them."""

import os
from contextlib import suppress
from pathlib import Path

from rich.color import Color
from rich.terminal_theme import TerminalTheme
from textual.theme import Theme

from polyharness.base.files import write_atomically
from polyharness.base.home import Cached, Home

DARK = Theme(
    "poly-dark",
    primary="#7aa7f0",
    accent="#c29df2",
    foreground="#d9dde5",
    background="#14171d",
    surface="#1c2029",
    panel="#343b4a",
    success="#7fc98f",
    warning="#e5c07b",
    error="#f0838a",
)
LIGHT = Theme(
    "poly-light",
    primary="#1f5fc4",
    accent="#7a3fc0",
    foreground="#20252e",
    background="#fcfcfd",
    surface="#eef0f4",
    panel="#c5cbd6",
    success="#1a7336",
    warning="#8a5a00",
    error="#be2431",
    dark=False,
)


def named_colours(theme: Theme) -> TerminalTheme:
    """What "red", "green" and the rest look like in a theme."""
    cyan = "#6cc4cf" if theme.dark else "#0b7180"
    colours = (theme.panel, theme.error, theme.success, theme.warning, theme.primary, theme.accent, cyan)
    normal = [_rgb(colour) for colour in (*colours, theme.foreground)]
    return TerminalTheme(_rgb(theme.background), normal[-1], normal, [_rgb("#7d8594"), *normal[1:]])


def preferred(home: Home) -> str:
    """The last choice, or else what the terminal says of its background."""
    with suppress(OSError, ValueError):
        if (name := _file(home).read_text()) in (DARK.name, LIGHT.name):
            return name
    return LIGHT.name if os.environ.get("COLORFGBG", "").endswith((";7", ";15")) else DARK.name


def prefer(home: Home, name: str) -> None:
    with suppress(OSError):
        write_atomically(_file(home), name)


def _file(home: Home) -> Path:
    return home.cached(Cached.THEME)


def _rgb(colour: str | None) -> tuple[int, int, int]:
    return Color.parse(colour or "default").get_truecolor()
