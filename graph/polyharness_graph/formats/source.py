"""Manifests that are programs. They are parsed, and never run."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from polyharness_graph.formats.text import MAX_DEPTH, TOO_DEEP, Located, UnreadableError

if TYPE_CHECKING:
    from ast_grep_py import SgNode

PROGRAM_BYTES = 500_000
"""A syntax tree takes about a hundred times its text."""


@dataclass(slots=True)
class Syntax:
    kind: str
    start: int
    end: int
    line: int
    source: str = field(repr=False)
    children: list["Syntax"] = field(default_factory=list)
    """Less punctuation and comments."""

    @property
    def text(self) -> Located:
        return Located.at(self.source[self.start : self.end], self.line, self.start)

    def child(self, *kinds: str) -> "Syntax | None":
        return next((child for child in self.children if child.kind in kinds), None)

    def all(self, kind: str) -> Iterator["Syntax"]:
        """At any depth, itself included."""
        if self.kind == kind:
            yield self
        for child in self.children:
            yield from child.all(kind)

    def fault(self) -> int | None:
        """The first line that is not valid. What lies around it has still been parsed."""
        return next((node.line for node in self.all("ERROR")), None)


def load_source(text: str, language: str) -> Syntax:
    from ast_grep_py import SgRoot

    def copy(node: "SgNode", depth: int) -> Syntax:
        place = node.range()
        if depth > MAX_DEPTH:
            raise UnreadableError(TOO_DEEP, place.start.line + 1)
        children = [copy(one, depth + 1) for one in node.children() if one.is_named() and "comment" not in one.kind()]
        return Syntax(node.kind(), place.start.index, place.end.index, place.start.line + 1, text, children)

    return copy(SgRoot(text, language).root(), 0)
