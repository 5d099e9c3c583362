"""A shell command as the programs that it runs. One that could mean anything more than it says is not read at all."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_LONGEST = 4000
_GROUPS = ("program", "list", "pipeline", "redirected_statement")
_OPERATORS = ("&&", "||", "|", ";")
# The grammar and the shells disagree about control characters, odd spaces and a backslash at a line's edge.
_DISPUTED = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]|[^\S \t\n]|\\\n|\n\\")
_BARE = re.compile(r"[\w@%+=:,./^~*?-]+")
_EXPANDS = re.compile(r"^[~=^]|[=:]~")
_HARMLESS_REDIRECTION = re.compile(r"[12]?> ?/dev/null|2>&1")


@dataclass(frozen=True)
class ShellCall:
    """A command as an agent asks to run it."""

    text: str
    folder: str | None = "."
    """Where it starts, from the agent's own folder. None if that is not known."""


@dataclass(frozen=True)
class Word:
    text: str
    is_glob: bool = False


@dataclass(frozen=True)
class SimpleCommand:
    words: list[Word]
    before: str
    after: str
    """The operators on either side. A new line, and either end of the text, counts as `;`."""


class _UnreadError(Exception):
    pass


def simple_commands(text: str) -> list[SimpleCommand] | None:
    """None unless it is only literal words, joined by `&&`, `||`, `|` and `;`, with no file redirected to or from."""
    from ast_grep_py import SgRoot

    if len(text) > _LONGEST or _DISPUTED.search(text) or not text.replace("\n", "").replace("\t", "").isprintable():
        return None
    try:
        pieces = list(_pieces(SgRoot(text, "bash").root(), text))
    except (_UnreadError, ValueError, RecursionError):
        return None
    if not pieces or isinstance(pieces[0], str) or pieces[-1] in _OPERATORS[:3]:
        return None
    operators = [";", *(piece if isinstance(piece, str) else ";" for piece in pieces), ";"]
    return [
        SimpleCommand(piece, operators[place], operators[place + 2])
        for place, piece in enumerate(pieces)
        if not isinstance(piece, str)
    ]


def _pieces(root: "SgNode", text: str) -> Iterator[list[Word] | str]:
    """Commands and operators. Nothing but spaces may lie between them, so the grammar can have skipped nothing."""
    end, is_open = 0, False
    for node in _flat(root):
        gap, end = text[end : node.range().start.index], node.range().end.index
        if gap.strip() or node.text() != text[node.range().start.index : end]:
            raise _UnreadError
        is_open = is_open and "\n" not in gap
        if node.kind() == "command" and not is_open:
            is_open = True
            yield _words(node, text)
        elif node.kind() in _OPERATORS and is_open and node.text():
            is_open = False
            yield node.kind()
        elif not (is_open and gap and node.kind() == "file_redirect" and _HARMLESS_REDIRECTION.fullmatch(node.text())):
            raise _UnreadError
    if text[end:].strip():
        raise _UnreadError


def _flat(node: "SgNode") -> Iterator["SgNode"]:
    if node.kind() in _GROUPS:
        for child in node.children():
            yield from _flat(child)
    else:
        yield node


def _words(command: "SgNode", text: str) -> list[Word]:
    name, *arguments = nodes = command.children()
    gaps = (text[one.range().end.index : other.range().start.index] for one, other in pairwise(nodes))
    if name.kind() != "command_name" or not all(gap and not gap.strip(" \t") for gap in gaps):
        raise _UnreadError
    words = [_word(node) for node in (*name.children(), *arguments)]
    # A second reader must find the same words.
    if [word.text for word in words] != shlex.split(command.text()) or words[0].is_glob or "=" in words[0].text:
        raise _UnreadError
    return words


def _word(node: "SgNode") -> Word:
    parts = node.children() if node.kind() == "concatenation" else [node]
    bare = [part.text() for part in parts if part.kind() in ("word", "number")]
    quoted = [part for part in parts if part.kind() not in ("word", "number")]
    if not all(_BARE.fullmatch(text) for text in bare) or not all(map(_is_literal, quoted)):
        raise _UnreadError
    is_glob = any("*" in text or "?" in text for text in bare)
    if _EXPANDS.search("".join(bare)) or (is_glob and quoted):
        raise _UnreadError
    (text,) = shlex.split(node.text())
    return Word(text, is_glob)


def _is_literal(quoted: "SgNode") -> bool:
    return quoted.kind() == "raw_string" or (quoted.kind() == "string" and not re.search("[$`]", quoted.text()))
