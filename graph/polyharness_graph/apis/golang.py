"""HTTP in Go: routes in net/http and the routers shaped like it, and calls through net/http."""

import re
from collections.abc import Iterator

from ast_grep_py import SgNode

from polyharness_graph.apis.findings import DEFAULT_EXPORT, Mention, Mount
from polyharness_graph.apis.routers import RouterNames
from polyharness_graph.apis.syntax import Call, SourceFile, parts
from polyharness_graph.apis.templates import literal, template
from polyharness_graph.apis.urls import ANY_METHOD, METHODS, endpoint, method_in, methods_in, request, route_path

_VERBS = (*map(str.title, METHODS), *map(str.upper, METHODS))
_GROUPS = ("Group", "PathPrefix", "Route")
_MAX_NESTING = 10
_ROUTE = re.compile(rf'\.(?:Handle|HandleFunc|Mount|{"|".join(_VERBS)})\(\s*(?:[\w.]+\s*\+\s*)?"(?:[A-Z]+ )?[/"]')
_REQUEST = re.compile(r"(?:http|lient)\.(?:Get|Post|Head|NewRequest)")
_CLIENT = re.compile(r"^http$|client$", re.IGNORECASE)


def read(source: SourceFile) -> Iterator[Mention | Mount]:
    if source.mentions(".HandleFunc(") or _ROUTE.search(source.text):
        names = RouterNames(source, dict(_imports(source)))
        for call in source.calls("Handle", "HandleFunc", "Mount", *_VERBS):
            is_request = call.name in _VERBS and call.receiver and _is_client(source, call.receiver)
            if call.receiver and len(call.arguments) > 1 and not is_request:
                yield from _registration(source, names, call, call.receiver)
        yield from names.factories()
    if source.mentions("net/http") and _REQUEST.search(source.text):
        for call in source.calls("Get", "Head", "Post", "PostForm", "NewRequest", "NewRequestWithContext"):
            if call.receiver and _is_client(source, call.receiver) and (found := _request(source, call)):
                yield found


def _registration(source: SourceFile, names: RouterNames, call: Call, receiver: SgNode) -> Iterator[Mention | Mount]:
    method, _, pattern = re.sub(r"^([A-Z]+)\s+", "\\1\n", template(source, call.arguments[0])).rpartition("\n")
    router, group = _group(source, receiver)
    if "/" not in pattern and (pattern or not group):
        return
    path = group + pattern[max(pattern.find("/"), 0) :]  # A pattern can start with a host.
    handler = source.as_call(call.arguments[-1])
    if handler and handler.name == "StripPrefix" and len(handler.arguments) == 2:
        yield Mount(
            names.of(router), names.of(handler.arguments[1]), route_path(template(source, handler.arguments[0]))
        )
    elif call.name == "Mount":
        yield Mount(names.of(router), names.of(call.arguments[-1]), path)
    else:
        methods = [call.name] if call.name in _VERBS else [method] if method else _chained_methods(source, call)
        for verb in methods or [ANY_METHOD]:
            yield Mention("serves", "http", endpoint(verb, path), call.line, router=names.of(router))


def _group(source: SourceFile, router: SgNode) -> tuple[SgNode, str]:
    """The outermost router, and the prefix of the groups between it and `router`."""
    prefix = ""
    for _ in range(_MAX_NESTING):
        maker = source.as_call(source.value(router))
        function = source.function_around(router)
        arguments = function.parent() if function and function.kind() == "func_literal" else None
        around = source.as_call(arguments and arguments.parent())
        if not (maker and maker.name in (*_GROUPS, "Subrouter", "With")):
            maker = around if around and around.name in _GROUPS else None
        if not maker or not maker.receiver:
            break
        if maker.name in _GROUPS:
            prefix = route_path(template(source, maker.argument(0))) + prefix
        router = maker.receiver
    return router, prefix


def _chained_methods(source: SourceFile, call: Call) -> list[str]:
    while (selector := call.node.parent()) and (chained := source.as_call(selector.parent())):
        if chained.name == "Methods":
            return methods_in(" ".join(argument.text() for argument in chained.arguments))
        call = chained
    return []


def _imports(source: SourceFile) -> Iterator[tuple[str, str]]:
    for spec in source.nodes("import_spec"):
        path, alias = literal(parts(spec)[-1]), spec.field("name")
        yield alias.text() if alias else path.rpartition("/")[2], f"{path}#{DEFAULT_EXPORT}"


def _is_client(source: SourceFile, receiver: SgNode) -> bool:
    return bool(_CLIENT.search(receiver.text())) or "http.Client{" in source.value(receiver).text()[:20]


def _request(source: SourceFile, call: Call) -> Mention | None:
    if not call.name.startswith("NewRequest"):
        return request(call.name.removesuffix("Form"), template(source, call.argument(0)), call.line)
    first = 1 if call.name.endswith("WithContext") else 0
    method, url = (template(source, call.argument(position)) for position in (first, first + 1))
    return request(method_in(method), url, call.line)
