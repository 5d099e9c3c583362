"""What a Ruby expression comes to, where the file spells that out."""

import re
from collections.abc import Mapping

from polyharness_graph.formats.source import Syntax
from polyharness_graph.formats.text import Located

OWN_VERSION = "\0"
"""Stands for the gem's own version, which another file holds."""
Value = list[str] | None
"""A string or symbol is a list of one, and `nil` of none. None if it is computed."""

_MOST_ITEMS = 1000
_LONGEST = 1000
_UNCHANGED_BY = ("freeze", "dup", "to_s", "strip", "chomp", "flatten", "compact", "to_sym")
_NAMES_A_VERSION = re.compile(r"(::|^)VERSION(::STRING)?$|::(Version|version)(::STRING|\.\w+)?$|^File\.read\b.*VERSION")


def value_of(node: Syntax, names: Mapping[str, Value]) -> Value:
    text, children = node.text, node.children
    if text in names:
        return names[text]
    match node.kind:
        case "string" | "bare_string" | "bare_symbol" | "delimited_symbol":
            return _joined(node, names)
        case "simple_symbol" | "hash_key_symbol":
            return [text.removeprefix(":")]
        case "true" | "false":
            return [node.kind]
        case "nil":
            return []
        case "array" | "string_array" | "symbol_array" | "splat_argument" | "parenthesized_statements":
            return values_of(children, names)
        case "call" if len(children) == 2 and children[1].text in _UNCHANGED_BY:
            return value_of(children[0], names)
    return [OWN_VERSION] if _NAMES_A_VERSION.search(text) else _by_default(node, names)


def _by_default(node: Syntax, names: Mapping[str, Value]) -> Value:
    """Of what reads the environment, or chooses by it. Its variables are taken to be unset, as they usually are."""
    children = node.children
    match node.kind:
        case "element_reference" if children[0].text == "ENV":
            return []
        case "binary" if node.source[children[0].end : children[-1].start].strip() in ("||", "or"):
            first = value_of(children[0], names)
            return value_of(children[-1], names) if first == [] else first
        case "conditional" if (condition := value_of(children[0], names)) is not None:
            return value_of(children[1 if condition not in ([], ["false"]) else 2], names)
        case "call" if node.text.startswith("ENV.fetch") and (arguments := node.child("argument_list")):
            default = arguments.children[1:] or [body.children[-1] for body in node.all("block_body")]
            return value_of(default[0], names) if default else None
    return None


def values_of(nodes: list[Syntax], names: Mapping[str, Value]) -> Value:
    values = [value_of(node, names) for node in nodes]
    items = [item for value in values for item in value or ()]
    return None if None in values or len(items) > _MOST_ITEMS else items


def _joined(string: Syntax, names: Mapping[str, Value]) -> Value:
    pieces: list[Value] = [
        values_of(part.children, names) if part.kind == "interpolation" else [part.text] for part in string.children
    ]
    if len(pieces) == 1 or None in pieces:
        return None if None in pieces else pieces[0]
    text = "".join(item for piece in pieces for item in piece or ())
    return [Located.at(text, string.line)] if len(text) <= _LONGEST else None
