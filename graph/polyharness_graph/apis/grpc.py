"""gRPC: services declared in .proto files and generated code, and the code that implements or calls them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from polyharness_graph.apis.findings import Mention, Role
from polyharness_graph.apis.signs import Sign
from polyharness_graph.apis.syntax import SourceFile, line_of

_PROTO_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
    r"|\bpackage\s+(?P<package>[\w.]+)\s*;|\bservice\s+(?P<service>\w+)\s*\{",
    re.DOTALL,
)
_METHOD_PATH = re.compile(r"""["']/((?:\w+\.)*[A-Z]\w*)/[A-Za-z]\w*["']""")
# Every server offers these, so they tie no repo to another.
_BUILT_IN = {"Health", "health", "ServerReflection", "Channelz"}


@dataclass(frozen=True)
class _Idiom:
    """How generated code is used: in a node of `kind`, `pattern` finds the service. The text must hold `marker`."""

    role: Role
    marker: str
    kind: str
    pattern: str


_SCRIPT = (
    _Idiom("serves", ".addService(", "call_expression", r"^[\w.]+addService\(\s*(?:[\w.]+\.)?(\w+)\.service\b"),
    _Idiom("serves", ".addService(", "call_expression", r"^[\w.]+addService\(\s*(?:[\w.]+\.)?(\w+)Service\s*,"),
    _Idiom("calls", "Client(", "new_expression", r"^new (?:[\w.]+\.)?([A-Z]\w*?)(?:Promise)?Client\("),
    _Idiom("serves", "@Grpc", "decorator", r"^@Grpc(?:Stream)?Method\(\s*['\"](\w+)"),
    _Idiom("serves", "ControllerMethods(", "decorator", r"^@(\w+)ControllerMethods\("),
    _Idiom("calls", ".getService", "call_expression", r"^[\w.]+\.getService(?:<\w+>)?\(\s*['\"](\w+)"),
    _Idiom("calls", ".getService<", "call_expression", r"^[\w.]+\.getService<(\w+)Client>\(\s*[A-Z]"),
    _Idiom("calls", "connectrpc", "call_expression", r"^create(?:Promise|Callback)?Client\(\s*(?:\w+\.)?(\w+),"),
    _Idiom("calls", "credentials", "new_expression", r"^new (?:[\w.]+\.)?([A-Z]\w*)(?<!Client)\([^;]*credentials"),
)
_IDIOMS = {
    "go": (
        _Idiom("serves", "Register", "call_expression", r"^(?:\w+\.)?Register(\w+)Server\("),
        _Idiom("serves", "connect.New", "call_expression", r"^\w+connect\.New(\w+)Handler\("),
        _Idiom("calls", "Client(", "call_expression", r"^\w+\.New(\w+)Client\("),
    ),
    "python": (
        _Idiom("serves", "_to_server(", "call", r"^(?:[\w.]+\.)?add_(\w+)Servicer_to_server\("),
        _Idiom("calls", "Stub(", "call", r"^(?:[\w.]+\.)?([A-Z]\w*)Stub\("),
    ),
    "javascript": _SCRIPT,
    "typescript": _SCRIPT,
    "tsx": _SCRIPT,
    "java": (
        _Idiom("serves", "ImplBase", "superclass", r"\b(\w+)ImplBase$"),
        _Idiom("calls", "Stub(", "method_invocation", r"^(?:[\w.]+\.)?(\w+)Grpc\s*\.new\w*Stub\("),
        _Idiom("calls", "@GrpcClient", "field_declaration", r"^@GrpcClient[^;]*?(\w+?)(?:Blocking|Future)?Stub\s"),
    ),
    "kotlin": (
        _Idiom("serves", "ImplBase", "delegation_specifier", r"\b(\w+?)(?:Coroutine)?ImplBase\("),
        _Idiom("calls", "Stub(", "call_expression", r"^(?:[\w.]+\.)?(\w+?)(?:Grpc\.new\w*|Coroutine)Stub\("),
    ),
    "csharp": (
        _Idiom("serves", "Base", "base_list", r"\b(\w+)\.\1Base\b"),
        _Idiom("calls", "Client(", "object_creation_expression", r"^new (?:[\w.]+\.)?(\w+)Client\("),
        _Idiom("calls", "AddGrpcClient", "generic_name", r"^AddGrpcClient<(?:[\w.]+\.)?(\w+)Client>"),
    ),
    "cpp": (
        _Idiom("serves", "Service", "base_class_clause", r"\b(\w+)::(?:Async|Callback)?Service\b"),
        _Idiom("calls", "NewStub(", "call_expression", r"^(?:\w+::)*(\w+)::NewStub\("),
    ),
    "rust": (
        _Idiom("serves", "Server::", "call_expression", r"^(?:\w+::)*(\w+)Server::(?:new|with_interceptor)\("),
        _Idiom("calls", "Client::", "call_expression", r"^(?:\w+::)*(\w+)Client::(?:connect|new|with_interceptor)\("),
    ),
    "ruby": (
        _Idiom("serves", "::Service", "superclass", r"\b(\w+)::Service$"),
        _Idiom("calls", "::Stub", "call", r"^(?:\w*::)*(\w+)::Stub\.new"),
    ),
    "php": (_Idiom("calls", "Client(", "object_creation_expression", r"^new (?:\w*\\)*(\w+)Client\("),),
}
# `NewCartClient` is any client, unless the file shows some sign of gRPC. Go often imports only the generated package.
_SIGN = Sign.any_of("grpc", "Grpc", "tonic", "connectrpc", "_pb", "_to_server(")
_GO_SIGN = Sign.any_of("grpc", "proto", 'pb"', "pb.", "/gen/", 'connect"')


def read_proto(text: str) -> Iterator[Mention]:
    tokens = list(_PROTO_TOKEN.finditer(text))
    package = next((f"{token['package']}." for token in tokens if token["package"]), "")
    for token in tokens:
        if token["service"] and token["service"] not in _BUILT_IN:
            yield Mention("declares", "grpc", package + token["service"], text.count("\n", 0, token.start()) + 1)


def read_generated(text: str) -> Iterator[Mention]:
    """Generated stubs are a copy of the .proto. They give the services' full names and nothing more."""
    offsets = {found[1]: found.start() for found in reversed(list(_METHOD_PATH.finditer(text)))}
    for name, offset in offsets.items():
        if name.rpartition(".")[2] not in _BUILT_IN:
            yield Mention("declares", "grpc", name, text.count("\n", 0, offset) + 1)


def read(source: SourceFile) -> Iterator[Mention]:
    if not source.shows(_GO_SIGN if source.language == "go" else _SIGN):
        return
    for idiom in _IDIOMS[source.language]:
        if not any(re.search(idiom.pattern.strip("^$"), place) for place in _around(idiom.marker, source.text)):
            continue
        found = ((re.search(idiom.pattern, node.text()), node) for node in source.nodes(idiom.kind))
        for service, line in dict.fromkeys((match[1], line_of(node)) for match, node in found if match):
            if service not in _BUILT_IN:
                yield Mention(idiom.role, "grpc", service, line)


def _around(marker: str, text: str) -> Iterator[str]:
    return (text[max(one.start() - 200, 0) : one.end() + 300] for one in re.finditer(re.escape(marker), text))
