"""Text that is only partly known. What is missing keeps its name, since `ORDERS_URL` says which service is meant.

| `{user id}`          | Known only at run time                                       |
| `{@Topics.PAID}`     | A name in the code, which another file may define            |
| `{$ORDERS_URL|x}`    | A setting, with its default                                  |
| `{=$ORDERS_URL}`     | No text: a trace that what follows came through that name    |
"""

import re
from urllib.parse import quote

HOLE = re.compile(r"\{[^{}]*\}")
NAMED_HOLE = re.compile(r"\{(?P<name>[@$][^{}|]*)(?:\|(?P<default>[^{}]*))?\}")
_TRACE = re.compile(r"\{=[^{}]*\}")
_NAME = re.compile(r"\{=?([^{}|]*)[^{}]*\}")
_PLACEHOLDER = re.compile(r"\\?\$\{([\w.\[\]-]+)(?::[-=]?((?:[^{}]|\{[^{}]*\})*))?\}|\$\(([A-Z_\d]+)\)|^\$([A-Z_\d]+)")


def unknown(expression: str) -> str:
    return "{" + " ".join(re.findall(r"\w+", expression[:200])) + "}"


def reference(name: str) -> str:
    return "{@" + _dotted(name) + "}"


def setting(name: str, default: str = "") -> str:
    return with_default("{$" + _dotted(name) + "}", default)


def trace(name: str) -> str:
    return "{=" + name + "}"


def with_default(text: str, default: str) -> str:
    """The value of `text or default`."""
    hole = NAMED_HOLE.fullmatch(plain(text))
    if hole and default and not hole["default"]:
        return f"{text[:-1]}|{quote(default, safe='')}}}"
    return default if HOLE.fullmatch(text) and not hole and "/" in default else text or default


def from_placeholders(text: str) -> str:
    """`${orders.url:default}` and its like, as config files and annotations write them."""
    if "$" not in text:
        return text
    return _PLACEHOLDER.sub(lambda it: setting(it[1] or it[3] or it[4], from_placeholders(it[2] or "")), text)


def plain(text: str) -> str:
    return _TRACE.sub("", text) if "{=" in text else text


def names_in(text: str) -> list[str]:
    """Those of its holes and traces, outermost first, each with its `@` or `$`."""
    return _NAME.findall(text)


def _dotted(name: str) -> str:
    return ".".join(re.findall(r"[\w-]+", name[:200].replace("->", ".")))
