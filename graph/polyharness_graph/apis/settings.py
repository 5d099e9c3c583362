"""Settings of any format as one list of keys and values, and what they say of addresses, names and topics."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from polyharness_graph.apis import holes
from polyharness_graph.apis.addresses import NO_CALL, SCHEMES
from polyharness_graph.apis.findings import Finding, Mention, Role, Value
from polyharness_graph.apis.names import LIST_WORDS, is_secret, words_of
from polyharness_graph.apis.urls import as_url, without_secrets
from polyharness_graph.formats.json import load_json
from polyharness_graph.formats.text import Located, line_of

Section = dict[str, Any]
"""Settings by folded key. A list is a section too, by position. A leaf is a `Setting`."""

_ASSIGNMENT = re.compile(r"""\s*(?:export\s+|ENV\s+|ARG\s+)?([\w.\[\]"%-]+)\s*[=: ]\s*["']?(.*?)["']?\s*(?:\s#.*)?""")
_JSON_EXTRAS = re.compile(r'("(?:[^"\\]|\\.)*")|//.*|/\*(?s:.*?)\*/|,(?=\s*[\]}])')
_HOST_WORDS = {"host", "hostname", "addr", "address", "url", "uri", "endpoint"}
_TOPIC = re.compile(r"(?i)topic|queue|subject|channel|exchange|routing|destination|stream")
_OWN_NAME = re.compile(
    r"(?:spring|quarkus|micronaut)\.application\.name|(?:\w+\.)?(?:consul|fabio|discovery)\.service(?:\.?name)?|eureka\.instance\.appname"
)
_OWN_PORT = re.compile(
    r"(?:(?:grpc\.|micronaut\.)?server\.|quarkus\.http\.|app\.?|http\.?|server)?port|.*(?:applicationurl|sslport)|(?:aspnetcore)?urls"
)
_CHANNELS = (
    re.compile(r".*stream\.bindings\.(?P<name>.+)\.destination"),
    re.compile(r"mp\.messaging\.(?P<name>(?:incoming|outgoing)\..+)\.(?:topic|address|queue\.name|exchange\.name)"),
)
_SUBSCRIBES = re.compile(
    r"-in-\d+$|^incoming|in(?:put|bound)?(?:-?channel)?$|^in(?:put|bound)|sink|consum|listen|receiv"
)
_PUBLISHES = re.compile(r"-out-\d+$|^outgoing|out(?:put|bound)?(?:-?channel)?$|^out|source|produc|publish|send")


class Setting(NamedTuple):
    path: tuple[str, ...]
    text: str
    line: int

    @property
    def key(self) -> str:
        return ".".join(self.path)

    @property
    def template(self) -> str:
        return holes.from_placeholders(without_secrets(self.text))


def flatten(data: object, path: tuple[str, ...] = ()) -> Iterator[Setting]:
    """A list of variables, as `A=b` or with `name` and `value`, counts as a table."""
    if isinstance(data, dict):
        for key, value in data.items():
            yield from flatten(value, (*path, *_split_key(key)))
    elif isinstance(data, list):
        is_environment = bool(path) and "env" in path[-1].lower()
        for position, item in enumerate(data):
            if is_environment and isinstance(item, dict) and isinstance(item.get("name"), str):
                yield from flatten(item.get("value") or _referred(item), (*path, *_split_key(item["name"])))
            elif is_environment and isinstance(item, str):
                key, _, text = item.partition("=")
                yield Setting((*path, *_split_key(key)), text.strip("\"'"), line_of(item) or 1)
            else:
                yield from flatten(item, (*path, str(position)))
    elif data is not None and path:
        yield Setting(path, str(data), line_of(data) or 1)


def from_lines(text: str) -> Iterator[Setting]:
    """Properties, `.env`, INI, simple TOML, and a Dockerfile's `ENV`."""
    section: list[str] = []
    for number, line in enumerate(text.split("\n"), 1):
        if heading := re.fullmatch(r"\s*\[+([\w.-]+)\]+\s*", line):
            section = _split_key(heading[1])
        elif len(line) < 1000 and (found := _ASSIGNMENT.fullmatch(line)):
            yield Setting((*section, *_split_key(found[1].strip('"'))), found[2].replace("\\:", ":"), number)


def from_json(text: str) -> Iterator[Setting]:
    """Settings files often have comments and trailing commas."""
    return flatten(load_json(_JSON_EXTRAS.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)))


def nested(settings: Iterable[Setting]) -> Section:
    root: Section = {}
    for setting in settings:
        *outer, last = (key if "/" in key else re.sub("[-_]", "", key.lower()) for key in setting.path)
        section = root
        for key in outer:
            if not isinstance(section.get(key), dict):
                section[key] = {}
            section = section[key]
        section[last] = setting
    return root


def read(settings: Iterable[Setting], owner: str = "") -> Iterator[Finding]:
    """With an `owner`, these are another service's, so they fill no holes in this repo."""
    for setting in settings:
        key, text = setting.key, setting.template
        folded = key.lower().replace("_", "." if key.isupper() else "")
        if not text and len(setting.path) > 1 and setting.path[-2].lower() in LIST_WORDS - {"services"}:
            yield Mention("calls", "service", holes.setting(key), setting.line, owner=owner)  # Set when it is deployed.
        if not text or len(text) > 300 or is_secret(key):
            continue
        if _OWN_NAME.fullmatch(folded):
            yield Mention("names", "service", text, setting.line, owner=owner)
        elif _OWN_PORT.fullmatch(folded):
            ports = re.findall(r"(?<![\d.])\d{4,5}\b", setting.text)
            yield from (Mention("names", "service", f":{port}", setting.line, owner=owner) for port in ports)
        elif address := _address(setting):
            yield from [] if NO_CALL.search(key) else [Mention("calls", "service", address, setting.line, owner=owner)]
        yield from _channel(setting, owner)
        is_of_use = _address(setting) or _TOPIC.search(key) or re.match(r"[/{]|\d+$", text)
        if (
            is_of_use or re.search("(?i)name|path|prefix|service|id$|repository|version", setting.path[-1])
        ) and " " not in text:
            if not owner:
                yield Value(key, text, is_setting=True)
            elif (_address(setting) or _TOPIC.search(key)) and not NO_CALL.search(key):
                yield Mention("sets", "service", key, setting.line, value=text, owner=owner)


def _address(setting: Setting) -> str | None:
    text = setting.template
    shown = holes.HOLE.sub("x", setting.text.replace("$", ""))
    is_host_key = not _HOST_WORDS.isdisjoint(words_of(".".join(setting.path[-1:]))[-1:])
    is_url = re.match(rf"(?:{SCHEMES})://[^\s]+$", shown) or re.fullmatch(r"\{\$[^{}]*\}(?:/\S*)?", text)
    if is_url:
        return holes.trace(f"${setting.key}") + text
    if re.fullmatch(r"[a-zA-Z][\w.-]*:\d{2,5}", shown) and "image" not in setting.key.lower():
        return holes.trace(f"${setting.key}") + as_url(text)
    return (
        holes.trace(f"${setting.key}") + as_url(text)
        if is_host_key and shown not in ("true", "false") and re.fullmatch(r"[\w.-]+(?::\w+)?", shown)
        else None
    )


def _channel(setting: Setting, owner: str) -> Iterator[Finding]:
    """Spring Cloud Stream's bindings and MicroProfile's channels, whose names say which way they go."""
    for found in filter(None, (pattern.fullmatch(setting.key) for pattern in _CHANNELS)):
        name = found["name"].lower()
        role: Role | None = "serves" if _PUBLISHES.search(name) else "calls" if _SUBSCRIBES.search(name) else None
        role = "calls" if re.search(r"-in-\d+$|^incoming", name) else role
        if role:
            yield Mention(role, "queue", setting.template, setting.line, owner=owner)


def _split_key(key: str) -> list[str]:
    return [key] if "/" in key else [part for part in re.split(r"\.|__|:|\[|\]", key) if part] or [key]


def _referred(variable: dict[str, Any]) -> str | None:
    """A variable that Kubernetes takes from a ConfigMap."""
    for setting in flatten(variable.get("valueFrom")):
        if setting.path == ("configMapKeyRef", "key"):
            return Located.at(f"${{{setting.text}}}", setting.line)
    return None
