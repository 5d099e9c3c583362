"""Which files can speak of APIs, and the function that reads each kind. Each depends on the text alone."""

import re
from collections.abc import Iterable

from polyharness_graph.apis import golang, grpc, javascript, openapi, python
from polyharness_graph.apis.findings import Findings, Mention, Mount
from polyharness_graph.apis.syntax import SourceFile

SOURCES = {
    "python": ("*.py",),
    "javascript": ("*.js", "*.jsx", "*.mjs", "*.cjs"),
    "typescript": ("*.ts", "*.mts", "*.cts"),
    "tsx": ("*.tsx",),
    "go": ("*.go",),
    "java": ("*.java",),
    "kotlin": ("*.kt",),
    "csharp": ("*.cs",),
}
_HTTP = {"python": python, "javascript": javascript, "typescript": javascript, "tsx": javascript, "go": golang}
"""In the other languages, only gRPC is found."""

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


def read_source(text: str, language: str) -> Findings | None:
    source = SourceFile(text, language)
    if language not in _HTTP:
        return _findings(grpc.read(source))
    if len(text) > _MINIFIED_LINE * (text.count("\n") + 10):
        return None
    if "grpc" in text and _GENERATED.search(text, 0, 2000):
        return Findings(list(grpc.read_generated(text)), is_generated=True)
    found = [*_HTTP[language].read(source), *grpc.read(source)]
    if source.mentions(*_GRAPHQL_SIGNS) and _GRAPHQL_DOCUMENT.search(text):
        from polyharness_graph.apis import graphql

        found += graphql.read(source)
    return _findings(found, starts_graphql_server=source.mentions(*_GRAPHQL_SERVERS))


def read_proto(text: str) -> Findings | None:
    return _findings(grpc.read_proto(text) if "service" in text else ())


def read_openapi(text: str) -> Findings | None:
    return _findings(openapi.read(text))


def read_graphql(text: str) -> Findings | None:
    from polyharness_graph.apis import graphql  # graphql-core is slow to import.

    is_blank = not re.sub(r"#.*", "", text).strip()
    return _findings(() if is_blank else graphql.read_document(text))


DOCUMENTS = {
    read_proto: ("*.proto",),
    read_graphql: ("*.graphql", "*.graphqls", "*.gql"),
    read_openapi: ("*.json", "*.yaml", "*.yml"),
}


def _findings(found: Iterable[Mention | Mount], *, starts_graphql_server: bool = False) -> Findings | None:
    distinct = dict.fromkeys(found)
    if not distinct and not starts_graphql_server:
        return None
    mentions = [item for item in distinct if isinstance(item, Mention)]
    return Findings(mentions, [item for item in distinct if isinstance(item, Mount)], starts_graphql_server)
