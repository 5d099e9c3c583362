"""The members of a GraphQL schema, and the operations that select or pass them.

It works on parsed definitions, not on a built schema, since one service often holds only a part of its schema.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from graphql import GraphQLSyntaxError, parse, print_ast
from graphql.language import ast

from polyharness_graph.contracts.comparison import Comparison, Reach, counted
from polyharness_graph.contracts.members import Member, Site, Vocabulary, member_uses
from polyharness_graph.contracts.model import GONE, Loss, Use
from polyharness_graph.contracts.outline import SOURCES
from polyharness_graph.contracts.revision import Revision
from polyharness_graph.model import Edge, Problem

_DOCUMENTS = (".graphql", ".graphqls", ".gql")
_STRING = re.compile(r'''`((?:\\.|[^`\\])*)`|"""(.*?)"""|'{3}(.*?)'{3}|"((?:\\.|[^"\\\n])*)"|'([^'\n]*)\'''', re.DOTALL)
_SCHEMA = re.compile(r"^\s*(?:extend\s+)?(?:type|input|enum|interface)\s+\w+[^{}=;\n]*\{", re.MULTILINE)
_OPERATION = re.compile(r"\b(?:query|mutation|subscription|fragment\s+\w+\s+on)\b[^{};]{0,2000}\{|(?:gql|graphql)\W+\{")
_REQUIRED = "is now required"


class _Definition(NamedTuple):
    node: Any
    file: str
    first_line: int

    def line_of(self, node: ast.Node) -> int:
        name = getattr(node, "name", None) or node
        return self.first_line - 1 + (name.loc.start_token.line if name.loc else 1)


def _definitions(revision: Revision, project: str | None, sign: re.Pattern[str]) -> Iterator[_Definition | Problem]:
    for path in revision.product_files((*_DOCUMENTS, *SOURCES), project):
        if not sign.search(text := revision.text(path)) and not path.endswith(_DOCUMENTS):
            continue
        for document, line in [(text, 1)] if path.endswith(_DOCUMENTS) else _strings(text):
            try:
                yield from (_Definition(node, path, line) for node in parse(document).definitions)
            except GraphQLSyntaxError as error:
                # Most strings are something else, but one that starts like a document was meant as one.
                if sign.search(document) if path.endswith(_DOCUMENTS) else sign.match(document.lstrip()):
                    at = line - 1 + (error.locations[0].line if error.locations else 1)
                    yield Problem(revision.repo, path, at, f"not valid GraphQL: {error.description.rstrip('.')}")


def _strings(text: str) -> Iterator[tuple[str, int]]:
    for found in _STRING.finditer(text):
        if "{" in (content := found[found.lastindex or 0]):
            content = re.sub(r"\.\.\.\$\{[^{}]*\}|\$\{[^{}]*\}", "", content).replace("\\n", " ").replace('\\"', '"')
            yield content, text.count("\n", 0, found.start()) + 1


class _Part(NamedTuple):
    """A field, an argument, a value of an enum, or a type that a union or an interface can be."""

    kind: str
    type: str
    is_required: bool
    file: str
    line: int

    @property
    def target(self) -> str:
        return self.type.strip("[]!")


class _Schema:
    def __init__(self, revision: Revision, project: str) -> None:
        self.parts: dict[str, _Part] = {}
        """By coordinate: `User.name`, `Query.user(id:)`."""
        self.roots = {one.value: one.value.title() for one in ast.OperationType}
        self.problems: list[Problem] = []
        self._inner: dict[str, set[str]] = defaultdict(set)
        for one in _definitions(revision, project, _SCHEMA):
            if isinstance(one, Problem):
                self.problems.append(one)
            elif isinstance(one.node, ast.SchemaDefinitionNode):
                self.roots |= {root.operation.value: root.type.name.value for root in one.node.operation_types}
            elif isinstance(one.node, ast.TypeDefinitionNode | ast.TypeExtensionNode):
                self._add(one)

    def _add(self, definition: _Definition) -> None:
        holder = definition.node.name.value

        def add(coordinate: str, kind: str, node: Any) -> None:
            written = print_ast(node.type) if hasattr(node, "type") else ""
            is_required = kind != "field" and written.endswith("!") and node.default_value is None
            self.parts[coordinate] = _Part(kind, written, is_required, definition.file, definition.line_of(node))
            if kind == "input":
                self._inner[holder].add(self.parts[coordinate].target)

        def listed(node: Any, key: str) -> Sequence[Any]:
            return getattr(node, key, None) or ()

        for one in listed(definition.node, "fields"):
            add(f"{holder}.{one.name.value}", "field" if isinstance(one, ast.FieldDefinitionNode) else "input", one)
            for argument in listed(one, "arguments"):
                add(f"{holder}.{one.name.value}({argument.name.value}:)", "argument", argument)
        for one in listed(definition.node, "values"):
            add(f"{holder}.{one.name.value}", "value", one)
        for one in listed(definition.node, "types"):
            add(f"{one.name.value} as a {holder}", "case", one)
        for one in listed(definition.node, "interfaces"):
            add(f"{holder} as a {one.name.value}", "case", one)

    def inputs_of(self, name: str) -> list[str]:
        """The type, and those that its fields lead to."""
        found = [name]
        for holder in found:
            found += self._inner[holder].difference(found)
        return found


class _Selection(NamedTuple):
    coordinate: str
    arguments: list[str]
    site: Site
    survives: bool
    """The new schema has it too, if only in another type."""


class GraphQl(Comparison):
    def __init__(self, old: Revision, new: Revision) -> None:
        super().__init__(old, new)
        self._schemas: dict[str | None, tuple[_Schema, _Schema, list[Loss]]] = {}
        self._concerns: dict[str | None, str] = {}
        for project in sorted({api.project for api in old.offers if api.protocol == "graphql"}):
            before, after = _Schema(old, project), _Schema(new, project)
            unread = [one for one in after.problems if one.path in self.changed]
            for problem in [*before.problems, *after.problems]:
                self.cannot_compare(problem.path, problem.line, problem.reason, "graphql")
            if unread or not before.parts or not after.parts:
                if unread:
                    self._concerns[project] = f"{unread[0].path} has changed, and is {unread[0].reason}"
                else:
                    self.cannot_compare(None, None, "its GraphQL types are not written as a schema", "graphql")
                continue
            losses = list(_losses(before, after))
            self._schemas[project] = before, after, losses
            self.compared.append(counted(len(before.parts), "GraphQL member"))
            self.losses += losses

    def concern(self, edge: Edge) -> str | None:
        return self._concerns.get(edge.producer_project) if edge.ecosystem == "graphql" else None

    def uses(self, caller: Revision, reaches: Sequence[Reach]) -> Iterator[tuple[Loss, Use]]:
        pairs = {(one.producer_project, one.consumer_project) for one, _ in reaches if one.ecosystem == "graphql"}
        for served, project in (pair for pair in pairs if pair[0] in self._schemas):
            before, after, losses = self._schemas[served]
            selections = defaultdict(list)
            for one in _selections(caller, project, before, after) if losses else ():
                selections[one.coordinate].append(one)
            for loss in losses:
                yield from ((loss, use) for use in _uses(caller, loss, before, after, selections))


def _losses(old: _Schema, new: _Schema) -> Iterator[Loss]:
    holders = {coordinate.partition(".")[0] for coordinate in old.parts}
    for coordinate, part in {**new.parts, **old.parts}.items():
        was, now = old.parts.get(coordinate), new.parts.get(coordinate)
        field = coordinate.partition("(")[0]
        if part.kind == "argument" and not (field in old.parts and field in new.parts):
            continue
        if now is None:
            change = GONE
        elif now.is_required and not (was and was.is_required) and coordinate.partition(".")[0] in holders:
            change = _REQUIRED
        elif was and not (_fits(now.type, was.type) if was.kind == "field" else _fits(was.type, now.type)):
            change = f"is now {now.type}, not {was.type}"
        else:
            continue
        yield Loss("graphql", coordinate, change, part.file, part.line)


def _fits(given: str, wanted: str) -> bool:
    """Whether every value of one type is a value of the other."""
    return re.fullmatch(re.sub(r"(\w+|\\\])(?![\w!])", r"\1!?", re.escape(wanted)), given) is not None


def _selections(caller: Revision, project: str | None, old: _Schema, new: _Schema) -> Iterator[_Selection]:
    """It follows both schemas, since a selection does not spell out the types that it passes through."""

    def within(definition: _Definition, node: Any, holder: str, heir: str) -> Iterator[_Selection]:
        for one in node.selection_set.selections if node.selection_set else ():
            site = Site(project, definition.file, definition.line_of(one))
            if isinstance(one, ast.InlineFragmentNode):
                case = one.type_condition.name.value if one.type_condition else None
                yield _Selection(f"{case} as a {holder}", [], site, f"{case} as a {heir}" in new.parts)
                yield from within(definition, one, case or holder, case or heir)
            elif isinstance(one, ast.FieldNode) and (was := old.parts.get(f"{holder}.{one.name.value}")):
                now = new.parts.get(f"{heir}.{one.name.value}")
                given = now and (now.type.replace(now.target, was.target) if _is_plain(one) else now.type)
                arguments = [argument.name.value for argument in one.arguments or ()]
                yield _Selection(f"{holder}.{one.name.value}", arguments, site, _fits(given or "", was.type))
                for inner in within(definition, one, was.target, now.target if now else was.target):
                    yield inner
                    if now and now.target != was.target and not inner.survives:
                        yield _Selection(f"{holder}.{one.name.value}", arguments, inner.site, False)

    for found in _definitions(caller, project, _OPERATION):
        if isinstance(found, Problem):
            caller.unread[found] = None
        elif isinstance(found.node, ast.OperationDefinitionNode):
            operation = found.node.operation.value
            yield from within(found, found.node, old.roots[operation], new.roots[operation])
        elif isinstance(found.node, ast.FragmentDefinitionNode):
            condition = found.node.type_condition.name.value
            yield from within(found, found.node, condition, condition)


def _is_plain(field: ast.FieldNode) -> bool:
    """It selects fields, and no fragment, which would name a type."""
    inner = field.selection_set.selections if field.selection_set else ()
    return bool(inner) and all(isinstance(one, ast.FieldNode) for one in inner)


def _uses(
    caller: Revision, loss: Loss, old: _Schema, new: _Schema, selections: dict[str, list[_Selection]]
) -> Iterator[Use]:
    kind = (old.parts.get(loss.name) or new.parts[loss.name]).kind
    field, _, argument = loss.name.removesuffix(":)").partition("(")
    if kind in ("field", "case", "argument"):
        for one in selections.get(field, ()):
            if (argument in one.arguments) != (loss.change == _REQUIRED) if kind == "argument" else not one.survives:
                yield Use(caller.repo, one.site.file, one.site.line)
        return
    # An input mostly comes in a variable, so its members are in the code around the operation.
    holder, _, word = loss.name.partition(".")
    sites = [
        one.site
        for group in selections.values()
        for one in group
        for name in one.arguments
        if (passed := old.parts.get(f"{one.coordinate}({name}:)")) and holder in old.inputs_of(passed.target)
    ]
    if sites:
        elsewhere = {key.partition(".")[2] for key in new.parts if key != loss.name}
        gained = {key.partition(".")[2] for key in new.parts.keys() - old.parts.keys() if key.startswith(f"{holder}.")}
        member = Member(word, "omits" if loss.change == _REQUIRED else "sends")
        yield from member_uses(caller, sites, member, Vocabulary((), elsewhere, gained))
