"""HTTP in JavaScript and TypeScript: Express routes, and calls through fetch, axios and their like."""

import re
from collections.abc import Iterator

from ast_grep_py import SgNode

from polyharness_graph.apis.findings import DEFAULT_EXPORT, Mention, Mount
from polyharness_graph.apis.routers import RouterNames
from polyharness_graph.apis.syntax import Call, SourceFile, line_of, parts, unwrap
from polyharness_graph.apis.templates import literal, template
from polyharness_graph.apis.urls import ANY_METHOD, METHODS, endpoint, method_in, request, route_path

_VERBS = (*METHODS, "all")
_FETCHERS = ("fetch", "$fetch", "axios", "ky", "got", "request", "__request", "useFetch")
_VERB_WITH_PATH = re.compile(
    rf"""\.(?:{"|".join(_VERBS)}|route|use)(?:<.*>)?\(\s*(?:[\w.]+\s*\+\s*)?["'`](?:/|http|\$\{{)"""
)
_REQUEST_SIGNS = ("fetch(", "Fetch(", "axios", "url: '/", 'url: "/')
_ROUTER_MAKERS = re.compile(r"express|Router|Hono|[Ff]astify|polka")
_ROUTER_NAME = re.compile(r"(?:\bapp|[Rr]outer|\bserver|\bfastify)$")
_CLIENT = re.compile(r"axios|\bky\b|\bgot\b|agent|http|client|api|request|instance|service|^\$$", re.IGNORECASE)
_FETCH_HOLDER = re.compile(rf"^(?:window|globalThis|global|this)$|{_CLIENT.pattern}", re.IGNORECASE)


def read(source: SourceFile) -> Iterator[Mention | Mount]:
    has_router = source.mentions("express()", "Router(", "'express'", '"express"')
    if not (has_router or source.mentions(*_REQUEST_SIGNS) or _VERB_WITH_PATH.search(source.text)):
        return
    routers = _Routers(source)
    for call in source.calls(*_VERBS):
        yield from filter(None, [routers.route(call) if routers.serves(call) else _client_call(source, call)])
    yield from filter(None, (_fetch(source, call) for call in source.calls(*_FETCHERS)))
    if has_router or source.mentions(".use("):
        yield from routers.mounts()


class _Routers:
    def __init__(self, source: SourceFile) -> None:
        self._source = source
        self._names = RouterNames(source, dict(_imports(source)))

    def serves(self, call: Call) -> bool:
        """`api.get("/users", x)` is a route or a request, depending on what `api` and `x` are."""
        if not call.receiver or not call.arguments:
            return False
        start = self._chain_start(call.receiver)
        maker = self._source.as_call(self._source.value(start))
        if maker and (callee := maker.node.field("function") or maker.node.field("constructor")):
            if _ROUTER_MAKERS.search(callee.text()):
                return True
            if _CLIENT.search(callee.text()):
                return False
        has_handler = call.arguments[-1].kind() in self._source.grammar.functions
        return bool(_ROUTER_NAME.search(start.text())) or (has_handler and not _CLIENT.search(start.text()))

    def route(self, call: Call) -> Mention | None:
        shared = next((link for link in self._chain(call.node) if link.name == "route"), None)
        if not shared and len(call.arguments) < 2:
            return None  # `app.get("port")` reads a setting.
        path = route_path(template(self._source, (shared or call).argument(0)))
        if not path.startswith("/"):
            return None
        method = ANY_METHOD if call.name == "all" else call.name
        return Mention("serves", "http", endpoint(method, path), call.line, router=self._name(call.node))

    def mounts(self) -> Iterator[Mount]:
        for call in self._source.calls("use"):
            if call.receiver and call.arguments:
                prefix = template(self._source, call.arguments[0]) if len(call.arguments) > 1 else ""
                yield Mount(self._name(call.node), self._name(call.arguments[-1]), route_path(prefix))
        for exported, value in _exports(self._source):
            yield Mount(f"#{exported}", self._name(value))
        yield from self._names.factories()

    def _name(self, node: SgNode) -> str:
        start = self._chain_start(node)
        if module := _required(self._source, start):
            return module
        maker = self._source.as_call(start)
        if not (maker and _ROUTER_MAKERS.search(maker.name)):
            return self._names.of(start)
        # `const api = Router().use(...)` goes by its variable, and a router with none by its line.
        holder = next((outer for outer in start.ancestors() if outer.kind() == "variable_declarator"), None)
        variable, value = (holder.field("name"), holder.field("value")) if holder else (None, None)
        is_held = value and value.range().start.index == start.range().start.index
        return self._names.of(variable) if variable and is_held else f"#@{line_of(start)}"

    def _chain(self, node: SgNode | None) -> Iterator[Call]:
        while (call := self._source.as_call(node)) and call.receiver and call.name in (*_VERBS, "route", "use"):
            yield call
            node = call.receiver

    def _chain_start(self, node: SgNode) -> SgNode:
        links = list(self._chain(node))
        return (links[-1].receiver if links else None) or unwrap(node)


def _imports(source: SourceFile) -> Iterator[tuple[str, str]]:
    for node in source.nodes("import_clause", "variable_declarator"):
        statement, names, value = node.parent(), node.field("name"), node.field("value")
        if node.kind() == "import_clause" and statement and (module := statement.field("source")):
            yield from _imported_names(parts(node), f"{literal(module)}#{DEFAULT_EXPORT}")
        elif names and value and (required := _required(source, value)):
            yield from _imported_names([names], required)


def _imported_names(clauses: list[SgNode], whole: str) -> Iterator[tuple[str, str]]:
    for clause in clauses:
        if clause.kind() in ("named_imports", "object_pattern"):
            for item in parts(clause):
                words = parts(item) or [item]
                yield words[-1].text(), f"{whole.partition('#')[0]}#{words[0].text()}"
        else:
            yield (parts(clause) or [clause])[-1].text(), whole


def _required(source: SourceFile, node: SgNode) -> str | None:
    """The `module#name` of `require("module")` or `require("module").name`."""
    holder, member = source.split_member(node)
    call = source.as_call(holder or node)
    if call and call.name == "require" and call.arguments:
        return f"{literal(call.arguments[0])}#{member.text() if holder else DEFAULT_EXPORT}"
    return None


def _exports(source: SourceFile) -> Iterator[tuple[str, SgNode]]:
    for node in source.nodes("export_statement", "assignment_expression"):
        left, value = node.field("left"), node.field("value") or node.field("right")
        exported = re.fullmatch(r"(?:module\.)?exports(?:\.(\w+))?", left.text() if left else "exports")
        if exported and value and value.kind() not in source.grammar.functions:
            yield exported[1] or DEFAULT_EXPORT, value


def _client_call(source: SourceFile, call: Call) -> Mention | None:
    if not call.receiver or call.name == "all":
        return None
    maker = source.as_call(source.value(call.receiver))
    made_by = maker.receiver.text() if maker and maker.receiver else ""
    if not _CLIENT.search(call.receiver.text()[:100]) and not _CLIENT.search(made_by[:100]):
        return None
    base = maker.argument(None, "baseURL", "baseUrl", "prefixUrl") if maker else None
    return request(call.name, template(source, call.argument(0, "url")), call.line, template(source, base))


def _fetch(source: SourceFile, call: Call) -> Mention | None:
    if call.receiver and not _FETCH_HOLDER.search(call.receiver.text()[:100]):
        return None  # `github.request("/user")` has a host of its own.
    if method := call.argument(None, "method"):
        verb = method_in(template(source, method))
    else:
        has_hidden_options = len(call.arguments) > 1 and call.arguments[1].kind() != "object"
        verb = ANY_METHOD if has_hidden_options else "GET"
    return request(verb, template(source, call.argument(0, "url")), call.line)
