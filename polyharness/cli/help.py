"""What `--help` prints."""

import shutil
import textwrap
from collections.abc import Iterable, Sequence

from polyharness.base.home import Home
from polyharness.cli.outline import COMMON_OPTIONS, CommandOutline, cached_outline, outline_of
from polyharness.cli.output import say
from polyharness.cli.registry import EVERYDAY

_WIDEST_PAGE = 120
_WIDEST_NAME = 26


def show_page(words: Sequence[str]) -> None:
    command = outline_of(words[0]) if words else cached_outline(Home.from_environment())
    for word in words[1:]:
        command = command.subcommand(word) or command
    for paragraph in command.help.split("\n\n"):
        say(textwrap.fill(paragraph, _page_width()), end="\n\n")
    say(("Usage", "bold"))
    say(f"  {_usage(command)}")
    shown = {one.words[-1]: one for one in command.subcommands if not one.hidden}
    everyday = [] if words else [("Everyday", name, shown.pop(name).summary) for name in EVERYDAY]
    _sections([*everyday, *((one.heading or "Commands", name, one.summary) for name, one in shown.items())])
    _sections(("Arguments", str(one), one.help) for one in command.arguments if one.help)
    _sections((one.heading or "Options", str(one), one.help) for one in (*command.options, *COMMON_OPTIONS))
    say(("\nExamples", "bold"))
    for example in command.examples:
        typed, _, comment = example.partition("  # ")
        say(f"  {typed}", (comment and f"  # {comment}", "dim"))


def _usage(command: CommandOutline) -> str:
    rest = ["[COMMAND]"] if command.subcommands else map(str, command.arguments)
    return " ".join(("poly", *command.words, "[OPTIONS]", *rest))


def _sections(rows: Iterable[tuple[str, str, str]]) -> None:
    """Each row is a heading, a name and its meaning. A long name gets a line to itself."""
    sections: dict[str, dict[str, str]] = {}
    for heading, name, meaning in rows:
        sections.setdefault(heading, {})[name] = meaning
    lengths = (len(name) for section in sections.values() for name in section)
    column = max((length for length in lengths if length <= _WIDEST_NAME), default=0) + 4
    for heading, section in sections.items():
        say((f"\n{heading}", "bold"))
        for name, meaning in section.items():
            lines = textwrap.wrap(meaning, max(_page_width() - column, 20), break_on_hyphens=False)
            gap = " " * (column - 2 - len(name)) if len(name) <= _WIDEST_NAME else "\n" + " " * column
            say("  ", (name, "cyan"), gap, ("\n" + " " * column).join(lines))


def _page_width() -> int:
    return min(shutil.get_terminal_size().columns, _WIDEST_PAGE)
