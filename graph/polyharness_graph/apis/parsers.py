"""Which files can speak of APIs, and the function that reads each kind. Each depends on the text alone."""

import re
from collections.abc import Callable, Iterable

from polyharness_graph.apis import golang, grpc, javascript, openapi, python
from polyharness_graph.apis.findings import Findings, Mention, Mount
from polyharness_graph.apis.syntax import SourceFile

Parser = Callable[[str], Findings | None]

_GENERATED = re.compile(r"generated (?:by|from|code)|do not edit|@generated|auto-?generated", re.IGNORECASE)
_GRAPHQL_SIGNS = ("gql", "graphql", "GraphQL", "mutation ", "type Query", '"query"', "'query'", "query:")
_GRAPHQL_DOCUMENT = re.compile(
    r"""gql`|["'`\n]\s*(?:(?:query|mutation|subscription)(?: \w+)? ?[({]|(?:extend )?type (?:Query|Mutation)\b)"""
)
_GRAPHQL_SERVERS = (
    "new ApolloServer",
    "createYoga(",
    "makeExecutableSchema(",
    "graphqlHTTP(",
    "make_executable_schema(",
    "gqlgen/graphql/handler",
    "graphql.MustParseSchema(",
)
_MINIFIED_LINE = 500


def read_python(text: str) -> Findings | None:
    return _read_source(SourceFile(text, "python"), python.read)


def read_javascript(text: str) -> Findings | None:
    return _read_source(SourceFile(text, "javascript"), javascript.read)


def read_typescript(text: str) -> Findings | None:
    return _read_source(SourceFile(text, "typescript"), javascript.read)


def read_tsx(text: str) -> Findings | None:
    return _read_source(SourceFile(text, "tsx"), javascript.read)


def read_go(text: str) -> Findings | None:
    return _read_source(SourceFile(text, "go"), golang.read)


def read_java(text: str) -> Findings | None:
    return _findings(grpc.read(SourceFile(text, "java")))


def read_kotlin(text: str) -> Findings | None:
    return _findings(grpc.read(SourceFile(text, "kotlin")))


def read_csharp(text: str) -> Findings | None:
    return _findings(grpc.read(SourceFile(text, "csharp")))


def read_proto(text: str) -> Findings | None:
    return _findings(grpc.read_proto(text) if "service" in text else ())


def read_openapi(text: str) -> Findings | None:
    return _findings(openapi.read(text))


def read_graphql(text: str) -> Findings | None:
    from polyharness_graph.apis import graphql  # graphql-core is slow to import.

    is_blank = not re.sub(r"#.*", "", text).strip()
    return _findings(() if is_blank else graphql.read_document(text))


SOURCES: dict[Parser, tuple[str, ...]] = {
    read_python: ("*.py",),
    read_javascript: ("*.js", "*.jsx", "*.mjs", "*.cjs"),
    read_typescript: ("*.ts", "*.mts", "*.cts"),
    read_tsx: ("*.tsx",),
    read_go: ("*.go",),
    read_java: ("*.java",),
    read_kotlin: ("*.kt",),
    read_csharp: ("*.cs",),
}
DOCUMENTS: dict[Parser, tuple[str, ...]] = {
    read_proto: ("*.proto",),
    read_graphql: ("*.graphql", "*.graphqls", "*.gql"),
    read_openapi: ("*.json", "*.yaml", "*.yml"),
}


def _read_source(source: SourceFile, read_http: Callable[[SourceFile], Iterable[Mention | Mount]]) -> Findings | None:
    text = source.text
    if len(text) > _MINIFIED_LINE * (text.count("\n") + 10):
        return None
    if "grpc" in text and _GENERATED.search(text, 0, 2000):
        return Findings(list(grpc.read_generated(text)), is_generated=True)
    found = [*read_http(source), *grpc.read(source)]
    if source.mentions(*_GRAPHQL_SIGNS) and _GRAPHQL_DOCUMENT.search(text):
        from polyharness_graph.apis import graphql

        found += graphql.read(source)
    return _findings(found, starts_graphql_server=source.mentions(*_GRAPHQL_SERVERS))


def _findings(found: Iterable[Mention | Mount], *, starts_graphql_server: bool = False) -> Findings | None:
    distinct = dict.fromkeys(found)
    if not distinct and not starts_graphql_server:
        return None
    mentions = [item for item in distinct if isinstance(item, Mention)]
    return Findings(mentions, [item for item in distinct if isinstance(item, Mount)], starts_graphql_server)
