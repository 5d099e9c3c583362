"""HTTP endpoints in one spelling, `GET /users/{id}`, whatever the framework's."""

import re

from polyharness_graph.apis.findings import Mention

METHODS = ("get", "post", "put", "patch", "delete", "head", "options")
ANY_METHOD = "ANY"
PARAMETER = "{}"
_ORIGIN = re.compile(r"(?:https?:|\{[^{}]*\}:)?//(?:[^/@]*@)?(?P<host>[^/?#]*)")
_BASE = re.compile(r"(?:\{[^{}]*\}:?)+")
_PARAMETER_MARK = re.compile(r"[{<*]|^:")
_METHOD = re.compile(rf"(?:\b|(?<=Method))({'|'.join(METHODS)})\b", re.IGNORECASE)


def endpoint(method: str, path: str) -> str:
    segments = (_parameter(part) if _PARAMETER_MARK.search(part) else part for part in path.split("/") if part)
    return f"{method.upper()} /{'/'.join(segment for segment in segments if segment != '{$}')}"


def split_endpoint(name: str) -> tuple[str, tuple[str, ...]]:
    """The method and the segments, with every parameter as `{}`."""
    method, _, path = name.partition(" ")
    return method, tuple(PARAMETER if part[0] == "{" else part for part in path.split("/") if part)


def methods_in(text: str) -> list[str]:
    """The methods that source text names, as `"POST"` or as `http.MethodPost`."""
    return [method.upper() for method in _METHOD.findall(text)]


def method_in(text: str) -> str:
    return next(iter(methods_in(text)), ANY_METHOD)


def route_path(template: str) -> str:
    """A route or prefix, less the unknown part that it starts with."""
    return template[base.end() :] if (base := _BASE.match(template)) else template


def request(method: str, url: str, line: int, base: str = "") -> Mention | None:
    """A call to the template `url` by a client whose base URL is `base`. None if there is no path to go by."""
    if origin := _ORIGIN.match(url):
        return _request(method, origin["host"], url[origin.end() :], line)
    if variable := _BASE.match(url):
        path = url[variable.end() :]
        return _request(method, variable[0], path, line) if "/" in path and " " not in _BASE.sub("", path) else None
    if base and url:
        return request(method, f"{base}/{url}", line)
    return _request(method, "", url, line) if url.startswith("/") else None


def _request(method: str, host: str, path: str, line: int) -> Mention:
    # A hole that trails a word is nearly always a query string.
    path = re.sub(r"(?<=\w)\{[^{}]*\}$", "", re.split(r"[?#]", path)[0])
    return Mention("calls", "http", endpoint(method, path), line, host=host)


def _parameter(segment: str) -> str:
    if segment == "{$}":
        return segment
    words = re.findall(r"[A-Za-z_]\w*", segment)
    is_route_with_pattern = re.match(r":\w|\{\w+:", segment)
    return "{" + (words[0 if is_route_with_pattern else -1] if words else "") + "}"
