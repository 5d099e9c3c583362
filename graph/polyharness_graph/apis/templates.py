"""The text that an expression builds, as far as its own file tells. The rest is left as holes."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

from ast_grep_py import SgNode

from polyharness_graph.apis import holes
from polyharness_graph.apis.findings import Value
from polyharness_graph.apis.grammars import CHOICES, LISTS, OPERATIONS, PAIRS, STRINGS, SUBSCRIPTS
from polyharness_graph.apis.names import is_secret
from polyharness_graph.apis.syntax import (
    Call,
    SourceFile,
    as_pair,
    folded,
    name_of,
    own_name,
    parameters_of,
    parts,
    unwrap,
)
from polyharness_graph.apis.urls import without_secrets

_MAX_STEPS = 200
_MAX_LENGTH = 2000
_SLOT = re.compile(r"%(?:\(\w+\))?[sdvq]|\{(\w*)\}")
_PERCENT_SLOT = re.compile(r"%(?:\(\w+\))?[sdvq]()")
_PATH_OF_NAMES = re.compile(r"[$@]?\w+(?:(?:[?!]?\.|->|::)\$?\w+|\(\))*")
_KEY = re.compile(r"""(.*)\[["':]([^"']+)["']?\]""")
_ENVIRONMENT = re.compile(r"(?:process\.env|import\.meta\.env|__ENV|\benv)\??\.(\w+)$")
_SETTINGS = re.compile(r"env|conf|setting|propert|viper|\$_server", re.IGNORECASE)
_INJECTED = re.compile(
    r"""@(?:\w+:)?(?:Value|ConfigProperty|Property)\(\s*(?:\w+\s*=\s*)?"([^"]+)"[^)]*\)[^;=,(){}:]*?(\w+)\s*[;=,):]"""
)
_TELLING = re.compile(
    r"ur[li]|host|addr|endpoint|base|api|path|route|prefix|service|topic|queue|subject|channel|exchange|routing|stream"
    r"|destination|event",
    re.IGNORECASE,
)
_TOPIC = re.compile(r"topic|queue|subject|routing", re.IGNORECASE)
_DECLARED_QUEUE = re.compile(r"(\w+)\.(?:[nN]ame|queue|QueueName|method\.queue)")
# Calls, by their folded names.
_READS_SETTING = re.compile(r"\w*env(?:ironmentvariable|var|or\w+|string)?|config|getproperty|getconnectionstring")
_READS_FROM_SETTINGS = re.compile(r"(?:must)?get\w*|fetch|var|string|require\w*")
_SAME_TEXT = re.compile(
    r"[lr]?strip|trim\w*|to(?:string|owned|s|uri\w*|url|lower\w*)|string|asstr|into|clone|unwrap|expect|parse|freeze"
    r"|replace\w*|build\w*|encode|expand|(?:set)?query\w*|(?:get)?(?:name|value|uri|homepageurl|first)"
    r"|durable|with\w*argument\w*|ok"
)
_SAME_ARGUMENT = re.compile(
    r"ur[il]|str|string|new|create|from\w*|parse|request|encodeuri|r?trim\w*|requirenonnull|(?:non)?durable|name"
    r"|(?:\w*(?:topic|direct|fanout|headers|channel|pattern|activemq))?(?:exchange|queue|topic)|(?:get)?queueurl"
)
_NAMESPACE = re.compile(r"(?:\w+\.)*[A-Z][a-z]\w*|URI|url|path|fmt|util|strings?|aws|urllib\.parse")
_LOOKS_UP = re.compile(r"getinstances|getnextserverfromeureka|choose")
_DECLARES = re.compile(r"(?:declare|assert|get)?(?:queue|exchange)(?:declare)?|fanout")
_OR_ELSE = re.compile(r"unwrapor\w*|orelse\w*")
_APPENDS = re.compile(r"path|pathsegment|appendpathsegments?|resolve|join|joinpath|concat|append")
_JOINS = re.compile(r"urljoin|join(?:path|urls?)?|combine\w*|ur[il]|\w+(?:ur[il])")
_MAKES_LIST = re.compile(r"(?:mutable|array)?(?:list|set|array)of|of|aslist|singleton(?:list)?|list|vec")


def template(source: SourceFile, node: SgNode | None) -> str:
    """The items of a list are joined by commas."""
    return _Evaluation(source).text(node) if node else ""


def literal(node: SgNode) -> str:
    """A string's content as it is written, escapes and interpolations included."""
    quoted = node.text().lstrip("rRbBfFuU@$")
    width = 3 if quoted.startswith(('"""', "'''")) else 1
    return quoted[width:-width]


def constants(source: SourceFile) -> Iterator[Value]:
    """What other files may use as an address, a path or a topic."""
    named = [(one.name, one.value, one.node) for one in source.bindings]
    for _, node in source.definitions:
        if _TELLING.search(name := name_of(node)) and source.is_a(node, "functions") and not parameters_of(node):
            named += [(name, result, node) for result in [source.result_of(node)] if result]
    for name, value, node in named:
        written = value.text()
        if len(written) > 300 or is_secret(name) or not (_TELLING.search(name) or re.search("[\"'`]", written)):
            continue
        if (key := _KEY.fullmatch(name)) and _SETTINGS.search(key[1]):
            yield Value(key[2], without_secrets(template(source, value)), is_setting=True)
            continue
        is_local = node.kind() not in PAIRS and not re.search("[.>@]", name) and any(source.around(node, "functions"))
        if is_local or node.kind() == "keyword_argument" or source.is_a(value, "functions"):
            continue
        holders = [_holder_name(source, outer) for outer in reversed(node.ancestors())]
        full_name = ".".join(filter(None, [*holders, own_name(name)]))
        if name[:1].isupper() or _TELLING.search(full_name) or "/" in written:
            text = template(source, value)
            known = holes.HOLE.sub("", text)
            if (known or holes.NAMED_HOLE.search(text)) and len(known) < 200 and " " not in known:
                yield Value(full_name, without_secrets(text))
    yield from (Value(name, text) for name, text in _injected(source.text).items() if not is_secret(name))


def _holder_name(source: SourceFile, node: SgNode) -> str:
    if source.is_a(node, "classes"):
        return name_of(node)
    name = (node.field("name") or node.field("left") or node.child(0)) if source.is_a(node, "bindings") else None
    return name.text()[:50] if name else ""


@lru_cache(maxsize=1)
def _injected(text: str) -> dict[str, str]:
    """The fields and parameters that a framework fills from settings."""
    found = _INJECTED.findall(text) if "@Value" in text or "Property(" in text else []
    return {name: holes.from_placeholders(key) if "$" in key else holes.setting(key) for key, name in found}


class _Evaluation:
    def __init__(self, source: SourceFile) -> None:
        self._source = source
        self._steps = 0  # Bindings can form cycles, or double the text at each step.
        self._arguments: dict[str, str] = {}
        self._followed: set[tuple[str, str]] = set()

    def text(self, node: SgNode) -> str:
        node = unwrap(node)
        kind = node.kind()
        self._steps += 1
        if self._steps > _MAX_STEPS:
            return "{}"
        if kind in STRINGS:
            return self._string(node)[:_MAX_LENGTH]
        if kind == "simple_symbol":
            return node.text()[1:]
        if kind.endswith(("integer", "integer_literal", "int_literal", "number")):
            return node.text()
        if kind == "concatenated_string":
            return "".join(map(self.text, parts(node)))
        if kind in LISTS:
            return ",".join(self.text(item) for item in parts(node) if "type" not in item.kind())
        if kind in OPERATIONS:
            return self._operation(node)
        if kind in CHOICES:
            branches = parts(node)[::2] if self._source.language == "python" else parts(node)[1:]
            return max(map(self.text, branches), key=lambda text: ("localhost" not in text, "/" in text), default="")
        if kind in SUBSCRIPTS and (key := _KEY.fullmatch(node.text())):
            return holes.setting(key[2]) if _SETTINGS.search(key[1]) else holes.reference(node.text())
        if self._source.is_a(node, "functions") and (result := self._source.result_of(node)):
            return self.text(result)
        if call := self._source.as_call(node):
            return self._call(call)
        return self._name(node, node.text())

    def _name(self, node: SgNode, name: str) -> str:
        if not _PATH_OF_NAMES.fullmatch(name):
            return holes.unknown(name)
        if variable := _ENVIRONMENT.search(name):
            return holes.setting(variable[1])
        if name in self._arguments:
            return self._arguments[name]
        if injected := _injected(self._source.text).get(own_name(name)):
            return injected
        if (binding := self._source.binding(node, name)) and (value := self.text(binding.value)):
            if re.fullmatch(r"\{[\w ]*\}", value):
                return holes.unknown(f"{value[-100:]} {name}")
            is_address = value.startswith(("{", "http"))
            value = self._either_branch(binding.node, name, value) if is_address else value
            return holes.trace(holes.reference(name)[1:-1]) + value if is_address else value
        if (declared := _DECLARED_QUEUE.fullmatch(name)) and (binding := self._source.binding(node, declared[1])):
            call = self._source.as_call(binding.value)
            if call and _DECLARES.fullmatch(folded(call.name)):
                return self.text(binding.value)
        if parameter := self._source.parameter(node, name):
            return self._passed(name, *parameter)
        return holes.reference(own_name(name).removesuffix(".value").removesuffix(".Value"))

    def _either_branch(self, assignment: SgNode, name: str, value: str) -> str:
        """An `if` that takes a setting and an `else` that takes an address are that setting with its default."""
        is_in_else = any(outer.kind() == "else_clause" for outer in assignment.ancestors()[:3])
        if not (is_in_else and (earlier := self._source.binding(assignment, name))):
            return value
        setting, address = sorted((value, self.text(earlier.value)), key=lambda text: text.startswith("http"))
        return (
            holes.with_default(setting, address) if setting.startswith("{$") and address.startswith("http") else value
        )

    def _passed(self, name: str, function: SgNode, position: int) -> str:
        """What the file passes for a parameter that holds an address or a topic. Addresses must all be the same."""
        if "@Bean" in function.text()[:200] and self._source.language in ("java", "kotlin"):
            return self._bean(name)
        # An overload passes the parameter on to its namesake, which would lead round in a circle.
        callee = name_of(function) if _TELLING.search(name) else None
        if not callee or (callee, name) in self._followed:
            return holes.unknown(name)
        self._followed.add((callee, name))
        calls = (call for call in self._source.calls if call.name == callee and position < len(call.arguments))
        passed = {call.arguments[position].text(): call.arguments[position] for call in calls}
        text = ",".join(map(self.text, passed.values())) if len(passed) == 1 or _TOPIC.search(name) else ""
        self._followed.remove((callee, name))
        return holes.unknown(name) if text[:1] in "/" else text

    def _bean(self, name: str) -> str:
        """Spring passes the bean of that name, or else the only one of that type."""
        makers = re.findall(rf"\b{self._source.type_of(name) or name} (\w+)\(", self._source.text)
        function = self._source.function_named(makers[0] if len(makers) == 1 else name)
        return self.text(function) if function else holes.reference(name)

    def _string(self, node: SgNode) -> str:
        text, done = literal(node), ""
        for part in parts(node):
            kind = part.kind()
            if kind in ("interpolation", "template_substitution"):
                inner = next((one for one in parts(part) if not one.kind().startswith("interpolation_")), None)
                written = re.escape(part.text())
            elif kind.startswith("interpolated_") or kind.endswith(("variable_name", "_expression")):
                inner, written = part, rf"\$?\{{{re.escape(part.text())}\}}|\$?{re.escape(part.text())}"
                written = written.replace(r"|\$?", r"|\$") if kind == "interpolated_identifier" else written
            else:
                continue
            if inner and (found := re.search(written, text)):
                done += text[: found.start()] + self.text(inner)
                text = text[found.end() :]
        return done + text if done else holes.from_placeholders(text)

    def _operation(self, node: SgNode) -> str:
        sides = parts(node)
        if len(sides) == 2 and (operator := sides[0].next()):
            left, right = sides
            match operator.text():
                case "+" | ".":
                    return self.text(left) + self.text(right)
                case "%":
                    values = parts(right) if right.kind() == "tuple" else [right]
                    return self._fill(left, map(self.text, values))
                case "or" | "||" | "??" | "?:":
                    return holes.with_default(self.text(left), self.text(right))
        return holes.unknown(node.text())

    def _call(self, call: Call) -> str:
        values = [pair[1] if (pair := as_pair(node)) else node for node in call.arguments]
        receiver, written = call.receiver, call.node.text()
        if call.node.kind() == "composite_literal":
            return ",".join(map(self.text, values)) if written[0] == "[" else holes.unknown(call.name)
        is_own = not receiver or receiver.text() in ("this", "self", "$this")
        text = self._setting(call, values) or (self._own_call(call, values) if is_own else None)
        if not text and receiver and not self._is_namespace(receiver):
            text = self._method(folded(call.name), receiver, values)
        elif not text and values:
            text = self._function(call, values)
        if text is not None:
            return text
        if len(values) == 1 and values[0].kind() in STRINGS and literal(values[0]).startswith("/"):
            return holes.unknown(call.name) + self.text(values[0])  # As in `api_url("/users")`.
        return holes.reference(own_name(written)) if _PATH_OF_NAMES.fullmatch(written) else holes.unknown(written)

    def _is_namespace(self, node: SgNode) -> bool:
        """`URI.create(x)` is about its argument, and `x.concat(y)` about `x` too."""
        if not _NAMESPACE.fullmatch(node.text()) or self._source.parameter(node):
            return False
        return (value := self._source.value(node)) == node or value.text().startswith("require(")

    def _method(self, name: str, receiver: SgNode, values: list[SgNode]) -> str | None:
        if _SAME_TEXT.fullmatch(name):
            return self.text(receiver)
        if not values:
            return None
        if name in ("format", "formatted"):
            keywords = {pair[0].text(): value for value in values if (pair := as_pair(value.parent() or value))}
            return self._fill(receiver, map(self.text, values), keywords)
        if _DECLARES.fullmatch(name):
            return self.text(values[0])
        if _LOOKS_UP.fullmatch(name):
            return f"http://{self.text(values[0])}"
        if name == "get" and values[0].text() == "0":
            return self.text(receiver)
        if _OR_ELSE.fullmatch(name):
            return holes.with_default(self.text(receiver), self.text(values[0]))
        if name == "path" and self._source.parameter(receiver):
            return self.text(values[0])  # A client hands its builder to a lambda.
        if _APPENDS.fullmatch(name) and unwrap(receiver).kind() not in (*STRINGS, *LISTS):
            return ("" if name in ("concat", "append") else "/").join(map(self.text, [receiver, *values]))
        return None

    def _function(self, call: Call, values: list[SgNode]) -> str | None:
        name = folded(call.name)
        if name in ("sprintf", "format"):
            is_macro = call.node.kind() == "macro_invocation"
            return self._fill(values[0], self._macro_arguments(call)[1:] if is_macro else map(self.text, values[1:]))
        if name == "nameof":
            return values[0].text().rpartition(".")[2]
        if _MAKES_LIST.fullmatch(name):
            return ",".join(map(self.text, values))
        if _JOINS.fullmatch(name) and len(values) > 1:
            first, *rest = map(self.text, reversed(values) if call.name == "URL" else values)
            return "/".join([first.rstrip("/"), *(piece.strip("/") for piece in rest if "UriKind" not in piece)])
        return self.text(values[0]) if _SAME_ARGUMENT.fullmatch(name) else None

    def _setting(self, call: Call, values: list[SgNode]) -> str | None:
        name, holder = folded(call.name), call.receiver.text()[-60:] if call.receiver else ""
        is_read = _READS_SETTING.fullmatch(name) or (_READS_FROM_SETTINGS.fullmatch(name) and _SETTINGS.search(holder))
        if not (is_read and values):
            return None
        key = self.text(values[0])
        if holes.HOLE.search(key):
            return key if holes.NAMED_HOLE.fullmatch(key) else holes.unknown(key)
        return holes.setting(key, self.text(values[1]) if len(values) > 1 and not is_secret(key) else "")

    def _own_call(self, call: Call, values: list[SgNode]) -> str | None:
        function = self._source.function_named(call.name)
        if not (function and (result := self._source.result_of(function))):
            return None
        outer, self._arguments = self._arguments, dict(zip(parameters_of(function), map(self.text, values)))  # noqa: B905
        text, self._arguments = self.text(result), outer
        return text if holes.HOLE.sub("", text) or holes.NAMED_HOLE.search(text) else None

    def _macro_arguments(self, call: Call) -> list[str]:
        """A macro's arguments are bare tokens."""
        groups: list[list[SgNode]] = [[]]
        for token in parts(call.node)[-1].children()[1:-1]:
            if token.text() == ",":
                groups.append([])
            elif token.text() != "&":
                groups[-1].append(token)
        texts = []
        for group in filter(None, groups):
            written = "".join(token.text() for token in group)
            variable = re.search(r'var\("(\w+)"', written)
            named = holes.setting(variable[1]) if variable else self._name(group[0], written)
            texts.append(self.text(group[0]) if len(group) == 1 else named)
        return texts

    def _fill(self, pattern: SgNode, values: Iterable[str], keywords: Mapping[str, SgNode] | None = None) -> str:
        text, rest = self.text(pattern), iter(values)

        def fill(slot: re.Match[str]) -> str:
            if keywords and slot[1] in keywords:
                return self.text(keywords[slot[1]])
            is_captured = self._source.language == "rust" and (slot[1] or "").isidentifier()
            return self._name(pattern, slot[1]) if is_captured else next(rest, slot[0] if slot[1] else "{}")

        return (_PERCENT_SLOT if _PERCENT_SLOT.search(holes.HOLE.sub("", text)) else _SLOT).sub(fill, text)
