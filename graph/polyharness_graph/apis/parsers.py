"""Which files can speak of APIs, and the function that reads each kind. Each depends on the text alone."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from polyharness_graph.apis import (
    addresses,
    asyncapi,
    clients,
    clouds,
    controllers,
    deployments,
    gateways,
    grpc,
    messaging,
    openapi,
    settings,
)
from polyharness_graph.apis.findings import Alias, BaseUrl, Definition, Finding, Findings, Mention, Mount, Use, Value
from polyharness_graph.apis.grammars import GRAMMARS
from polyharness_graph.apis.routers import Routers
from polyharness_graph.apis.settings import Setting
from polyharness_graph.apis.signs import Sign
from polyharness_graph.apis.syntax import SourceFile
from polyharness_graph.apis.templates import constants
from polyharness_graph.apis.urls import ANY_METHOD, METHODS
from polyharness_graph.formats.yaml import load_yaml_documents

SOURCES = {
    "python": ("*.py",),
    "javascript": ("*.js", "*.jsx", "*.mjs", "*.cjs"),
    "typescript": ("*.ts", "*.mts", "*.cts"),
    "tsx": ("*.tsx",),
    "component": ("*.vue", "*.svelte"),
    "go": ("*.go",),
    "java": ("*.java",),
    "kotlin": ("*.kt",),
    "csharp": ("*.cs",),
    "ruby": ("*.rb",),
    "php": ("*.php",),
    "rust": ("*.rs",),
    "cpp": ("*.cc", "*.cpp", "*.cxx"),
    "other": (
        "*.ex",
        "*.exs",
        "*.erl",
        "*.scala",
        "*.groovy",
        "*.clj",
        "*.swift",
        "*.dart",
        "*.fs",
        "*.vb",
        "*.hs",
        "*.lua",
    ),
}
"""In those that have no grammar here, only addresses are found, and in C++ gRPC too."""

_GENERATED = re.compile(r"generated (?:by|from|code)|do not edit|@generated|auto-?generated", re.IGNORECASE)
_GRPC = Sign("grpc")
_GRAPHQL = Sign.any_of("gql", "graphql", "GraphQL", "mutation ", "type Query", '"query"', "'query'", "query:")
_GRAPHQL_DOCUMENT = re.compile(
    r"""gql`|["'`\n]\s*(?:(?:query|mutation|subscription)(?: \w+)? ?[({]|(?:extend )?type (?:Query|Mutation)\b)"""
)
_GRAPHQL_SERVER = Sign.any_of(
    "new ApolloServer",
    "createYoga(",
    "makeExecutableSchema(",
    "graphqlHTTP(",
    "make_executable_schema(",
    "gqlgen/graphql/handler",
    "graphql.MustParseSchema(",
)
_MINIFIED_LINE = 500
_BUNDLE_BYTES = 150_000
# Where a file may define an address, a path or a topic for others. Each gives the end of a name.
_DEFINITIONS = (
    r"""((?:ur[li]|host|addr|endpoint|path|prefix|api|topic|queue|subject|channel|exchange|routing_?key)\w*)["']?\]?"""
    r"""(?:: ?\w+| \{ get.*\}|\(\)(?: \S+)?)? *(?:=>?|:=?|\{\s*return)\s*[^\n]{0,60}?(?:["'`]|env)""",
    r"(?:enum|class|object|interface|const) \w*?((?:topic|queue|subject|event|channel|exchange|constant|route"
    r"|pattern|path|url)\w*)",
    r"(topics|queues|subjects)\(\)[^\n;]*\{",
    r"""(?:final|const) (?:\w+ )*(\w+) = ["']/""",
    r"@value\([^)]*\)[^;=,(){}:]*?(\w+)\s*[;=,):]",
)


def read_source(text: str, language: str) -> Findings | None:
    if len(text) > _MINIFIED_LINE * (text.count("\n") + 10):
        return None
    if language == "javascript" and (len(text) > _BUNDLE_BYTES or "__webpack_require__" in text):
        return None
    if language == "component":
        text, language = _scripts(text), "typescript"
    source = SourceFile(text, language)
    if source.shows(_GRPC) and _GENERATED.search(text, 0, 2000):
        return Findings(list(grpc.read_generated(text)), is_generated=True)
    found: list[Finding] = [
        *addresses.read(source),
        *(grpc.read(source) if language != "other" else ()),
    ]
    if language in GRAMMARS:
        routers = Routers(source)
        found += [*routers.read(), *controllers.read(source), *messaging.read(source)]
        found += clients.read(source, routers.routes)
        if source.shows(_GRAPHQL) and _GRAPHQL_DOCUMENT.search(text):
            from polyharness_graph.apis import graphql

            found += graphql.read(source)
        found += _defined(source)
    return _findings(found, starts_graphql_server=source.shows(_GRAPHQL_SERVER))


def read_constants(text: str, language: str) -> list[Value]:
    """For a file that had nothing else to be parsed for, once another turns out to need one of its names."""
    source = SourceFile(_scripts(text), "typescript") if language == "component" else SourceFile(text, language)
    return list(dict.fromkeys(constants(source)))


def read_handlers(text: str) -> list[tuple[str, int]]:
    """The methods of a file that is a route, each with its line."""
    verbs = "|".join(METHODS).upper()
    found = re.finditer(rf"export (?:async )?(?:function|const) ({verbs})\b|\bas ({verbs})\b", text)
    return [(one[1] or one[2], text.count("\n", 0, one.start()) + 1) for one in found] or [(ANY_METHOD, 1)]


def read_proto(text: str) -> Findings | None:
    return _findings(grpc.read_proto(text) if "service" in text else ())


def read_openapi(text: str) -> Findings | None:
    return _findings(openapi.read(text))


def read_graphql(text: str) -> Findings | None:
    from polyharness_graph.apis import graphql  # graphql-core is slow to import.

    is_blank = not re.sub(r"#.*", "", text).strip()
    return _findings(() if is_blank else graphql.read_document(text))


def read_asyncapi(text: str) -> Findings | None:
    if not re.search(r"""(?m)(?:^|")asyncapi"?\s*:\s*["']?[23]""", text):
        return None
    return _findings(asyncapi.read(openapi.load(text)))


def read_yaml(text: str, kind: str) -> Findings | None:
    """`kind` is what the file's place says of it: `settings`, `values`, `template`, or nothing."""
    if re.search(r"(?m)^(?:openapi|swagger|asyncapi):\s*\S|^kind: CustomRes", text):
        return None
    if not kind and not re.search(
        r"(?m)^(?:kind|services|spring|server|zuul|static_resources|functions|Resources)[.:]", text
    ):
        return None
    # Maven fills in `@name@`, and YAML lets no value start so.
    text = deployments.without_template(text) if "{{" in text else re.sub(r"(?<=: )@([\w.-]+)@", r"${\1}", text)
    documents = (one for one in load_yaml_documents(text) if isinstance(one, dict))
    return _findings(found for document in documents for found in _yaml_document(document, kind))


def read_json(text: str) -> Findings | None:
    return _findings(_settings(list(settings.from_json(text))))


def read_lines(text: str) -> Findings | None:
    return _findings(_settings(list(settings.from_lines(text))))


def read_dockerfile(text: str) -> Findings | None:
    lines = (line if re.match(r"ENV |ARG |\s+\w+=", line) else "" for line in text.split("\n"))
    ports = [Mention("names", "service", f":{port}", 1) for port in re.findall(r"(?m)^EXPOSE\s+(\d+)", text)]
    return _findings([*ports, *settings.read(settings.from_lines("\n".join(line.rstrip(" \\") for line in lines)))])


def read_server_config(text: str) -> Findings | None:
    return _findings(gateways.read_server_config(text))


def read_package_proxy(text: str) -> Findings | None:
    """Create React App's."""
    found = re.search(r'"proxy"\s*:\s*"(http[^"]+)"', text)
    return found and _findings([gateways.forward("/", found[1], text.count("\n", 0, found.start()) + 1)])


def read_terraform(text: str) -> Findings | None:
    return _findings(clouds.read_terraform(text)) if "aws_sns_topic_subscription" in text else None


def _defined(source: SourceFile) -> Iterable[Value | Definition]:
    """The constants of a file that is parsed anyway. Of any other, only the ends of their names."""
    patterns = filter(source.holds, _DEFINITIONS)
    names = (found[1].replace("_", "") for pattern in patterns for found in re.finditer(pattern, source.lowered))
    if source.is_parsed:
        return constants(source) if any(names) else ()
    return map(Definition, sorted(set(names)))


def _yaml_document(document: dict[str, Any], kind: str) -> Iterator[Finding]:
    services = document.get("services")
    if isinstance(document.get("kind"), str) and isinstance(document.get("apiVersion"), str):
        yield from deployments.read_manifest(document)
    elif kind == "values":
        yield from deployments.read_chart_values(document)
    elif isinstance(services, dict) and (kind == "compose" or any("image" in (one or ()) for one in services.values())):
        yield from deployments.read_compose(document)
    elif kind != "template":
        flat = list(settings.flatten(document))
        yield from _settings(flat)
        yield from clouds.read_events(flat) if "functions" in document or "Resources" in document else ()


def _settings(flat: list[Setting]) -> Iterator[Finding]:
    yield from gateways.read(settings.nested(flat))
    yield from settings.read(flat)


def _scripts(component: str) -> str:
    """Only what stands in `<script>`, on the lines where it stands."""
    pieces = re.split(r"(?s)<script\b[^>\n]*>(.*?)</script>", component)
    return "".join(piece if number % 2 else "\n" * piece.count("\n") for number, piece in enumerate(pieces))


def _findings(found: Iterable[Finding], *, starts_graphql_server: bool = False) -> Findings | None:
    findings = Findings(starts_graphql_server=starts_graphql_server)
    lists: dict[type, list[Any]] = {
        Mention: findings.mentions,
        Mount: findings.mounts,
        Alias: findings.aliases,
        Value: findings.values,
        BaseUrl: findings.bases,
        Use: findings.uses,
        Definition: findings.definitions,
    }
    for item in dict.fromkeys(found):
        lists[type(item)].append(item)
    return findings if starts_graphql_server or any(lists.values()) else None
