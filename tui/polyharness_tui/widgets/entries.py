"""How each entry of a conversation looks."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import ClassVar

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown
from rich.padding import Padding
from rich.syntax import Syntax
from rich.table import Column, Table
from rich.text import Text

from polyharness.agents.cost import FREE, Spending
from polyharness.agents.edits import hunks_of
from polyharness.agents.images import with_short_marks
from polyharness.base.text import plural, printable, shorten
from polyharness.session.events import Event
from polyharness.session.events.rewind import Rewound
from polyharness.session.events.trace import (
    AgentSaid,
    AgentThought,
    ContextReset,
    PermissionDecided,
    TodosSet,
    ToolCalled,
)
from polyharness.session.events.turns import MessageSent, QuestionAnswered, QuestionAsked, TurnEnded, TurnStarted
from polyharness.session.events.verification import Verified
from polyharness.session.prompts import as_typed
from polyharness.session.timeline import repo_of
from polyharness.supervisor.conversation import VERDICT
from polyharness.supervisor.protocol import INTERRUPTION, LEAD, REJECTION
from polyharness_tui.look import Piece, badge, cell, change_size, lines, mark, person, styled
from polyharness_tui.widgets.drawing import MARKDOWN_THEME

_MOST_LINES = 200
_PREVIEW_LINES, _PREVIEW_CHANGES, _SHELL_LINES = 3, 8, 20
_PROMPT_CHARACTERS, _PROMPT_LINES = 400, 8
_FENCED = re.compile(r"(?ms)^(`{3,})\w*\n(.*?)\n?^\1$")
_TODO_MARKS = {"completed": ("✓", "green"), "in_progress": ("●", "blue")}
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


class ShellRan(Event):
    """A command that the person typed after `!`. It is on their screen, and in no log."""

    command: str
    status: str = "running"
    output: str = ""


@dataclass(frozen=True)
class Viewpoint:
    is_lead: bool = False
    folder: str = ""
    """Paths are shown from here."""
    is_dark: bool = True

    def is_foreign(self, entry: Event) -> bool:
        """Whether it is a repo agent's work, as the lead sees it."""
        return self.is_lead and repo_of(entry) is not None


def is_foldable(entry: Event) -> bool:
    is_long = isinstance(entry, TurnStarted | TurnEnded | MessageSent) and _is_long(text_of(entry))
    return is_long or isinstance(entry, ToolCalled | AgentThought | ShellRan | Verified)


def is_compact(entry: Event, view: Viewpoint) -> bool:
    """No blank line comes between two of these."""
    is_handed_out = isinstance(entry, TurnStarted) and view.is_foreign(entry)
    return is_handed_out or isinstance(entry, ToolCalled | AgentThought | Verified | QuestionAsked | QuestionAnswered)


def text_of(entry: Event) -> str:
    """To copy."""
    match entry:
        case TurnStarted():
            return as_typed(entry.prompt)
        case TurnEnded():
            return entry.answer or entry.cause or ""
        case ToolCalled():
            return "\n".join(line for edit in entry.edits for line in hunks_of(edit)) or _output(entry) or entry.title
        case ShellRan():
            return entry.output
    return getattr(entry, "text", None) or entry.describe()


def draw(entry: Event, width: int, view: Viewpoint, *, unfolded: bool) -> RenderableType:
    arrow = ("▾ " if unfolded else "▸ ", "dim")
    match entry:
        case TurnStarted() | MessageSent():
            return _message(entry, view, unfolded)
        case AgentSaid():
            return Prose(entry.text)
        case AgentThought():
            thought = styled(arrow, (entry.text.strip(), "dim italic"))
            return thought if unfolded else cell(thought, width)
        case ToolCalled():
            return (
                Padding(_call(entry, width - 2, view, unfolded), (0, 0, 0, 2))
                if entry.parent
                else _call(entry, width, view, unfolded)
            )
        case TurnEnded():
            return _ending(entry, view, unfolded)
        case Verified():
            return _verdict(entry, width, unfolded)
        case ShellRan():
            shape, style = mark(entry.status)
            head = lines([styled((f"{shape} ", style), (f"! {entry.command}", "bold"))])
            return Group(head, *_indented(_last_lines(entry.output, _MOST_LINES if unfolded else _SHELL_LINES)))
    return _remark(entry)


def _remark(entry: Event) -> RenderableType:
    match entry:
        case TodosSet():
            marks = (_TODO_MARKS.get(todo.status, ("○", "dim")) for todo in entry.todos)
            rows = (
                styled(one, (f" {todo.text}", "dim" * (one[0] == "✓")))
                for one, todo in zip(marks, entry.todos, strict=True)
            )
            return lines([("The agent's to-do list", "dim"), *rows])
        case QuestionAsked():
            return styled((f"? {entry.text}", "yellow"))
        case QuestionAnswered():
            return styled(("» ", "bold magenta"), (entry.text, "bold"))
        case Rewound():
            return styled((f"↶ {entry.author} {entry.describe()}", "bold magenta"))
        case PermissionDecided() if entry.reason.startswith(REJECTION):
            return styled(
                (f"» {person(entry.author.person)} rejected it", "bold magenta"),
                (entry.reason.removeprefix(REJECTION), "bold"),
            )
        case ContextReset():
            return styled((f"· {entry.describe()}", "dim"))
    return styled((f"! {entry.describe()}", "yellow"))


def _message(entry: TurnStarted | MessageSent, view: Viewpoint, unfolded: bool) -> RenderableType:
    text, author = _cut(with_short_marks(text_of(entry)), unfolded), entry.author
    to = (entry.repo if isinstance(entry, TurnStarted) else entry.to) or LEAD
    sender = (author.repo or LEAD) if author.agent else str(author)
    if view.is_lead and to != LEAD:
        row = Table.grid(Column(), Column(overflow="fold"), padding=(0, 1))
        row.add_row(styled(("»", "magenta")), styled((f"{sender} → {to}  ", "magenta"), text))
        return row
    if isinstance(entry, TurnStarted) and author.agent and to == LEAD:
        return styled(("» The lead is given the repo agents' results.", "dim"))
    first, gap, rest = text.partition("\n\n")
    how = "mid-turn, " * (isinstance(entry, MessageSent) and not author.agent)
    how += "plan only, " * (isinstance(entry, TurnStarted) and entry.prompt != as_typed(entry.prompt))
    head = styled((f"» {sender} → {to}", "bold magenta"), (f"  {how}{_when(entry)}", "dim"))
    return lines([head, styled((first, "bold"), gap, rest)])


def _ending(entry: TurnEnded, view: Viewpoint, unfolded: bool) -> RenderableType:
    spent = Spending.of([entry.usage])
    money = [spent.describe_usd()] if spent.usd else []
    figures = [*money, *([f"{spent.describe_tokens()} tokens"] if spent.tokens else [])] if entry.usage != FREE else []
    cost = "".join(f" · {figure}" for figure in figures)
    is_interrupted, who = entry.cause == INTERRUPTION, f"{entry.repo} " * view.is_foreign(entry)
    state = badge(entry.status, who + ("interrupted" if is_interrupted else entry.status))
    head = lines([styled(state, (cost, "dim"), f" {entry.cause}" if entry.cause and not is_interrupted else "")])
    return Group(head, Padding(Prose(_cut(entry.answer, unfolded)), (0, 0, 0, 2))) if who and entry.answer else head


def _verdict(entry: Verified, width: int, unfolded: bool) -> RenderableType:
    head = lines([styled("  ", badge(entry.verdict, f"{entry.repo}: {entry.verdict.replace('_', ' ')}"))])
    why = [entry.reason] if unfolded or entry.verdict != "pass" or entry.owners else []
    failures = (
        entry.new_failures if unfolded else [_ends_of(test, width - 4) for test in entry.new_failures[:_PREVIEW_LINES]]
    )
    return Group(head, *_indented(lines((line, "dim") for line in (*why, *failures))))


def _call(call: ToolCalled, width: int, view: Viewpoint, unfolded: bool) -> RenderableType:
    shape, style = mark(call.status)
    start = styled(("▾ " if unfolded else "▸ ", "dim"), (f"{shape} ", style))
    if call.edits and call.status != "failed":
        return _edit(call, start, width, view, unfolded)
    title = _title(call).replace(f"{view.folder}/", "") if view.folder else _title(call)
    head = styled(start, (title, style if call.tool == VERDICT else "" if unfolded else "dim"))
    if unfolded:
        arguments = "" if call.input == f"command: {call.title}" else call.input or ""
        parts = [_last_lines(part, _MOST_LINES) for part in (arguments, _output(call)) if part.strip()]
        return Group(lines([head]), *_indented(lines(parts) or styled("No output.")))
    has_preview = call.tool != VERDICT and (call.status == "failed" or (call.tool == "execute" and not call.mcp_tool))
    preview = _last_lines(_output(call) * has_preview, _PREVIEW_LINES, width - 4)
    return Group(lines([cell(head, width)]), *_indented(preview))


def _edit(call: ToolCalled, start: Text, width: int, view: Viewpoint, unfolded: bool) -> RenderableType:
    from polyharness_tui.widgets.patch import Patch, numbered

    changes = list(numbered(line for edit in call.edits for line in hunks_of(edit)))
    names = dict.fromkeys(edit.path.removeprefix(f"{view.folder}/") for edit in call.edits)
    size = change_size(*(sum(line.sign == sign for line in changes) for sign in "+-"))
    head = styled(start, "Edit ", (_ends_of(", ".join(names), width - size.cell_len - 11), "bold"), "  ", size)
    # While it waits, the request has the whole of it.
    wanted = changes if unfolded else [line for line in changes if line.sign in "+-" and call.status == "completed"]
    most, longest = (_MOST_LINES, 2000) if unfolded else (_PREVIEW_CHANGES, 200)
    shown = [replace(line, text=line.text[:longest]) for line in wanted[:most]]
    rest = styled((f"… {plural(len(wanted) - most, 'more line')}", "dim")) if len(wanted) > most else Text()
    patch = [Padding(Patch(shown, view.is_dark, call.edits[0].path), (0, 0, 0, 4))] if shown else []
    return Group(lines([head]), *patch, *_indented(rest))


def _indented(text: Text) -> list[RenderableType]:
    return [Padding(text, (0, 0, 0, 4))] if text else []


def _last_lines(text: str, most: int, width: int = 0) -> Text:
    """With a `width`, each is cut to it."""
    every = [line for line in text.rstrip().split("\n") if line.strip() or not width] if text.strip() else []
    most += len(every) == most + 1  # The note would take that line's room.
    rows: list[Piece] = [(f"… {plural(len(every) - most, 'line')} above", "dim")] if len(every) > most else []
    return lines([*rows, *(cell((line[:2000], "dim"), width) if width else line[:2000] for line in every[-most:])])


def _output(call: ToolCalled) -> str:
    """Without the Markdown and the tags that an agent wraps it in."""
    text = _FENCED.sub(r"\2", call.output or "") if (call.output or "").startswith("```") else call.output or ""
    return re.sub(r"</?tool_use_error>|^\(\w+ completed with no output\)$", "", text)


def _is_long(text: str) -> bool:
    return len(text) > _PROMPT_CHARACTERS or text.count("\n") > _PROMPT_LINES


def _cut(text: str, unfolded: bool) -> str:
    if unfolded or not _is_long(text):
        return text
    return "\n".join(text[:_PROMPT_CHARACTERS].split("\n")[:_PROMPT_LINES]).rstrip() + " … ▸ more"


def _ends_of(text: str, width: int) -> str:
    half = max(2, width // 2)
    return text if len(text) <= width else f"{text[: half - 1]}…{text[-half:]}"


def _when(entry: Event) -> str:
    at = entry.at.astimezone()
    return f"{at:%H:%M}" if datetime.now(UTC) - at < timedelta(hours=12) else f"{at:%Y-%m-%d %H:%M}"


def _title(call: ToolCalled) -> str:
    """For one of poly's tools, its name and what it was given in words."""
    if not (call.mcp_tool or "").startswith("poly/"):
        return call.title
    name = str(call.mcp_tool).removeprefix("poly/").replace("_", " ")
    given = re.sub(r"\Aserver: .*\ntool: .*\n?(arguments: )?", "", call.input or "")  # As Codex wraps them.
    words = [] if name == "set plan" else re.split(r"(?m)^\w+: ", given)
    return shorten(f"{name} {': '.join(filter(None, map(str.strip, words)))}", 200)
