"""HTTP endpoints in one spelling, `GET /users/{id}`, whatever the framework's."""

import posixpath
import re
from typing import NamedTuple

from polyharness_graph.apis.holes import HOLE, NAMED_HOLE, names_in, plain, unknown
from polyharness_graph.apis.names import public_domain, target_keys, words_of

METHODS = ("get", "post", "put", "patch", "delete", "head", "options")
ANY_METHOD = "ANY"
PARAMETER = "{}"
_TRACES = r"(?:\{=[^{}]*\})*"
_ORIGIN = re.compile(
    rf"{_TRACES}(?:[\w+]+:|\{{[^{{}}]*(?:\}}:|(?:rotocol|cheme)\}}))?//+(?:[^/@{{]*(?:\{{[^{{}}]*\}}:?)*@)?(?P<host>(?:\{{[^{{}}]*\}}|[^/?#{{])*)"
)
_SECOND_SCHEME = re.compile(rf"^({_TRACES})(?:lb:|(?:[\w+]+:)?//)(?={_TRACES}[\w+]+://)")
_VARIABLES = re.compile(rf"(?P<host>{_TRACES}[\w.-]+:{_TRACES}\d+(?![^/])|(?:\{{[^{{}}]*\}}(?::\d*)?)+)")
_LOCAL = re.compile(r"localhost|127\.0\.0\.1|0\.0\.0\.0|10\.0\.2\.2|host\.docker\.internal|docker\.for\.\w+\.localhost")
_UNKNOWN_START = re.compile(
    r"^(?:\{[@$][^{}]*\}|\{[^{}]* [^{}]*\}|\{\w*(?:[pP]refix|[bB]ase|[pP]ath|[uU]rl)\w*\}(?=/))+"
)
_KEY = re.compile(r"(?<=[^/]/)(?=[^/]*\d)[\w:-]*[A-Za-z\d]{16}[\w:-]*")
_NAMED_GROUP = re.compile(r"\(\?P?<(\w+)>(?:[^()]|\([^()]*\))*\)")
_PARAMETER_MARK = re.compile(r"[{<*\[(]|^[:$]")
_METHOD = re.compile(rf"(?:\b|(?<=Method))({'|'.join(METHODS)})\b", re.IGNORECASE)


class Target(NamedTuple):
    host: str
    path: str
    via: str


def endpoint(method: str, path: str) -> str:
    parts = posixpath.normpath(f"/{path}").split("/")
    segments = (_parameter(part) if _PARAMETER_MARK.search(part) else part for part in parts if part)
    return f"{method.upper()} /{'/'.join(segment for segment in segments if segment != '{$}')}"


def split_endpoint(name: str) -> tuple[str, tuple[str, ...]]:
    """The method and the segments, with every parameter as `{}`. Some servers ignore case, so this does too."""
    method, _, path = name.partition(" ")
    return method, tuple(PARAMETER if part[0] == "{" else part for part in path.lower().split("/") if part)


def methods_in(text: str) -> list[str]:
    """The methods that source text names, as `"POST"` or as `http.MethodPost`."""
    return [method.upper() for method in _METHOD.findall(text)]


def method_in(text: str) -> str:
    return next(iter(methods_in(text)), ANY_METHOD)


def method_of_name(name: str) -> str | None:
    """`GET` for `get`, `MapGet`, `GetMapping` and `getForObject`."""
    verb = next((word for word in words_of(name)[:2] if word in (*METHODS, "del")), None)
    return "DELETE" if verb == "del" else verb and verb.upper()


def route_path(template: str) -> str:
    """A route or a prefix, less the unknown part that it starts with. One that is a pattern loses its signs."""
    path = _NAMED_GROUP.sub(r"{\1}", plain(template))
    path = _UNKNOWN_START.sub("", path)
    return re.sub(r"^\^|/\?\$?$|(?<!\{)\$$|\(\.:format\)|\\(?=[./])", "", path)


def as_url(address: str) -> str:
    """For a host that may stand alone."""
    return address if "//" in address else f"//{address}"


def split_url(template: str) -> Target:
    """A host that is unknown or local is named after the innermost variable that says which service it is for."""
    url = _SECOND_SCHEME.sub(r"\1", template)
    start = _ORIGIN.match(url) or _VARIABLES.match(url)
    if not start:
        return Target("", plain(url), "")
    host, path, names = plain(start["host"]), plain(url[start.end() :]), names_in(start[0])
    names = [name for name in names if words_of(name)[-1:] != ("port",)]
    via = " ".join(dict.fromkeys(name[1:] for name in names if name[:1] == "$" or name[1:].isupper()))
    port = found[0] if (found := re.search(r":\d+$", host)) else ""
    name = host.removesuffix(port) if port else re.sub(r":\{[^{}]*\}$", "", host)
    if not name and not port:
        return Target("", path, "")
    if not name or name.startswith("{") or _LOCAL.fullmatch(name):
        telling = [one for one in names if target_keys(unknown(one))] or names
        variable = unknown(telling[-1]) if telling else "localhost"
        return Target(variable + (HOLE.sub("", name) if public_domain(name) else "") + port, path, via)
    if name in ("+", "*"):
        return Target("", path, "")  # Where a server listens.
    return Target(name.partition("{")[0].strip(".-") + port, path, via)


def request_path(path: str) -> str:
    # A hole that trails a word is nearly always a query string.
    path = re.split(r"[?#]", NAMED_HOLE.sub(lambda hole: unknown(hole["name"]), path))[0]
    return re.sub(r"(?<=[\w}])\{[^{}]*\}$", "", path)


def without_secrets(url: str) -> str:
    """Less its login, its query, and any part of its path that looks like a key, as a webhook's does."""
    return _KEY.sub("{}", re.sub(r"(?<=//)[^/@{]*@|\?[^}]*", "", url)) if "/" in url else url


def is_local(url: str) -> bool:
    return bool(_LOCAL.search(url))


def _parameter(segment: str) -> str:
    if segment == "{$}":
        return segment
    words = re.findall(r"[A-Za-z_]\w*", segment)
    is_route_with_pattern = re.match(r":\w|\{\w+:", segment)
    return "{" + (words[0 if is_route_with_pattern else -1] if words else "") + "}"
