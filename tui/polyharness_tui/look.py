"""How things are drawn. All text goes through `styled`, so that nobody's text is read as markup or escapes."""

from collections import Counter
from collections.abc import Iterable

from rich.text import Text

from polyharness.base.errors import PolyError
from polyharness.base.text import printable

Piece = str | tuple[str, str] | Text
"""Text, or text with a style such as "bold red". Each theme has its own shade of the named colours."""

_MARKS = {
    ("✓", "green"): ("pass", "passed", "done", "completed", "ready", "merged", "landed", "moved", "current"),
    ("●", "blue"): ("working", "running", "in_progress"),
    ("◐", "blue"): ("starting", "waiting", "pending", "queued", "waiting_on_upstream"),
    ("?", "bold yellow"): ("asking",),
    ("!", "yellow"): ("stalled", "paused", "flaky", "inconclusive", "untested", "no_checks", "stale"),
    ("○", "dim"): ("idle", "open", "shared", "skipped", "not_merged"),
    ("·", "dim"): ("closed", "cancelled", "unchanged"),
    ("»", "magenta"): ("elsewhere",),
}
_MARK_OF = {state: mark for mark, states in _MARKS.items() for state in states}


def styled(*pieces: Piece) -> Text:
    text = Text(end="")
    for piece in pieces:
        if isinstance(piece, Text):
            text.append_text(piece)
        else:
            words, style = (piece, "") if isinstance(piece, str) else piece
            text.append(printable(words).expandtabs(4), style or None)
    return text


def lines(rows: Iterable[Piece]) -> Text:
    return Text("\n").join(styled(row) for row in rows)


def mark(state: str) -> tuple[str, str]:
    """A shape as well as a colour. A state that is not known to be harmless is shown as a failure."""
    return _MARK_OF.get(state, ("✗", "red"))


def key_name(name: str) -> tuple[str, str]:
    return name, "bold blue"


def badge(state: str, label: str | None = None) -> Text:
    shape, style = mark(state)
    return styled((f"{shape} {label or state.replace('_', ' ')}", style))


def tally(states: Iterable[str]) -> Text:
    """As in ✓2 ✗1."""
    return Text(" ").join(styled((f"{shape}{n}", style)) for (shape, style), n in Counter(map(mark, states)).items())


def change_size(added: int, removed: int) -> Text:
    return styled((f"+{added}", "green"), " ", (f"-{removed}", "red"))


def cell(piece: Piece, width: int, *, right: bool = False) -> Text:
    """One line of exactly `width` columns."""
    text = styled(piece)
    if "\n" in text.plain:
        text.plain = text.plain.replace("\n", " ")
    text.truncate(max(width, 1), overflow="ellipsis")
    text.align("right" if right else "left", max(width, 1))
    return text


def spread(left: Piece, right: Piece, width: int) -> Text:
    """Both ends of one line. The left gives way."""
    end = styled(" ", right)
    return styled(cell(left, width - end.cell_len), end)


def diff_style(line: str) -> str:
    return "dim" if line.startswith(("+++ ", "--- ")) else {"+": "green", "-": "red", "@": "cyan"}.get(line[:1], "")


def failure(error: PolyError) -> Text:
    return styled((error.message, "red"), (f"\n{error.hint}" if error.hint else "", "dim"))


def person(author: str) -> str:
    return author.partition(" <")[0]
