"""The functions and types of a source file, in any language that serves or calls an API."""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from ast_grep_py import SgNode, SgRoot


class _Language(NamedTuple):
    name: str
    functions: str
    types: str


_SCRIPT = "function_declaration generator_function_declaration method_definition function_expression arrow_function"
_TYPED = "class_declaration abstract_class_declaration interface_declaration type_alias_declaration enum_declaration"
_CLASSES = "class_declaration record_declaration enum_declaration"
_LANGUAGES = {
    ".py": _Language("python", "function_definition", "class_definition"),
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), _Language("javascript", _SCRIPT, "class_declaration")),
    **dict.fromkeys((".ts", ".mts", ".cts"), _Language("typescript", _SCRIPT, _TYPED)),
    ".tsx": _Language("tsx", _SCRIPT, _TYPED),
    ".go": _Language("go", "function_declaration method_declaration func_literal", "type_spec"),
    ".java": _Language("java", "method_declaration", _CLASSES),
    ".kt": _Language("kotlin", "function_declaration", "class_declaration"),
    ".cs": _Language("csharp", "method_declaration local_function_statement lambda_expression", _CLASSES),
    ".rb": _Language("ruby", "method singleton_method", "class"),
    ".php": _Language("php", "function_definition method_declaration anonymous_function", "class_declaration"),
    ".rs": _Language("rust", "function_item", "struct_item enum_item"),
}
_FAMILIES = ({"javascript", "typescript", "tsx"}, {"java", "kotlin"})
SOURCES = (*_LANGUAGES, ".vue", ".svelte", ".swift", ".dart", ".scala", ".ex", ".cc", ".cpp")
"""The files that are searched for words. Not all have an outline."""

_HOLDS_ITEMS = re.compile(
    r"module|program|source_file|compilation_unit|.*block|.*body(_statement)?|(declaration_|statement_)?list|array"
)
_WORD = re.compile(r"[A-Za-z_]\w*")


class Definition(NamedTuple):
    name: str
    node: SgNode
    is_type: bool


class Outline:
    def __init__(self, text: str, language: _Language) -> None:
        self._root = SgRoot(text, language.name).root()
        self._functions, self._types = language.functions.split(), language.types.split()

    @cached_property
    def definitions(self) -> list[Definition]:
        nodes = self._root.find_all(any=[{"kind": kind} for kind in self._functions + self._types])
        return [Definition(name, node, node.kind() in self._types) for node in nodes if (name := _name_of(node))]

    def statement_at(self, line: int) -> SgNode | None:
        """The innermost statement or member that holds the start of a line. A decorator stands for what it marks."""
        node, found = self._root, None
        while inner := next((child for child in node.named_children() if line in lines_of(child)), None):
            is_item = _HOLDS_ITEMS.fullmatch(node.kind()) and not _HOLDS_ITEMS.fullmatch(inner.kind())
            if is_item and not (found and lines_of(found).start == line):
                found = inner
            node = inner
        while found and found.kind() in ("decorator", "attribute_item", "comment") and (following := found.next()):
            found = following
        return found

    def function_at(self, line: int) -> SgNode | None:
        """The outermost one, since a callback belongs to the function that passes it."""
        nodes = self._root.find_all(any=[{"kind": kind} for kind in self._functions])
        return next((node for node in nodes if line in lines_of(node)), None)

    def has_function(self, node: SgNode) -> bool:
        return node.kind() in self._functions or node.find(any=[{"kind": kind} for kind in self._functions]) is not None

    def tokens(self, node: SgNode, *, methods: bool = True) -> Iterator[tuple[int, str]]:
        """With their lines. Comments, docstrings, layout and the kind of quotes make no difference to them."""
        pending = [node]
        while pending:
            node = pending.pop()
            kind, children = node.kind(), node.children()
            if _is_remark(node) or kind in (",", ";") or (not methods and kind in self._functions):
                continue
            if children and "string" not in kind:
                # Where indentation makes the blocks, only this tells a line that has left one.
                if kind == "block":
                    yield 0, str(sum(not _is_remark(child) for child in children))
                pending += reversed(children)
            else:
                yield node.range().start.line + 1, node.text().replace("'", '"')

    def words(self, node: SgNode, *, methods: bool = True) -> set[str]:
        """Less a method's receiver, which all its siblings share."""
        receiver = node.field("receiver") if node.kind() in self._functions else None
        words = {word for _, token in self.tokens(node, methods=methods) for word in _WORD.findall(token)}
        return words.difference(_WORD.findall(receiver.text()) if receiver else ())


@lru_cache(maxsize=64)
def outline_of(path: str, text: str) -> Outline | None:
    language = _LANGUAGES.get(posixpath.splitext(path)[1])
    return Outline(text, language) if language and text else None


def may_call(path: str, other: str) -> bool:
    """Whether two files run in one program. A schema goes with code in any language."""
    one, two = (_LANGUAGES.get(posixpath.splitext(file)[1]) for file in (path, other))
    return not (one and two) or one == two or any({one.name, two.name} <= family for family in _FAMILIES)


def lines_of(node: SgNode) -> range:
    span = node.range()
    return range(span.start.line + 1, span.end.line + 1 + (span.end.column > 0))


def _name_of(node: SgNode) -> str | None:
    """Its own, or that of the variable or the key that it is given to, perhaps through a wrapper."""
    named = (child for child in node.named_children() if child.kind() in ("simple_identifier", "type_identifier"))
    if name := node.field("name") or (next(named, None) if node.kind().endswith("_declaration") else None):
        return name.text()
    holder = node.parent()
    if holder and holder.kind() == "arguments" and (call := holder.parent()):
        holder = call.parent()
    if holder and holder.kind() in ("variable_declarator", "pair", "assignment_expression", "public_field_definition"):
        name = holder.field("name") or holder.field("key") or holder.field("left")
    return name.text().rpartition(".")[2].strip("'\"") if name else None


def _is_remark(node: SgNode) -> bool:
    is_docstring = node.kind() == "expression_statement" and [one.kind() for one in node.children()] == ["string"]
    return is_docstring or "comment" in node.kind()
