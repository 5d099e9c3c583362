"""The requests that code makes, the base URLs of its clients, and the proxies that it sets up."""

import re
from collections.abc import Collection, Iterator

from ast_grep_py import SgNode

from polyharness_graph.apis.findings import BaseUrl, Finding, Mention
from polyharness_graph.apis.frameworks import (
    BASE_NAMES,
    CLIENTS,
    GENERATED_PATHS,
    HTTP_CLIENT,
    VERB,
    Base,
    Lookup,
    Proxy,
    Request,
)
from polyharness_graph.apis.gateways import forward
from polyharness_graph.apis.grammars import PAIRS, STRINGS
from polyharness_graph.apis.holes import HOLE, plain
from polyharness_graph.apis.idioms import SCRIPT, describe_receiver
from polyharness_graph.apis.signs import Sign
from polyharness_graph.apis.syntax import Call, SourceFile, folded, line_of, name_of, own_name, parts, start_of
from polyharness_graph.apis.templates import literal, template
from polyharness_graph.apis.urls import ANY_METHOD, as_url, method_in, method_of_name, methods_in, split_url
from polyharness_graph.apis.wrappers import Wrapped, wrapped_calls

# A wrapper's URL, which ends in a parameter such as `path` or in a field such as `request.url`.
_WRAPPED = re.compile(r"(.+?)/?\{(?:[\w ]*(?i:url|uri|path|endpoint|resource|route)[\w ]*|@[a-z]\w*\.(?:url|path))\}")
_QUERY = re.compile(r"\?.*|(?<=\})\{[\w ]*(?i:query|search|params|qs)[\w ]*\}$")
_BARE_NAME = re.compile(r"/?\{[\w ]+\}")
_ROOT_OF_API = re.compile(r"(?i)api.{0,5}$|/v\d+$")
_PROXY_PATHS = ("/", "^/")
_SETS_BASE = Sign(r"""(?i)base_?(?:ur[li]|address|path)["']? ?(?:[=:]|\{ get)|api\.base =|prefixurl""")
_SETS_GENERATED_PATH = Sign(f"(?:{'|'.join(GENERATED_PATHS)}) :?=")
_PROXY = Sign("(?i)proxy|rewrites")
_URL_IN_OBJECT = Sign(r"""(?i)(?:url|path): ?["'`]""")
_METHOD_IN_DICTIONARY = Sign('"method": "')
_STATED_METHOD = re.compile(rf"""(?i)(?:method\b\W{{1,6}}|method|request\(")({VERB})\b|["']({VERB})["']""")


def read(source: SourceFile, routes: Collection[tuple[int, str]]) -> Iterator[Finding]:
    """`routes` are the calls that are known to be no requests."""
    requests = []
    matches = list(CLIENTS.matches(source))
    known = {call.node for _, call in matches}
    for row, call in matches:
        is_only_prepared = source.language == "python" and call.name == "Request"
        text = "" if is_only_prepared else template(source, source.argument(call, row.at))
        if not text or (start_of(call.head), call.name) in routes:
            continue
        if isinstance(row, Request):
            requests.append(range(start_of(call.node), call.node.range().end.index))
            for url in _each_path(source, source.argument(call, row.at)) or [text]:
                yield from _request(source, row, call, url, known)
        elif isinstance(row, Base):
            yield from _base(source, call.head, text, is_shared=True)
        elif isinstance(row, Lookup):
            yield from _lookup(source, row, call, as_url(text))
        elif isinstance(row, Proxy) and (target := source.argument(call, row.target)):
            yield from _proxy(source, text, target, call.line)
    for record in _records(source):
        if not any(start_of(record) in span for span in requests):
            yield from _described(source, record)
    is_proxy = source.language in SCRIPT.split() and source.shows(_PROXY)
    if is_proxy or source.shows(_SETS_GENERATED_PATH) or source.shows(_SETS_BASE):
        yield from _assigned(source)


def _records(source: SourceFile) -> list[SgNode]:
    """The objects of a file in which one may describe a request."""
    if source.language == "python":
        return source.nodes("dictionary") if source.shows(_METHOD_IN_DICTIONARY) and source.mentions('"url": ') else []
    has_url = source.language in SCRIPT.split() and source.shows(_URL_IN_OBJECT)
    return source.nodes("object") if has_url and source.holds(r"method:|build(?:er)?\.query") else []


def _lookup(source: SourceFile, row: Lookup, call: Call, origin: str) -> Iterator[Mention]:
    yield Mention("calls", "service", origin, call.line)
    if path := template(source, source.argument(call, row.path)):
        yield Mention("calls", "http", f"{method_in(call.tail[len(call.name) :])} {origin}/{path}", call.line)


def _each_path(source: SourceFile, argument: SgNode | None) -> list[str]:
    """If the code chooses between several. A choice between hosts is of one service in several environments."""
    options = source.alternatives(argument) if argument else []
    urls = list(dict.fromkeys(template(source, one) for one in options)) if len(options) > 1 else []
    return urls if len({split_url(url).path for url in urls}) > 1 else []


def _request(source: SourceFile, row: Request, call: Call, url: str, known: Collection[SgNode]) -> Iterator[Finding]:
    if _BARE_NAME.fullmatch(_QUERY.sub("", url)):
        yield from _through_wrappers(source, row, call, url, known)
    if (wrapped := _WRAPPED.fullmatch(_QUERY.sub("", url))) and plain(base := wrapped[1]):
        # The requests are the calls to the wrapper. In `/files/${path}` the path is only a parameter.
        is_parameter = re.search(r"\w/$", url[: len(base) + 1]) and not _ROOT_OF_API.search(base)
        if not is_parameter:
            yield from _base(source, call.head, base, is_shared=True)
            yield from _through_wrappers(source, row, call, url, known)
            return
    receiver = describe_receiver(source, call)
    if re.fullmatch(r"[\w-]+(?:\?.*)?", url) and re.search(HTTP_CLIENT, receiver):
        url = f"/{url}"
    if " " not in HOLE.sub("", url.partition("?")[0]):
        class_name = source.class_name(call.node)
        client = (class_name, *_client_names(source, call)) if row.takes_base or call.receiver else ()
        yield Mention("calls", "http", f"{_method(source, row, call)} {url}", call.line, "", class_name, client=client)


def _through_wrappers(
    source: SourceFile, row: Request, call: Call, url: str, known: Collection[SgNode]
) -> Iterator[Mention]:
    request = Wrapped(call, url, _method(source, row, call), source.argument(call, row.method))
    class_name = source.class_name(call.node)
    client = (class_name, *_client_names(source, call)) if row.takes_base or call.receiver else ()
    for one in wrapped_calls(source, request, known):
        if " " not in HOLE.sub("", one.url.partition("?")[0]):
            yield Mention("calls", "http", f"{one.method} {one.url}", one.call.line, "", class_name, client=client)


def _method(source: SourceFile, row: Request, call: Call) -> str:
    if verb := method_of_name(call.name):
        return verb
    inner = source.as_call(source.value(call.arguments[0])) if call.name == "urlopen" else None
    if stated := source.argument(inner or call, row.method):
        if verbs := methods_in(stated.text()) or methods_in(template(source, stated)):
            return verbs[0]
        if row.default != "GET" or source.argument(inner or call, "method"):
            return ANY_METHOD
    if call.name == "urlopen":
        return "POST" if source.argument(inner or call, "data 1") else "GET"
    for link in [*source.chain(call), *source.later_links(call)]:
        verbs = methods_in(link.tail) if link.name == "method" else methods_in(link.name)
        if verbs and link is not call:
            return verbs[0]
    rest = call.arguments[1:]
    if rest and (nested := re.search(rf"""(?i)method: ?["']({VERB})""", rest[-1].text()[:300])):
        return nested[1].upper()
    hides_options = any(node.kind() != "object" and not source.is_a(node, "functions") for node in rest[:1])
    return ANY_METHOD if hides_options or (rest and "..." in rest[0].text()) else row.default


def _client_names(source: SourceFile, call: Call) -> Iterator[str]:
    *_, first = source.chain(call)
    maker = source.as_call(source.value(first.receiver)) if first.receiver else None
    for named in filter(None, (maker, first)):
        if named.name == "CreateClient" and named.arguments:
            yield from re.findall(r"[\w-]+", named.arguments[0].text())[-1:]
    yield own_name(first.receiver.text()[:60]) if first.receiver else first.name


def _base(source: SourceFile, node: SgNode, text: str, *, is_shared: bool) -> Iterator[Finding]:
    """It goes by every name in its statement, as in `AddHttpClient<Orders>(c => ...)`, and by its function's."""
    if not re.search(r"/|\{[@$]", text):
        return
    statements = [one for one in node.ancestors() if one.kind().endswith(("statement", "declaration", "assignment"))]
    function = next(source.around(node, "functions"), None)
    depth = 3 if function and not name_of(function) else 1
    before = [one.text()[: start_of(node) - start_of(one)] for one in statements[:depth]]
    names = [name for text in before if len(text) < 400 for name in re.findall(r"[\w-]+", text)]
    names += map(name_of, source.around(node, "functions"))
    yield BaseUrl(text, tuple(dict.fromkeys(filter(None, names))), is_shared)
    if is_shared:
        yield Mention("calls", "service", text, line_of(node))


def _assigned(source: SourceFile) -> Iterator[Finding]:
    for name, value, node in source.bindings:
        if re.fullmatch(BASE_NAMES, last := folded(name.rpartition(".")[2])) and (last != "base" or "." in name):
            is_shared = node.kind() in PAIRS or "." in own_name(name)
            yield from _base(source, value, template(source, value), is_shared=is_shared and own_name(name) == name)
        elif name in GENERATED_PATHS and "/" in (url := template(source, value)) and "url_" not in value.text():
            function = next(source.around(node, "functions"), node)
            stated = _STATED_METHOD.search(function.text(), start_of(node) - start_of(function))
            method = stated or _STATED_METHOD.search(function.text()) or [ANY_METHOD] * 3
            yield Mention("calls", "http", f"{method[1] or method[2]} {url}", line_of(node), client=("",))
        elif node.kind() == "pair" and name.startswith(_PROXY_PATHS) and source.holds("proxy"):
            yield from _proxy(source, name, value, line_of(node))
        elif name == "destination" and (rule := node.parent()) and source.holds("rewrites"):
            path, target = template(source, dict(source.options([rule])).get("source")), template(source, value)
            if path and not target.startswith("/"):
                yield forward(path, target, line_of(node), replaces=True)


def _described(source: SourceFile, node: SgNode) -> Iterator[Mention]:
    """An object that describes a request, as generated clients and RTK Query write it."""
    options = dict(source.options(parts(node), 1))
    url = options.get("url") or options.get("path")
    is_request = "method" in options or ("url" in options and source.holds(r"\.query[<(]"))
    if url and is_request and "handler" not in options and not source.holds("requestmethod|mock"):
        method = method_in(template(source, options["method"])) if "method" in options else "GET"
        yield Mention("calls", "http", f"{method} {template(source, url)}", line_of(url), client=("",))


def _proxy(source: SourceFile, path: str, target: SgNode, line: int) -> Iterator[Mention]:
    """`target` is an address, or options that hold one, or the call that takes either."""
    written = (target.parent() or target).text()
    maker = source.as_call(target)
    options = dict(source.options(maker.arguments if maker else [target]))
    address = options.get("target") or (source.argument(maker, "0") if maker else target)
    is_mere_text = address and address.kind() in STRINGS and not re.search(r"//|\$", literal(address))
    if address and not is_mere_text and path.startswith(_PROXY_PATHS):
        strips = bool(re.search(r"""(?i)rewrite.*["'`]/?["'`]""", written, re.DOTALL)) or bool(maker and not options)
        yield forward(path, template(source, address), line, replaces=strips)
