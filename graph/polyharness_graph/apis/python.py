"""HTTP in Python: FastAPI and Flask routes, and calls through requests, httpx, aiohttp, urllib and their like."""

import re
from collections.abc import Iterator

from polyharness_graph.apis.findings import DEFAULT_EXPORT, Mention, Mount
from polyharness_graph.apis.routers import RouterNames
from polyharness_graph.apis.syntax import Call, SourceFile, parts
from polyharness_graph.apis.templates import template
from polyharness_graph.apis.urls import ANY_METHOD, METHODS, endpoint, method_in, methods_in, request, route_path

_DECORATORS = (*METHODS, "route", "api_route")
_ROUTE = re.compile(rf"@[\w.]+\.(?:{'|'.join(_DECORATORS)})\(")
_ROUTER_WORDS = ("APIRouter(", "Blueprint(", "include_router(", "register_blueprint(", "FastAPI(", "add_url_rule(")
_REQUEST = re.compile(rf"\.(?:{'|'.join(METHODS)}|request|stream)\(")
_REQUEST_WITH_PATH = re.compile(rf"""\.(?:{"|".join(METHODS)}|request)\(\s*(?:"\w+",\s*)?f?["'](?:/|http|\{{)""")
_LIBRARIES = ("import requests", "from requests", "httpx", "aiohttp", "urllib3")
_CLIENT = re.compile(r"requests|httpx|http|client|session|api\b", re.IGNORECASE)


def read(source: SourceFile) -> Iterator[Mention | Mount]:
    if source.mentions(*_ROUTER_WORDS) or _ROUTE.search(source.text):
        names = RouterNames(source, dict(_imports(source)))
        yield from _routes(source, names)
        yield from _mounts(source, names)
        yield from names.factories()
    call = _REQUEST if source.mentions(*_LIBRARIES) else _REQUEST_WITH_PATH
    if call.search(source.text) or source.mentions("urlopen("):
        yield from filter(None, (_request(source, call) for call in source.calls(*METHODS, "request", "stream")))
        yield from filter(None, (_urlopen(source, call) for call in source.calls("urlopen")))


def _routes(source: SourceFile, names: RouterNames) -> Iterator[Mention]:
    for call in source.calls(*_DECORATORS, "add_url_rule", "add_api_route"):
        argument = call.argument(0, "path", "rule")
        if not (call.receiver and argument and (_is_decorator(call) or call.name.startswith("add_"))):
            continue
        path = template(source, argument)
        if path and not route_path(path).startswith("/"):
            continue  # As in `@mock.patch("shop.cart")`.
        listed = call.argument(None, "methods")
        methods = [call.name] if call.name in METHODS else methods_in(listed.text()) if listed else ["GET"]
        for method in methods or [ANY_METHOD]:
            yield Mention(
                "serves", "http", endpoint(method, route_path(path)), call.line, router=names.of(call.receiver)
            )


def _mounts(source: SourceFile, names: RouterNames) -> Iterator[Mount]:
    for call in source.calls("APIRouter", "Blueprint"):
        assignment = call.node.parent()
        if assignment and (variable := assignment.field("left")):
            yield Mount("", names.of(variable), _prefix(source, call))
    for call in source.calls("include_router", "register_blueprint", "mount"):
        child = call.argument(1, "app") if call.name == "mount" else call.argument(0, "router", "blueprint")
        if call.receiver and child:
            replaces = call.argument(None, "url_prefix") is not None
            yield Mount(names.of(call.receiver), names.of(child), _prefix(source, call), replaces)


def _prefix(source: SourceFile, call: Call) -> str:
    return route_path(template(source, call.argument(0 if call.name == "mount" else None, "prefix", "url_prefix")))


def _imports(source: SourceFile) -> Iterator[tuple[str, str]]:
    for statement in source.nodes("import_from_statement", "import_statement"):
        module = statement.field("module_name")
        for imported in statement.field_children("name"):
            name, alias = (parts(imported) if imported.kind() == "aliased_import" else [imported] * 2)[:2]
            if module:
                yield alias.text(), f"{_module_path(module.text())}#{name.text()}"
            else:
                yield alias.text(), f"{_module_path(name.text())}#{DEFAULT_EXPORT}"


def _module_path(dotted: str) -> str:
    name = dotted.lstrip(".")
    dots = len(dotted) - len(name)
    return ("./" + "../" * (dots - 1) if dots else "") + name.replace(".", "/")


def _request(source: SourceFile, call: Call) -> Mention | None:
    if not call.receiver or _is_decorator(call):
        return None
    maker = source.as_call(source.value(call.receiver))
    if not _CLIENT.search(call.receiver.text()) and not (maker and _CLIENT.search(maker.name)):
        return None
    base = maker.argument(0 if maker.name == "ClientSession" else None, "base_url") if maker else None
    if call.name in METHODS:
        method, url = call.name, call.argument(0, "url", "path")
    else:
        method, url = method_in(template(source, call.argument(0, "method"))), call.argument(1, "url", "path")
    return request(method, template(source, url), call.line, template(source, base))


def _urlopen(source: SourceFile, call: Call) -> Mention | None:
    url = call.argument(0, "url")
    prepared = (url and source.as_call(source.value(url))) or call
    if method := prepared.argument(None, "method"):
        return request(method_in(template(source, method)), template(source, url), call.line)
    has_body = prepared.argument(1 if prepared.name in ("Request", "urlopen") else None, "data")
    return request("POST" if has_body else "GET", template(source, url), call.line)


def _is_decorator(call: Call) -> bool:
    parent = call.node.parent()
    return parent is not None and parent.kind() == "decorator"
