"""One view of Python, JavaScript, TypeScript and Go source: its calls, and what its names are bound to."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from ast_grep_py import SgNode, SgRoot


@dataclass(frozen=True)
class Grammar:
    """A language's names for the nodes that matter here."""

    call: str
    member: tuple[str, str, str]
    """The kind of `a.b`, and the fields of its two sides."""
    bindings: dict[str, tuple[str, str]]
    """Each kind that binds a name, and the fields of the name and the value."""
    functions: tuple[str, ...]
    strings: tuple[str, ...]


_PYTHON = Grammar(
    "call",
    ("attribute", "object", "attribute"),
    {"assignment": ("left", "right"), "as_pattern": ("alias", ""), "default_parameter": ("name", "value")},
    ("function_definition", "lambda"),
    ("string",),
)
_SCRIPT = Grammar(
    "call_expression",
    ("member_expression", "object", "property"),
    {"variable_declarator": ("name", "value"), "assignment_expression": ("left", "right")},
    ("function_declaration", "function_expression", "arrow_function", "method_definition"),
    ("string", "template_string"),
)
_GO = Grammar(
    "call_expression",
    ("selector_expression", "operand", "field"),
    {
        "short_var_declaration": ("left", "right"),
        "assignment_statement": ("left", "right"),
        "const_spec": ("name", "value"),
        "var_spec": ("name", "value"),
    },
    ("function_declaration", "method_declaration", "func_literal"),
    ("interpreted_string_literal", "raw_string_literal"),
)
GRAMMARS = {"python": _PYTHON, "javascript": _SCRIPT, "typescript": _SCRIPT, "tsx": _SCRIPT, "go": _GO}
_WRAPPERS = {"await", "await_expression", "parenthesized_expression", "as_expression", "non_null_expression"}


@dataclass(frozen=True)
class Call:
    node: SgNode
    receiver: SgNode | None
    name: str
    arguments: list[SgNode]
    line: int

    def argument(self, position: int | None, *keywords: str) -> SgNode | None:
        """The argument given by keyword, as a key of an object of options, or else at `position`."""
        for argument in self.arguments:
            for option in parts(argument) if argument.kind() == "object" else [argument]:
                if option.kind() == "shorthand_property_identifier" and option.text() in keywords:
                    return option
                if option.kind() in ("keyword_argument", "pair") and parts(option)[0].text().strip("'\"") in keywords:
                    return option.field("value")
        plain = [argument for argument in self.arguments if argument.kind() not in ("keyword_argument", "object")]
        return plain[position] if position is not None and position < len(plain) else None


@dataclass(frozen=True)
class Binding:
    value: SgNode
    function: SgNode | None


class SourceFile:
    """Parsed only when something asks for its tree, since most files are ruled out by their text."""

    def __init__(self, text: str, language: str) -> None:
        self.text = text
        self.language = language

    @property
    def grammar(self) -> Grammar:
        return GRAMMARS[self.language]

    @cached_property
    def root(self) -> SgNode:
        return SgRoot(self.text, self.language).root()

    def mentions(self, *words: str) -> bool:
        return any(word in self.text for word in words)

    def nodes(self, *kinds: str) -> list[SgNode]:
        return self.root.find_all(any=[{"kind": kind} for kind in kinds])

    def calls(self, *names: str) -> Iterator[Call]:
        """Calls of functions and methods with these names."""
        for node in self._calls:
            callee = node.field("function")
            if callee and callee.text().endswith(names) and (call := self.as_call(node)) and call.name in names:
                yield call

    def as_call(self, node: SgNode | None) -> Call | None:
        node = node and unwrap(node)
        if not node or node.kind() not in (self.grammar.call, "new_expression"):
            return None
        callee, arguments = node.field("function") or node.field("constructor"), node.field("arguments")
        if not callee:
            return None
        receiver, name = self.split_member(unwrap(callee))
        return Call(node, receiver, name.text(), parts(arguments) if arguments else [], line_of(name))

    def split_member(self, node: SgNode) -> tuple[SgNode | None, SgNode]:
        """The two sides of `a.b`. Anything else has no left side."""
        kind, left, right = self.grammar.member
        return (node.field(left), node.field(right) or node) if node.kind() == kind else (None, node)

    def binding(self, name: SgNode) -> Binding | None:
        """The nearest earlier assignment that is in scope, or else the first later one."""
        start = name.range().start.index
        is_attribute = "." in name.text()
        visible = [
            binding
            for binding in self._bindings.get(name.text(), ())
            if not _holds(binding.value, start)
            and (is_attribute or binding.function is None or _holds(binding.function, start))
        ]
        earlier = [binding for binding in visible if binding.value.range().start.index < start]
        return earlier[-1] if earlier else next(iter(visible), None)

    def value(self, node: SgNode) -> SgNode:
        """What a name is bound to. Any other node is its own value."""
        return binding.value if (binding := self.binding(node)) else unwrap(node)

    def function_around(self, node: SgNode) -> SgNode | None:
        return next((outer for outer in node.ancestors() if outer.kind() in self.grammar.functions), None)

    @cached_property
    def _calls(self) -> list[SgNode]:
        return self.nodes(self.grammar.call)

    @cached_property
    def _bindings(self) -> dict[str, list[Binding]]:
        found = defaultdict(list)
        for node in self.nodes(*self.grammar.bindings):
            name_field, value_field = self.grammar.bindings[node.kind()]
            name, value = node.field(name_field), node.field(value_field) if value_field else node.child(0)
            if name and value:
                found[unwrap(name).text()].append(Binding(unwrap(value), self.function_around(node)))
        return found


def parts(node: SgNode) -> list[SgNode]:
    return [child for child in node.named_children() if child.kind() != "comment"]


def unwrap(node: SgNode) -> SgNode:
    """The expression inside brackets, `await` and casts. Of several values, the first."""
    while (node.kind() in _WRAPPERS or node.kind() == "expression_list") and (inner := parts(node)):
        node = inner[0]
    return node


def line_of(node: SgNode) -> int:
    return node.range().start.line + 1


def _holds(node: SgNode, index: int) -> bool:
    span = node.range()
    return span.start.index <= index < span.end.index
