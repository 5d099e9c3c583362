"""Edits to JSON with comments that leave every other byte as it was."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

_TOKEN = re.compile(r'//[^\n]*|/\*.*?\*/|("(?:[^"\\]|\\.)*"|[^\s\ufeff{}\[\],:"/]+|[^\s\ufeff])', re.DOTALL)


@dataclass(frozen=True)
class _Member:
    key: str
    start: int
    value: int
    end: int
    comma: int | None


def loads(text: str) -> Any:
    """Raises ValueError, naming the line, for text that is not JSON with comments and trailing commas."""
    tokens = list(_tokens(text))
    plain, position = [], 0
    for token, following in zip(tokens, (*tokens[1:], None), strict=False):
        if not (token[0] == "," and following and following[0] in "]}"):
            plain += [" ", "\n" * text.count("\n", position, token.start()), token[0]]
            position = token.end()
    return json.loads("".join(plain))


def add(text: str, keys: Sequence[str], value: object) -> str:
    """Put `value` under `keys`, which must be free. It goes first in its object, so no other line changes."""
    opening, depth = next(_tokens(text)).start(), 1
    while member := _find(text, opening, keys[depth - 1]):
        opening, depth = member.value, depth + 1
    for key in reversed(keys[depth:]):
        value = {key: value}
    newline = "\r\n" if "\r\n" in text else "\n"
    unit = found[1] if (found := re.search(r'\n([ \t]+)"', text)) else "  "
    lines = f"\n{json.dumps(keys[depth - 1])}: {json.dumps(value, indent=unit)}".replace("\n", newline + unit * depth)
    comma = "," if any(_members(text, opening)) else ""
    return text[: opening + 1] + lines + comma + text[opening + 1 :]


def remove(text: str, keys: Sequence[str]) -> str:
    """Take out what is under `keys`, which must be there."""
    opening = next(_tokens(text)).start()
    for key in keys:
        members = list(_members(text, opening))
        index = max(index for index, member in enumerate(members) if member.key == key)
        opening = members[index].value
    member = members[index]
    head = text[: member.start]
    if "//" not in head.rstrip().rpartition("\n")[2]:  # A comment needs its line break.
        head = head.rstrip()
    if member.comma is not None:
        return head + text[member.end : member.comma] + text[member.comma + 1 :]
    if index and (comma := members[index - 1].comma):
        head = head[:comma] + head[comma + 1 :]
    return head + text[member.end :]


def _find(text: str, opening: int, key: str) -> _Member | None:
    """Of two members with one key, the last counts."""
    return {member.key: member for member in _members(text, opening)}.get(key)


def _members(text: str, opening: int) -> Iterator[_Member]:
    tokens = _tokens(text, opening + 1)
    while (key := next(tokens))[0] != "}":
        next(tokens)
        first = last = next(tokens)
        depth = int(first[0] in "{[")
        while depth:
            last = next(tokens)
            depth += (last[0] in "{[") - (last[0] in "]}")
        after = next(tokens)
        comma = after.start() if after[0] == "," else None
        yield _Member(json.loads(key[0]), key.start(), first.start(), last.end(), comma)
        if comma is None:
            return


def _tokens(text: str, position: int = 0) -> Iterator[re.Match[str]]:
    return (token for token in _TOKEN.finditer(text, position) if token[1])
