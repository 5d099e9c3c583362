"""OpenAPI 3 and Swagger 2 documents."""

import re
from collections.abc import Iterator
from typing import Any

from polyharness_graph.apis.findings import Mention
from polyharness_graph.apis.urls import METHODS, endpoint
from polyharness_graph.formats.json import load_json
from polyharness_graph.formats.text import array, line_of, string, table
from polyharness_graph.formats.yaml import load_yaml

_VERSION_KEY = re.compile(r"""(?:^["']?|")(?:openapi|swagger)["']?\s*:\s*["']?[23]""", re.MULTILINE)
_SERVER = re.compile(r"(?:[\w{}]+://(?P<host>[^/]*)|\{\w+\})?(?P<path>.*)", re.DOTALL)


def read(text: str) -> Iterator[Mention]:
    if not (("openapi" in text or "swagger" in text) and _VERSION_KEY.search(text)):
        return
    document = load(text)
    if "openapi" not in document and "swagger" not in document:
        return
    host, base = _server(document)
    title = str(string(document, "info", "title") or "")
    for path, item in table(document, "paths").items():
        if path.startswith("/") and isinstance(item, dict):
            for method in (key for key in item if key.lower() in METHODS):
                yield Mention(
                    "declares", "http", endpoint(method, f"{base}/{path}"), line_of(method) or 1, str(host), title
                )


def load(text: str) -> dict[str, Any]:
    return table(load_json(text) if text.lstrip().startswith("{") else load_yaml(text))


def _server(document: dict[str, Any]) -> tuple[str, str]:
    """The host and the base path of the first server."""
    if not (servers := array(document, "servers")):
        return string(document, "host") or "", string(document, "basePath") or ""
    url = re.sub(
        r"\{(\w+)\}",
        lambda variable: string(servers[0], "variables", variable[1], "default") or variable[0],
        string(servers[0], "url") or "",
    )
    server = _SERVER.match(url)
    return (server["host"] or "", server["path"]) if server else ("", "")
