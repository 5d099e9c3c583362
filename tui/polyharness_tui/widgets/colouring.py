"""The colours of a diff: its language's syntax, a tint for each side, and a stronger one for the words that changed."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import groupby
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from rich.text import Text

from polyharness.base.text import printable
from polyharness.review.lines import DiffLine

if TYPE_CHECKING:
    from pygments.lexer import Lexer

# By how a token's type begins, the most specific first.
_SYNTAX = {
    "Comment": "dim italic",
    "Literal.String": "yellow",
    "Literal.Number": "cyan",
    "Keyword.Type": "cyan",
    "Keyword.Constant": "cyan",
    "Keyword": "magenta",
    "Operator.Word": "magenta",
    "Name.Function": "blue",
    "Name.Class": "blue",
    "Name.Tag": "blue",
    "Name.Decorator": "blue",
    "Name.Builtin": "cyan",
    "Name.Attribute": "cyan",
    "Generic.Heading": "bold",
    "Generic.Subheading": "bold",
}
# By whether the theme is dark, and by sign: for the line, and for a changed word.
_TINTS = {
    (True, "+"): ("on #182b22", "bold on #23583a"),
    (True, "-"): ("on #331d23", "bold on #6e2b35"),
    (False, "+"): ("on #e4f6e8", "bold on #a9e4b7"),
    (False, "-"): ("on #fdeaec", "bold on #f7b9bf"),
}
_WORD = re.compile(r"\w+|\s+|.")
_LONGEST_LINE = 500
"""Past it a line is generated, and a lexer can take very long over it."""
_LINES_TRIED = 4
_ALIKE = 0.5


def as_shown(line: DiffLine) -> str:
    return printable(line.text).expandtabs(4)


def tint(sign: str, *, dark: bool) -> str:
    return _TINTS.get((dark, sign), ("", ""))[0]


def coloured(lines: Sequence[DiffLine], path: str, *, dark: bool) -> list[Text]:
    """The text of each of some neighbouring lines. The first call for a language is slow: see `lexer_for`."""
    texts = [Text(as_shown(line), end="") for line in lines]
    if lexer := lexer_for(path):
        for side in ("-", "+"):
            on_side = [
                at for at, line in enumerate(lines) if line.sign in (side, " ") and len(texts[at]) <= _LONGEST_LINE
            ]
            for row, style, start, end in _tokens(lexer, [texts[at].plain for at in on_side]):
                if side == "+" or lines[on_side[row]].sign == "-":
                    texts[on_side[row]].stylize(style, start, end)
    for pair in _edits(lines, texts):
        for at, spans in pair:
            for start, end in spans:
                texts[at].stylize(_TINTS[dark, lines[at].sign][1], start, end)
    return texts


def lexer_for(path: str) -> "Lexer | None":
    """Call it in a thread before drawing."""
    return _lexer(PurePosixPath(path).name)


@lru_cache(maxsize=256)
def _lexer(name: str) -> "Lexer | None":
    from pygments.lexers import find_lexer_class_for_filename

    kind = find_lexer_class_for_filename(name)
    return kind(stripnl=False) if kind else None


def _tokens(lexer: "Lexer", rows: Sequence[str]) -> Iterator[tuple[int, str, int, int]]:
    """The row, the style and the columns of each."""
    row = column = 0
    for _, kind, value in lexer.get_tokens_unprocessed("\n".join(rows) + "\n"):
        style = _style_of(str(kind))
        for number, piece in enumerate(value.split("\n")):
            row, column = (row + 1, 0) if number else (row, column)
            if style and piece and row < len(rows):
                yield row, style, column, column + len(piece)
            column += len(piece)


@lru_cache(maxsize=512)
def _style_of(kind: str) -> str:
    return next((style for start, style in _SYNTAX.items() if kind.startswith(f"Token.{start}")), "")


def _edits(lines: Sequence[DiffLine], texts: Sequence[Text]) -> Iterator[list[tuple[int, list[tuple[int, int]]]]]:
    """Each removed line with the added one that it became, and the columns at which they differ."""
    for is_change, run in groupby(range(len(lines)), key=lambda at: lines[at].sign in ("+", "-")):
        words = {at: _WORD.findall(texts[at].plain) for at in run if is_change and len(texts[at]) <= _LONGEST_LINE}
        added = [at for at in words if lines[at].sign == "+"]
        for old in (at for at in words if lines[at].sign == "-"):
            matches = {
                new: SequenceMatcher(None, words[old], words[new], autojunk=False) for new in added[:_LINES_TRIED]
            }
            likeness = {new: _likeness(match, words[old], words[new]) for new, match in matches.items()}
            if likeness and likeness[new := max(likeness, key=likeness.__getitem__)] >= _ALIKE:
                changes = [one for one in matches[new].get_opcodes() if one[0] != "equal"]
                yield [
                    (old, [_columns(words[old], one[1], one[2]) for one in changes]),
                    (new, [_columns(words[new], one[3], one[4]) for one in changes]),
                ]
                added = added[added.index(new) + 1 :]


def _likeness(match: SequenceMatcher[str], old: Sequence[str], new: Sequence[str]) -> float:
    """How much of the shorter line is in the other. Spaces do not count, since any two lines share those."""

    def size(words: Sequence[str]) -> int:
        return sum(len(word.strip()) for word in words)

    same = sum(size(old[block.a : block.a + block.size]) for block in match.get_matching_blocks())
    return same / max(1, min(size(old), size(new)))


def _columns(words: Sequence[str], start: int, end: int) -> tuple[int, int]:
    return sum(map(len, words[:start])), sum(map(len, words[:end]))
