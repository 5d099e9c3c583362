"""Routes that are registered by calls, and the routers that hold them.

A router is known by the place where it is made. Its names in other files are aliases, and its prefixes are mounts.
"""

import re
from collections.abc import Iterator
from functools import cached_property

from ast_grep_py import SgNode

from polyharness_graph.apis.findings import ANY_MODULE, DEFAULT_EXPORT, WHOLE_APP, Alias, Finding, Mention, Mount
from polyharness_graph.apis.frameworks import ROUTING, AppPrefix, Group, Maker, Mounting, Resource, Route
from polyharness_graph.apis.grammars import LISTS, RECORDS, STRINGS
from polyharness_graph.apis.holes import plain
from polyharness_graph.apis.imports import exports, imports, module_path, required
from polyharness_graph.apis.syntax import (
    Call,
    SourceFile,
    as_pair,
    name_of,
    parameters_of,
    parts,
    split_member,
    start_of,
    unwrap,
)
from polyharness_graph.apis.templates import literal, template
from polyharness_graph.apis.urls import method_of_name, methods_in

_FILE = f"#{DEFAULT_EXPORT}"
_MAX_DEPTH = 30


class Routers:
    def __init__(self, source: SourceFile) -> None:
        self._source = source
        self.routes: set[tuple[int, str]] = set()
        """The calls that turned out to be routes, and so are not requests."""

    def read(self) -> Iterator[Finding]:
        matches = list(ROUTING.matches(self._source))
        for row, call in matches:
            if isinstance(row, Route):
                yield from self._route(row, call)
            elif isinstance(row, Group):
                yield from self._group(row, call)
            elif isinstance(row, Mounting):
                yield from self._mount(row, call)
            elif prefix := self._text(call, row.at):
                yield Mount("", WHOLE_APP if isinstance(row, AppPrefix) else _made_at(call), prefix)
        if self.routes or any(not isinstance(row, Route) for row, _ in matches):
            yield from self._aliases()
            yield from self._handed_on()

    def _route(self, row: Route, call: Call) -> Iterator[Mention]:
        source, router = self._source, self._holder(call)
        argument = source.argument(call, row.at)
        if source.language == "ruby" and not argument and call.arguments and (pair := as_pair(call.arguments[0])):
            argument = pair[0] if pair[0].kind() in STRINGS else None  # `get "/a" => "a#show"`
        is_handler = argument and (source.is_a(argument, "functions") or source.as_call(argument))
        path = "" if is_handler and len(call.arguments) == 1 else template(source, argument)
        if source.language == "python":
            is_decorator = (outer := call.node.parent()) and outer.kind() == "decorator"
            if method_of_name(call.name) and not call.name.startswith("add") and not is_decorator:
                return
            if is_decorator and plain(path)[:1] not in ("", "/", "{"):
                return  # As in `@mock.patch("shop.cart")`.
        elif source.language in ("javascript", "typescript", "tsx", "go"):
            if len(call.arguments) < 2 and row.at == "0" and self._is_in_group(call):
                path = ""  # `router.route("/a").get(show)`
            elif row.at == "0" and (len(call.arguments) < 2 or not re.match(r"$|[/{:]|[A-Z]+ |\S+\.\S+/", path)):
                return  # `app.get("port")` reads a setting.
        listed, _, path = re.sub(r"^([A-Z]+) +[^/]*", "\\1\n", path).rpartition("\n")
        if row.method and (methods := source.argument(call, row.method)):
            listed = methods.text()
        if not listed and source.mentions(".Methods("):
            links = [*source.chain(call), *source.later_links(call)]
            listed = " ".join(link.tail for link in links if link.name == "Methods")
        if source.language == "ruby" and "on: :collection" in call.tail.partition("\n")[0]:
            path = f"../{path}"
        self.routes.add((start_of(call.head), call.name))
        for method in [verb] if (verb := method_of_name(call.name)) else methods_in(listed) or [row.default]:
            yield Mention("serves", "http", f"{method} {path}", call.line, router=router)

    def _group(self, row: Group, call: Call) -> Iterator[Mount | Mention]:
        path, parent = self._text(call, row.at), self._holder(call)
        yield Mount(parent, _made_at(call), row.prefix.format(path))
        if isinstance(row, Resource) and path:
            written = " ".join(link.tail.partition(" do")[0] for link in [call, *self._source.later_links(call)])
            limit = re.search(r"\b(only|except)\b\W*?(?:%i)?([\[(].*?[\])]|:\w+)", written, re.DOTALL)
            for action, method, rest in (route.split(" ") for route in row.routes.split(", ")):
                if not limit or (action in limit[2]) == (limit[1] == "only"):
                    nested = path.replace(".", "/{id}/")
                    yield Mention("serves", "http", f"{method} {nested}/{rest}", call.line, router=parent)

    def _mount(self, row: Mounting, call: Call) -> Iterator[Mount]:
        if not (child := self._source.argument(call, row.child)):
            return
        prefix = self._text(call, row.at) if len(call.arguments) > 1 else ""
        inner = self._source.as_call(child)
        if inner and inner.name == "StripPrefix" and inner.arguments:
            prefix, child = self._text(inner, "0"), inner.arguments[-1]
        elif inner and inner.name == "include" and inner.arguments:
            child = inner.arguments[0]
            child = parts(child)[0] if child.kind() == "tuple" and parts(child) else child
        if child.kind() not in STRINGS:
            name = self._name(child)
        elif inner:
            name = f"{module_path(literal(child))}{_FILE}"  # `include("shop.urls")` names a module,
        else:
            module, _, variable = literal(child).rpartition(".")  # and `"shop.api.router"` a variable in one.
            name = f"{module_path(module)}#{variable}"
        yield Mount(self._holder(call), name, prefix, row.replaces and bool(prefix))

    def _aliases(self) -> Iterator[Alias]:
        source = self._source
        named = [(one.name, one.value) for one in source.bindings if source.as_call(one.value)]
        functions = (node for _, node in source.definitions if source.is_a(node, "functions"))
        named += [
            (name_of(node), node) for node in functions if (node.parent() or node).kind() != "decorated_definition"
        ]
        named += [(one.name, one.value) for one in source.bindings if source.is_a(one.value, "functions")]
        for name, node in [*named, *exports(source)]:
            function = source.value(node)
            is_function = source.is_a(function, "functions")
            value = source.result_of(function) if is_function else node
            router = self._name(value) if value else ""
            if is_function and not router.startswith("#@"):
                router = self._given_to(function) if parameters_of(function) else ""  # A plug-in.
            if name.isidentifier() and router and (router.startswith("#@") or is_function or name == DEFAULT_EXPORT):
                yield Alias(name, router)

    def _handed_on(self) -> Iterator[Mount]:
        """A function that is given a group, as in `users.Register(v1.Group("/users"))`, stands for that group."""
        source = self._source
        if source.language not in ("go", "csharp"):
            return
        for call in source.calls:
            if not re.search("(?i)^map|route|regist|handler|controller|api|init|setup|endpoint", call.name):
                continue
            given = [*call.arguments, *([call.receiver] if call.receiver and source.language == "csharp" else [])]
            for node in () if ROUTING.row_for(source, call) else given:
                maker = source.as_call(source.value(node))
                is_group = maker and any(isinstance(ROUTING.row_for(source, one), Group) for one in source.chain(maker))
                if is_group or re.search("Router|Group", source.type_of(node.text()) if source.parameter(node) else ""):
                    module = self._imports.get(call.receiver.text(), "") if call.receiver else ""
                    yield Mount(self._name(node), f"{module.partition('#')[0] or ANY_MODULE}#{call.name}()")

    def _holder(self, call: Call, depth: int = 0) -> str:
        """The router on which a call is made."""
        return self._name(call.receiver, depth + 1) if call.receiver else self._enclosing(call.node)

    def _name(self, node: SgNode, depth: int = 0) -> str:
        source, node = self._source, unwrap(node)
        if depth > _MAX_DEPTH or node.kind() in LISTS:
            return _FILE
        if module := required(source, node) or self._imports.get(node.text()):
            return module
        if call := source.as_call(node):
            if isinstance(ROUTING.row_for(source, call), Group | Maker):
                return _made_at(call)
            if not call.receiver:
                return self._imports.get(call.name, f"#{call.name}")
            return self._member(call.receiver, call.name, depth) if call.name != "routes" else self._holder(call, depth)
        if binding := source.binding(node):
            is_function = source.is_a(binding.value, "functions")
            return f"#{binding.name}" if is_function else self._name(binding.value, depth + 1)
        holder, member = split_member(node)
        if holder:
            return self._member(holder, member.text(), depth)
        parameter = source.parameter(node)
        if parameter and self._enclosing(node) == _FILE:
            return self._given_to(parameter[0])
        return f"#{node.text()}" if source.function_named(node.text()) else self._enclosing(node)

    def _member(self, holder: SgNode, member: str, depth: int) -> str:
        """A member of a module is a router of its own. Any other is its holder, as with `Subrouter()` and `urls`."""
        name = self._name(holder, depth + 1)
        module, _, imported = name.partition("#")
        if not module or self._source.as_call(holder) or member == "urls":
            return name
        return f"{module if imported == DEFAULT_EXPORT else f'{module}/{imported}'}#{member}"

    def _enclosing(self, node: SgNode) -> str:
        """The group in whose block or arguments a node stands, or else the file."""
        for outer in node.ancestors():
            is_block_call = outer.kind() == "call_expression" and self._source.language == "kotlin"
            call = self._source.as_call(outer) or (self._source.as_call(outer.child(0)) if is_block_call else None)
            row = ROUTING.row_for(self._source, call) if call and start_of(call.head) < start_of(node) else None
            if call and isinstance(row, Group):
                return _made_at(call)
        return _FILE

    def _is_in_group(self, call: Call) -> bool:
        return any(isinstance(ROUTING.row_for(self._source, link), Group) for link in self._source.chain(call))

    def _given_to(self, function: SgNode) -> str:
        """The router that a function takes as a parameter."""
        holder = function.parent()
        variable = holder.field("name") if holder and self._source.is_a(holder, "bindings") else None
        name = name_of(function) or (variable and variable.text())
        return f"#{name}()" if name else _FILE

    def _text(self, call: Call, where: str) -> str:
        node = self._source.argument(call, where)
        if not node or node.kind() in RECORDS or self._source.is_a(node, "functions"):
            return ""
        inner = self._source.as_call(node)
        return self._text(inner, "0") if inner and inner.name == "path" else template(self._source, node)

    @cached_property
    def _imports(self) -> dict[str, str]:
        return dict(imports(self._source))


def _made_at(call: Call) -> str:
    return f"#@{start_of(call.head)}"
