"""GraphQL: the root fields that a schema offers and that an operation selects, as in `Query.user`."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from graphql import GraphQLSyntaxError, parse
from graphql.language import ast

from polyharness_graph.apis.findings import Mention, Role
from polyharness_graph.apis.idioms import SCRIPT
from polyharness_graph.apis.syntax import SourceFile, line_of
from polyharness_graph.apis.templates import literal
from polyharness_graph.formats.text import UnreadableError

_ROOTS = {operation.value.title(): operation.value.title() for operation in ast.OperationType}
_IN_EVERY_SCHEMA = re.compile(r"_.*|nodes?")
_DOCUMENT = re.compile(r"\b(?:query|mutation|subscription|type\s+(?:Query|Mutation|Subscription))\b[^{]{0,2000}\{")
_STRINGS = {"python": "string", "go": "interpreted_string_literal raw_string_literal"}
_STRINGS |= dict.fromkeys(SCRIPT.split(), "string template_string")
_TAG = re.compile(r"(?:gql|graphql)\b")


def read_document(text: str, *, first_line: int = 1, schema_role: Role = "declares") -> Iterator[Mention]:
    try:
        definitions = parse(text).definitions
    except GraphQLSyntaxError as error:
        line = error.locations[0].line if error.locations else None
        raise UnreadableError(f"not valid GraphQL: {error.description.rstrip('.')}", line) from None
    roots = _ROOTS | {
        operation.type.name.value: operation.operation.value.title()
        for definition in definitions
        if isinstance(definition, ast.SchemaDefinitionNode)
        for operation in definition.operation_types
    }
    for definition in definitions:
        if isinstance(definition, ast.OperationDefinitionNode):
            selected = [field for field in definition.selection_set.selections if isinstance(field, ast.FieldNode)]
            yield from _fields("calls", definition.operation.value.title(), selected, first_line)
        elif isinstance(definition, ast.ObjectTypeDefinitionNode | ast.ObjectTypeExtensionNode) and (
            root := roots.get(definition.name.value)
        ):
            yield from _fields(schema_role, root, definition.fields or (), first_line)


def read(source: SourceFile) -> Iterator[Mention]:
    """Documents in strings. A schema that is written in code is served by that code."""
    for string in source.nodes(_STRINGS.get(source.language, "")):
        text, call = literal(string), string.parent()
        if _DOCUMENT.search(text) or (call and source.is_a(call, "calls") and _TAG.match(call.text())):
            with suppress(UnreadableError):  # Most strings that hold the word "query" are something else.
                document = re.sub(r"\$\{[^{}]*\}", "", text).replace("\\n", " ").replace('\\"', '"')
                yield from read_document(document, first_line=line_of(string), schema_role="serves")


def _fields(
    role: Role, root: str, fields: Sequence[ast.FieldNode | ast.FieldDefinitionNode], first_line: int
) -> Iterator[Mention]:
    for name in (field.name for field in fields):
        if name.loc and not _IN_EVERY_SCHEMA.fullmatch(name.value):
            yield Mention(role, "graphql", f"{root}.{name.value}", first_line - 1 + name.loc.start_token.line)
