"""The calls of a file's own functions that pass a path on to a request, through any number of such functions."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from ast_grep_py import SgNode

from polyharness_graph.apis.syntax import Call, SourceFile, folded, name_of, parameters_of, start_of
from polyharness_graph.apis.templates import template
from polyharness_graph.apis.urls import ANY_METHOD, method_in

_ENDS_IN_A_NAME = re.compile(r"(?P<start>[^?]*?)\{(?P<name>\w+)[\w ]*\}(?:\?.*|\{[\w ]*(?i:query|params|qs)[\w ]*\})?")
_A_PATH = re.compile(r"(?i)url|uri|path|endpoint|resource|route")
_OWN = ("this", "self", "$this", "cls")


class Wrapped(NamedTuple):
    call: Call
    url: str
    method: str
    stated: SgNode | None
    """The argument that gives the method, which may be a parameter too."""


def wrapped_calls(source: SourceFile, request: Wrapped, known: Collection[SgNode]) -> Iterator[Wrapped]:
    """The outermost ones. `known` are the calls that are read as requests in their own right."""
    waiting, seen = list(_callers(source, request)), {request.call.node}
    while waiting:
        one = waiting.pop()
        if one.call.node not in seen and one.call.node not in known:
            seen.add(one.call.node)
            if _path_parameter(source, one):
                waiting += _callers(source, one)
            else:
                yield one


def _path_parameter(source: SourceFile, request: Wrapped) -> tuple[str, SgNode, int] | None:
    """What stands before it, its function and its position. In `/users/${id}` the parameter is no path."""
    found = _ENDS_IN_A_NAME.fullmatch(request.url)
    if not found or (found["start"] and not _A_PATH.search(found["name"])):
        return None
    parameter = source.parameter(request.call.node, found["name"])
    return (found["start"], *parameter) if parameter else None


def _callers(source: SourceFile, inner: Wrapped) -> Iterator[Wrapped]:
    if not (parameter := _path_parameter(source, inner)):
        return
    start, function, position = parameter
    holder = function.parent()
    variable = holder.field("name") if holder and source.is_a(holder, "bindings") else None
    name = name_of(function) or (variable.text() if variable else "")
    verb = source.parameter(inner.stated) if inner.stated else None
    for call in source.calls_named({name}) if name else ():
        is_own = not call.receiver or call.receiver.text() in _OWN
        if is_own and (path := template(source, _passed(source, call, function, position))):
            method, stated = inner.method, None
            if verb and start_of(verb[0]) == start_of(function):
                stated = _passed(source, call, function, verb[1])
            elif method == ANY_METHOD:
                stated = source.argument(call, "method")
            if stated:
                method = method_in(stated.text())
            yield Wrapped(call, start + path, method, stated)


def _passed(source: SourceFile, call: Call, function: SgNode, position: int) -> SgNode | None:
    keyword = folded(parameters_of(function)[position])
    return source.argument(call, f"{keyword if keyword.isalpha() else ''} {position}")
