"""How each entry of a conversation looks."""

import difflib
import json
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import ClassVar

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown
from rich.padding import Padding
from rich.syntax import Syntax
from rich.text import Text

from polyharness.agents.cost import Spending
from polyharness.base.text import printable, shorten
from polyharness.session.events import Event
from polyharness.session.events.trace import AgentSaid, AgentThought, ToolCalled
from polyharness.session.events.turns import QuestionAsked, TurnEnded, TurnStarted
from polyharness_tui.look import badge, cell, command_or_diff, lines, mark, styled
from polyharness_tui.widgets.drawing import MARKDOWN_THEME

_MOST_LINES = 200
_PROMPT_CHARACTERS = 400
# HTML stays text, where rich would drop it, and an entity cannot spell a control character.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("entity")
_PLAIN = Markdown("", hyperlinks=False)


class _Heading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self.text


class _Code(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Syntax(str(self.text).rstrip(), self.lexer_name, theme="ansi_light", word_wrap=True, padding=(0, 2))


class Prose(Markdown):
    """Markdown whose links show where they lead."""

    elements: ClassVar = {**Markdown.elements, "heading_open": _Heading, "fence": _Code, "code_block": _Code}

    def __init__(self, text: str) -> None:
        vars(self).update(vars(_PLAIN))  # Markdown's own constructor builds a parser each time.
        self.parsed = _PARSER.parse(printable(text))

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        with console.use_theme(MARKDOWN_THEME):
            return list(super().__rich_console__(console, options))


def is_foldable(entry: Event) -> bool:
    is_long_prompt = isinstance(entry, TurnStarted) and len(entry.prompt) > _PROMPT_CHARACTERS
    return is_long_prompt or isinstance(entry, ToolCalled | AgentThought)


def draw(entry: Event, width: int, *, unfolded: bool) -> RenderableType:
    arrow = ("▾ " if unfolded else "▸ ", "dim")
    match entry:
        case TurnStarted():
            is_cut = is_foldable(entry) and not unfolded
            prompt = entry.prompt[:_PROMPT_CHARACTERS].rsplit("\n", 1)[0].rstrip() if is_cut else entry.prompt
            first, gap, rest = prompt.partition("\n\n")
            head = styled((f"» {entry.author}", "bold magenta"), (f"  to {entry.agent}, {_when(entry)}", "dim"))
            return lines([head, styled((first, "bold"), gap, rest, ("\n▸ more" if is_cut else "", "dim"))])
        case AgentSaid():
            return Prose(entry.text)
        case AgentThought():
            thought = styled(arrow, (entry.text.strip(), "dim italic"))
            return thought if unfolded else cell(thought, width)
        case ToolCalled():
            shape, style = mark(entry.status)
            head = styled(arrow, (f"{shape} ", style), (_title(entry), "" if unfolded else "dim"))
            return Group(lines([head]), Padding(_inside(entry), (0, 0, 0, 4))) if unfolded else cell(head, width)
        case TurnEnded():
            cost = f" · {Spending.of([entry.usage]).describe()}" if entry.usage else ""
            return styled(badge(entry.status), (cost, "dim"), f" {entry.cause}" if entry.cause else "")
        case QuestionAsked():
            return styled((f"? {entry.text}", "yellow"))
        case _:
            return styled((f"! {entry.describe()}", "yellow"))


def _when(entry: Event) -> str:
    at = entry.at.astimezone()
    return f"{at:%H:%M}" if datetime.now(UTC) - at < timedelta(hours=12) else f"{at:%Y-%m-%d %H:%M}"


def _title(call: ToolCalled) -> str:
    """For one of poly's tools, its name and what it was given in words."""
    if not (call.mcp_tool or "").startswith("poly/"):
        return call.title
    words = []
    with suppress(ValueError, AttributeError):
        words = [value for value in json.loads(call.input or "{}").values() if isinstance(value, str)]
    return shorten(f"{str(call.mcp_tool).removeprefix('poly/').replace('_', ' ')} {': '.join(words)}", 200)


def _inside(call: ToolCalled) -> Text:
    diffs = (
        difflib.unified_diff((edit.old or "").splitlines(), edit.new.splitlines(), edit.path, edit.path, lineterm="")
        for edit in call.edits
    )
    parts = [*map("\n".join, diffs)] or [call.input or ""]
    return lines(_first_lines(part) for part in (*parts, call.output or "") if part.strip()) or styled("No output.")


def _first_lines(text: str) -> Text:
    every = text.rstrip().split("\n")
    rest = f"\n… and {len(every) - _MOST_LINES:,} more lines, in `poly log`" if len(every) > _MOST_LINES else ""
    return styled(command_or_diff("\n".join(line[:2000] for line in every[:_MOST_LINES])), (rest, "dim"))
