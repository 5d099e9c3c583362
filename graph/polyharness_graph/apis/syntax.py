"""One view of source in any language: its calls, its annotations, and what its names are bound to."""

import bisect
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice
from typing import NamedTuple

from ast_grep_py import SgNode, SgRoot

from polyharness_graph.apis.grammars import (
    ARGUMENT_LISTS,
    CHOICES,
    GRAMMARS,
    HOLDERS,
    MEMBERS,
    PAIRS,
    RECORDS,
    WRAPPERS,
    Grammar,
)
from polyharness_graph.apis.signs import SIGNS, Sign, as_ascii, is_found

_CALLED_BACKWARDS = re.compile(r"[(<{\]] ?(\w+)")
_ANNOTATION = re.compile(r"@(\w+)")
_WORD = re.compile(r"\w+")
_OWN = re.compile(r"^(?:\$?this|self|static|cls)(?:\.|->|::)|^[$@]+")
_BLOCK = re.compile(r"block|body|case|default|if_statement|else|statement_list")
_BODIES = {"block", "statement_block", "compound_statement", "function_body", "statements", "body_statement"}
_BODIES |= {"statement_list", "expression_statement", "return_statement", "jump_expression", "lambda_literal"}
_BLOCKS = {"do_block", "block", "annotated_lambda"}
_TYPE_AFTER = re.compile(r"(?:\??: ?| \*?)((?:[a-z]\w*\.)?[A-Z]\w+)")
_TYPE_BEFORE = re.compile(r"\b([A-Z]\w+)(?:<.*>)?\?? \$?$")
_LONGEST_CHAIN = 40
_MOST_USES = 30


@dataclass(frozen=True)
class Call:
    """A call, a constructor, a struct literal or an annotation."""

    node: SgNode
    receiver: SgNode | None
    name: str
    head: SgNode
    """The node of its name."""
    argument_lists: list[SgNode]

    @cached_property
    def arguments(self) -> list[SgNode]:
        """A block that follows the call is its last argument."""
        lists = (listed for listed in self.argument_lists if listed.kind() != "type_arguments")
        return [unwrap(one) for listed in lists for one in ([listed] if listed.kind() in _BLOCKS else parts(listed))]

    @property
    def line(self) -> int:
        return line_of(self.head)

    @property
    def tail(self) -> str:
        """Its text from its name on."""
        return self.node.text()[start_of(self.head) - start_of(self.node) :]

    @property
    def types(self) -> list[str]:
        """Its type arguments, less their namespaces."""
        found = re.match(r"[\w.]+<([^()]*)>", self.tail)
        return re.findall(r"(\w+)\s*(?:[,<>]|$)", found[1]) if found else []


class Binding(NamedTuple):
    name: str
    value: SgNode
    node: SgNode


class _Variable(NamedTuple):
    binding: Binding
    value: range
    scope: range | None
    """That of the function around it."""


class SourceFile:
    """Parsed only when something asks for its tree, since most files are ruled out by their text."""

    def __init__(self, text: str, language: str) -> None:
        self.text = text
        self.language = language
        self._searched = {"": True}
        self._calls: dict[SgNode, Call | None] = {}
        self._variables: dict[str, list[_Variable]] = {}
        self._types: dict[str, str] = {}

    @cached_property
    def root(self) -> SgNode:
        return SgRoot(self.text, self.language).root()

    @property
    def is_parsed(self) -> bool:
        return "root" in vars(self)

    @cached_property
    def called_words(self) -> frozenset[str]:
        """Every word that may be the name of a call or an annotation."""
        if self.language == "ruby":
            return frozenset(_WORD.findall(self.text))
        # Read backwards, the pattern starts with a bracket, and the search skips all that lies between.
        called = {word[::-1] for word in set(_CALLED_BACKWARDS.findall(self.text[::-1]))}
        return frozenset(called.union(_ANNOTATION.findall(self.text)))

    @cached_property
    def lowered(self) -> str:
        return self.text.lower()

    def shows(self, sign: Sign) -> bool:
        """It costs nothing to ask, whereas `mentions` and `holds` go through the text."""
        return sign.pattern in self._signs

    def mentions(self, *words: str) -> bool:
        return any(word in self.text for word in words)

    def holds(self, pattern: str) -> bool:
        """Whether the pattern is found in the text, in lower case. It can have no look-around."""
        if pattern not in self._searched:
            self._searched[pattern] = is_found(pattern, self._lowered_ascii)
        return self._searched[pattern]

    def nodes(self, kinds: str) -> list[SgNode]:
        wanted = set(kinds.split())
        if wanted <= _kinds(self.language, *Grammar._fields):
            return [node for kind, node in self._outline if kind in wanted] if wanted else []
        return self._search(wanted)

    def is_a(self, node: SgNode, group: str) -> bool:
        """`group` is a field of the grammar."""
        return node.kind() in _kinds(self.language, group)

    def around(self, node: SgNode, group: str) -> Iterator[SgNode]:
        kinds = _kinds(self.language, group)
        return (outer for outer in node.ancestors() if outer.kind() in kinds)

    def class_name(self, node: SgNode) -> str:
        return next(map(name_of, self.around(node, "classes")), "")

    @cached_property
    def calls(self) -> list[Call]:
        return list(filter(None, map(self._call, self._call_nodes)))

    def calls_named(self, names: Collection[str]) -> Iterator[Call]:
        """Taking a call apart is slow, and the text of most shows that it has none of these names."""
        likely = (node for node in self._call_nodes if any(map(node.text().__contains__, names)))
        return (call for call in map(self._call, likely) if call and call.name in names)

    @cached_property
    def _call_nodes(self) -> list[SgNode]:
        return self.nodes(GRAMMARS[self.language].calls)

    def as_call(self, node: SgNode | None) -> Call | None:
        node = node and unwrap(node)
        return self._call(node) if node and self.is_a(node, "calls") else None

    def chain(self, call: Call) -> Iterator[Call]:
        """The call, and those that it is made on: `c`, `b` and `a` for `a().b().c()`."""
        link: Call | None = call
        for _ in range(_LONGEST_CHAIN):
            if link:
                yield link
                link = self.as_call(link.receiver)

    def later_links(self, call: Call) -> Iterator[Call]:
        """The calls that are made on this one."""
        for outer in self.around(call.node, "calls"):
            if start_of(outer) != start_of(call.node) or not (link := self._call(outer)):
                return
            yield link

    @cached_property
    def annotations(self) -> list[Call]:
        """Those of classes and functions."""
        found = []
        for node in self.nodes(GRAMMARS[self.language].annotations):
            if not any("parameter" in outer.kind() for outer in node.ancestors()[:3]):
                inner = next((part for part in parts(node) if "invocation" in part.kind() or self.as_call(part)), node)
                found.append(_call(inner))
        return list(filter(None, found))

    def annotated_by(self, annotation: Call) -> SgNode | None:
        """Grammars differ in where they hang an annotation, but the name of what it is about always comes next."""
        place = bisect.bisect(self.definitions, start_of(annotation.node), key=lambda definition: definition[0])
        return self.definitions[place][1] if place < len(self.definitions) else None

    @cached_property
    def definitions(self) -> list[tuple[int, SgNode]]:
        """The classes and functions that have a name, each with where that stands."""
        grammar = GRAMMARS[self.language]
        named = ((_name_node(node), node) for node in self.nodes(f"{grammar.functions} {grammar.classes}"))
        return sorted(((start_of(name), node) for name, node in named if name), key=lambda definition: definition[0])

    def argument(self, call: Call, where: str) -> SgNode | None:
        """`where` lists keywords and a position, as in `url uri 0`. A keyword can be a key of an object of options."""
        if where == "receiver":
            return call.receiver
        wanted = where.split()
        if keywords := [word for word in wanted if word[-1].isalpha()]:
            options = dict(self.options(call.arguments))
            if keyword := next((word for word in keywords if word in options), None):
                return options[keyword]
        plain = [node for node in call.arguments if not as_pair(node)]
        for position in (int(word) for word in wanted if word[-1].isdigit()):
            if -len(plain) <= position < len(plain) and plain[position].kind() not in ("object", "dictionary"):
                return plain[position]
        return None

    def options(self, nodes: list[SgNode], depth: int = 0) -> Iterator[tuple[str, SgNode]]:
        """Keyword arguments, and the entries of the objects among `nodes`, by their folded names."""
        for node in nodes:
            if pair := as_pair(node):
                yield folded(pair[0].text()), pair[1]
            elif node.kind() == "shorthand_property_identifier":
                yield folded(node.text()), node
            elif not depth and (record := self.value(node)).kind() in RECORDS:
                yield from self.options(parts(record), 1)

    @cached_property
    def bindings(self) -> list[Binding]:
        return list(filter(None, map(_binding, self.nodes(GRAMMARS[self.language].bindings))))

    def binding(self, use: SgNode, name: str = "") -> Binding | None:
        """The nearest earlier assignment that is in scope, or else the first later one. A parameter hides both."""
        name, start = name or use.text(), start_of(use)
        candidates = [one for one in self._variables_named(own_name(name)) if start not in one.value]
        visible = [one for one in candidates if one.scope and start in one.scope]
        if candidates and not visible and not self.parameter(use, name):
            # A field that one method sets is seen by the others, and several languages need no `this` for that.
            visible = [one for one in candidates if not one.scope or "assignment" in one.binding.node.kind()]
            if self.language in ("python", "ruby", "php", "go"):
                visible = [one for one in candidates if not one.scope or re.search(r"[.>@]", one.binding.name)]
        earlier = [one for one in visible if one.value.start < start]
        return next((one.binding for one in earlier[-1:] or visible), None)

    def parameter(self, use: SgNode, name: str = "") -> tuple[SgNode, int] | None:
        """The function whose parameter this is, and its position."""
        name = (name or use.text()).lstrip("$")
        for function in self.around(use, "functions") if name.isidentifier() else ():
            if name in (names := parameters_of(function)):
                return function, names.index(name)
        return None

    def value(self, node: SgNode) -> SgNode:
        """What a name is bound to. Any other node is its own value."""
        node = unwrap(node)
        is_name = node.kind() in MEMBERS or node.kind().endswith(("identifier", "name", "variable"))
        return binding.value if is_name and (binding := self.binding(node)) else node

    def alternatives(self, node: SgNode) -> list[SgNode]:
        """The branches of a conditional expression, or what the branches before a variable's use assign to it."""
        return [branch for value in self._last_assigned(node) for branch in self._branches(value)]

    def _branches(self, node: SgNode) -> list[SgNode]:
        if (node := unwrap(node)).kind() not in CHOICES:
            return [node]
        branches = parts(node)[::2] if self.language == "python" else parts(node)[1:]
        return [one for branch in branches for one in self._branches(branch)]

    def _last_assigned(self, node: SgNode) -> list[SgNode]:
        if (value := self.value(node)) == unwrap(node):
            return [node]
        start, found = start_of(node), []
        for one in reversed(self._variables_named(own_name(unwrap(node).text()))):
            if one.scope and start in one.scope and one.value.stop <= start:
                found.append(one.binding.value)
                block = next((up for up in one.binding.node.ancestors() if _BLOCK.search(up.kind())), None)
                if block is None or start in _span(block):  # It always runs, and so hides the earlier ones.
                    break
        return found[::-1] or [value]

    def function_named(self, name: str) -> SgNode | None:
        return self._functions.get(name)

    def result_of(self, function: SgNode) -> SgNode | None:
        """The expression with which a function ends."""
        node = function.field("body") or next(reversed(parts(function)), None)
        while node and node.kind() in _BODIES:
            node = next(reversed(parts(node)), None)
        return node and unwrap(node)

    def type_of(self, name: str) -> str:
        """The type with which a variable is declared, going by the text."""
        if (name := own_name(name)) not in self._types:
            is_typed = name.isidentifier() and self.language not in ("javascript", "ruby")
            self._types[name] = _declared_type(name, self.text) if is_typed else ""
        return self._types[name]

    @cached_property
    def _signs(self) -> frozenset[str]:
        return SIGNS.found_in(as_ascii(self.text))

    @cached_property
    def _lowered_ascii(self) -> bytes:
        return as_ascii(self.text).lower()

    def _call(self, node: SgNode) -> Call | None:
        if node not in self._calls:
            self._calls[node] = _call(node)
        return self._calls[node]

    def _search(self, kinds: Collection[str]) -> list[SgNode]:
        return self.root.find_all(any=[{"kind": kind} for kind in kinds])

    @cached_property
    def _outline(self) -> list[tuple[str, SgNode]]:
        """One walk finds all that the grammar lists, in little more time than it would take for one kind."""
        return [(node.kind(), node) for node in self._search(_kinds(self.language, *Grammar._fields))]

    def _variables_named(self, name: str) -> list[_Variable]:
        if name not in self._variables:
            scopes = ((one, next(self.around(one.node, "functions"), None)) for one in self._assigned.get(name, ()))
            self._variables[name] = [
                _Variable(one, _span(one.value), _span(scope) if scope else None) for one, scope in scopes
            ]
        return self._variables[name]

    @cached_property
    def _assigned(self) -> dict[str, list[Binding]]:
        found = defaultdict(list)
        for binding in self.bindings:
            if binding.node.kind() == "assignment_expression" or binding.node.kind() not in PAIRS:
                found[own_name(binding.name)].append(binding)
        return found

    @cached_property
    def _functions(self) -> dict[str, SgNode]:
        named = {name_of(node): node for _, node in self.definitions if self.is_a(node, "functions")}
        return {one.name: one.value for one in self.bindings if self.is_a(one.value, "functions")} | named


def parts(node: SgNode) -> list[SgNode]:
    return [child for child in node.named_children() if not child.kind().endswith("comment")]


def unwrap(node: SgNode) -> SgNode:
    """The expression inside brackets, `await` and casts. Of several values, the first."""
    while (kind := node.kind()) in WRAPPERS or kind in HOLDERS:
        inner = parts(node)
        if not inner or (kind in HOLDERS and len(inner) > 1):
            break
        node = inner[0]
    return node


def as_pair(node: SgNode) -> tuple[SgNode, SgNode] | None:
    """The name and the value of a keyword argument or an entry."""
    sides = parts(node) if node.kind() in PAIRS else []
    return (sides[0], unwrap(sides[-1])) if len(sides) > 1 else None


def split_member(node: SgNode) -> tuple[SgNode | None, SgNode]:
    """The two sides of `a.b`. Anything else has no left side."""
    sides = parts(node) if node.kind() in MEMBERS else []
    return (sides[0], unwrap(sides[-1])) if len(sides) > 1 else (None, node)


def name_of(definition: SgNode) -> str:
    name = _name_node(definition)
    return name.text() if name else ""


def parameters_of(function: SgNode) -> list[str]:
    listed = next((part for part in parts(function) if part.kind().endswith("parameters")), None)
    listed = function.field("parameters") or function.field("parameter") or listed
    if not listed:
        return []
    names = []
    for one in [listed] if listed.kind() == "identifier" else parts(listed):
        name = one.field("name") or one.field("pattern") or next(iter(parts(one)), one)
        names += [other.text() for other in one.field_children("name")] or [name.text()]
    return [name.lstrip("$") for name in names if name not in ("self", "cls")]


def own_name(name: str) -> str:
    """`url` for `this.url`, `$url` and `@url`."""
    return _OWN.sub("", name)


def folded(name: str) -> str:
    """One spelling for `basic_publish`, `BasicPublish` and `"basicPublish"`."""
    return name.strip("'\"`:$").replace("_", "").lower()


def places_of(name: str, text: str) -> Iterator[int]:
    """Where a word ends in this name. A pattern would take longer to compile than to search with."""
    start = text.find(name)
    while start >= 0:
        if not _WORD.match(text, start + len(name)):
            yield start
        start = text.find(name, start + 1)


def line_of(node: SgNode) -> int:
    return node.range().start.line + 1


def start_of(node: SgNode) -> int:
    return node.range().start.index


@cache
def _kinds(language: str, *groups: str) -> frozenset[str]:
    grammar = GRAMMARS.get(language)
    return frozenset(kind for group in groups for kind in getattr(grammar, group, "").split())


def _call(node: SgNode) -> Call | None:
    head: list[SgNode] = []
    lists: list[SgNode] = []
    for part in node.named_children():
        if (kind := part.kind()) in ARGUMENT_LISTS:
            lists += parts(part) if kind == "call_suffix" else [part]
        elif not lists and kind not in ("type_arguments", "comment", "line_comment", "template_string"):
            head.append(part)
    if len(head) == 1 and lists and lists[0].kind() == "annotated_lambda" and head[0].kind() == node.kind():
        return None  # Kotlin's `get("/a") { }` is a call of a call. The inner one takes the block.
    if (block := node.next()) and block.kind() == "call_suffix" and block.text().lstrip().startswith("{"):
        lists += parts(block)
    receiver, name = (head[0], head[-1]) if len(head) > 1 else split_member(unwrap(head[0])) if head else (None, node)
    if "function" in name.kind():
        return None  # A module that is wrapped in a function, which is called at once.
    words = _WORD.findall(name.text()[:100].partition("<")[0]) if head else ["new"]
    return Call(node, receiver, words[-1], name, lists) if words else None


def _binding(node: SgNode) -> Binding | None:
    if not (inner := parts(node)):
        return None
    name = node.field("name") or node.field("left") or node.field("pattern")
    value = node.field("value") or node.field("right")
    if node.kind() == "as_pattern":
        name, value = inner[-1], inner[0]
    elif node.kind() in ("enum_constant", "enum_entry"):
        value = next((part for listed in inner if listed.kind() in ARGUMENT_LISTS for part in parts(listed)), None)
    elif not value and len(inner) > 1 and (sign := inner[-1].prev()) and sign.text() in ("=", "=>", ":"):
        value = inner[-1] if sign.text() != ":" or node.kind() in PAIRS else None
    name = name or next((part for part in inner if part.kind() not in ("modifiers", "binding_pattern_kind")), None)
    return Binding(unwrap(name).text().strip("'\":"), unwrap(value), node) if name and value else None


def _declared_type(name: str, text: str) -> str:
    """As in `name: Type`, `name *pkg.Type` and `Type<A> name`."""
    for start in islice(places_of(name, text), _MOST_USES):
        before = text[max(start - 80, 0) : start]
        if not _WORD.match(before[-1:]):
            after = _TYPE_AFTER.match(text, start + len(name))
            if found := after or (before.endswith((" ", " $")) and _TYPE_BEFORE.search(before)):
                return found[1]
    return ""


def _name_node(definition: SgNode) -> SgNode | None:
    if not definition.kind().endswith("_declaration"):
        return definition.field("name")
    named = (part for part in definition.named_children() if part.kind() in ("simple_identifier", "type_identifier"))
    return definition.field("name") or next(named, None)


def _span(node: SgNode) -> range:
    span = node.range()
    return range(span.start.index, span.end.index)
