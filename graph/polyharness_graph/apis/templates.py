"""The text that an expression builds, as far as its own file tells. What is unknown becomes a `{hole}`.

A hole keeps the words of the expression, because `ORDERS_URL` says which service is meant.
"""

import re
from collections.abc import Iterable

from ast_grep_py import SgNode

from polyharness_graph.apis.syntax import Call, SourceFile, parts, unwrap

HOLE = re.compile(r"\{[^{}]*\}")
_MAX_STEPS = 200
_MAX_LENGTH = 2000
_PERCENT_SLOT = re.compile(r"%(?:\(\w+\))?[sdvq]")
_LOCAL_ORIGIN = re.compile(r"(?:https?://)?(?:localhost|127\.0\.0\.1|0\.0\.0\.0)(?::\d+)?")
_SETTINGS = ("get", "getenv", "getEnv", "Getenv", "env")
_SAME_TEXT = ("strip", "rstrip", "lstrip", "toString", "String")
_SAME_ARGUMENT = ("str", "Request", "TrimRight", "TrimSuffix", "Parse")


def template(source: SourceFile, node: SgNode | None) -> str:
    return _Evaluation(source).text(node) if node else ""


def literal(node: SgNode) -> str:
    """A string's content as it is written, escapes and interpolations included."""
    quoted = node.text().lstrip("rRbBfFuU")
    width = 3 if quoted.startswith(('"""', "'''")) else 1
    return quoted[width:-width]


class _Evaluation:
    def __init__(self, source: SourceFile) -> None:
        self._source = source
        self._steps = 0  # Bindings can form cycles, or double the text at each step.

    def text(self, node: SgNode) -> str:
        node = unwrap(node)
        self._steps += 1
        if self._steps > _MAX_STEPS:
            return "{}"
        if node.kind() in self._source.grammar.strings:
            return self._string(node)[:_MAX_LENGTH]
        if node.kind() == "concatenated_string":
            return "".join(map(self.text, parts(node)))
        if node.kind() in ("binary_operator", "binary_expression", "boolean_operator"):
            return self._operation(node)
        if call := self._source.as_call(node):
            return self._call(call)
        if binding := self._source.binding(node):
            value = self.text(binding.value)
            return _hole(f"{value} {node.text()}") + value.partition("}")[2] if value[:1] in "{" else value
        return _hole(node.text())

    def _string(self, node: SgNode) -> str:
        text = literal(node)
        for part in parts(node):
            if part.kind() in ("interpolation", "template_substitution") and parts(part):
                text = text.replace(part.text(), self.text(parts(part)[0]), 1)
        return text

    def _operation(self, node: SgNode) -> str:
        left, operator, right = (node.field(side) for side in ("left", "operator", "right"))
        if left and operator and right:
            match operator.text():
                case "+":
                    return self.text(left) + self.text(right)
                case "%":
                    return self._fill(
                        self.text(left), _PERCENT_SLOT, parts(right) if right.kind() == "tuple" else [right]
                    )
                case "or" | "||" | "??":
                    return _with_default(self.text(left), self.text(right))
        return _hole(node.text())

    def _call(self, call: Call) -> str:
        match call.name, call.arguments:
            case "Sprintf", [pattern, *values]:
                return self._fill(self.text(pattern), _PERCENT_SLOT, values)
            case "format", values if call.receiver:
                return self._fill(self.text(call.receiver), HOLE, [value.field("value") or value for value in values])
            case "urljoin" | "JoinPath", pieces:
                return "/".join(self.text(piece).strip("/") for piece in pieces)
            case "URL", [path, *base]:
                return "".join(self.text(piece) for piece in [*base, path])
            case name, [value, *_] if name in _SAME_ARGUMENT:
                return self.text(value)
            case name, _ if name in _SAME_TEXT and call.receiver:
                return self.text(call.receiver)
            case name, [setting, default] if name in _SETTINGS:
                return _with_default(_hole(setting.text()), self.text(default))
            case _, [path] if path.kind() in self._source.grammar.strings and literal(path).startswith("/"):
                return _hole(call.name) + self.text(path)  # As in `api_url("/users")`.
        return _hole(call.node.text())

    def _fill(self, pattern: str, slot: re.Pattern[str], values: Iterable[SgNode]) -> str:
        texts = map(self.text, values)
        return slot.sub(lambda _: next(texts, "{}"), pattern)


def _with_default(setting: str, default: str) -> str:
    """A default that points at this machine says nothing about the service, but its path still holds."""
    if local := _LOCAL_ORIGIN.match(default):
        return setting + default[local.end() :]
    return default if "/" in default else setting


def _hole(expression: str) -> str:
    return "{" + " ".join(re.findall(r"\w+", expression[:200])) + "}"
