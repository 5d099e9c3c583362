"""The ways in which people name a package and a version."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

from polyharness_graph.ecosystems.registry import DEFINITIONS, RULES

_PURL = re.compile(
    r"pkg:/*(?P<type>[^/]+)/(?P<name>.[^@?#]*(?:/[^@?#]*)?)(?:@(?P<version>[^?#]*))?(?:[?#].*)?", re.IGNORECASE
)
_SPLITS = (
    re.compile(r"(@?[^@\s]+?)\s*@\s*(.*)"),
    re.compile(r"([^\s<>=!~^]+)\s*([<>=!~^].*)"),
    re.compile(r"(\S+)\s+([v\d[(].*)"),
    re.compile(r"(\S+):([^:]+)"),
)
_ALIASES = {alias: one.name for one in DEFINITIONS for alias in one.aliases}


class QuestionError(ValueError):
    pass


@dataclass(frozen=True)
class Question:
    name: str
    version: str | None = None
    ecosystem: str | None = None


def readings(text: str, ecosystem: str | None = None) -> list[Question]:
    """What `text` may mean. Only the graph can tell `group:artifact` from `image:tag`."""
    text = text.strip().strip("\"'")
    if not text:
        raise QuestionError("There is nothing to look for.")
    ecosystem = ecosystem and ecosystem_named(ecosystem)
    if purl := _PURL.fullmatch(text):
        return [Question(unquote(purl["name"]), unquote(purl["version"] or "") or None, ecosystem_named(purl["type"]))]
    splits = (found for pattern in _SPLITS if (found := pattern.fullmatch(text)))
    return [Question(text, None, ecosystem), *(Question(found[1], found[2] or None, ecosystem) for found in splits)]


def ecosystem_named(text: str) -> str:
    names = {rules.purl_type: name for name, rules in RULES.items() if rules.purl_type} | _ALIASES
    name = text.lower() if text.lower() in RULES else names.get(text.lower())
    if name is None:
        raise QuestionError(f"There is no ecosystem {text}. There are {', '.join(RULES)}.")
    return name
