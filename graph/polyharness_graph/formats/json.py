"""JSON."""

import json
import re
from collections.abc import Iterator
from typing import Any

from polyharness_graph.formats.text import MAX_DEPTH, TOO_DEEP, Lines, Located, UnreadableError

_STRING = re.compile(r'"(?:[^"\\]++|\\.|(?!))*+"')


class _Pairs(list[tuple[str, Any]]):
    """An object with its repeated keys kept, so that its strings line up with those of the text."""


def load_json(text: str, *, lines: bool = True) -> Any:
    """With `lines`, every key and string is `Located`. That is too slow for lockfiles."""
    try:
        data = json.loads(text, object_pairs_hook=_Pairs if lines else None)
    except json.JSONDecodeError as error:
        raise UnreadableError(f"not valid JSON: {_cause(error)}", error.lineno) from None
    if not lines:
        return data
    numbers = Lines(text)
    return _locate(data, ((numbers.at(found.start()), found.start() + 1) for found in _STRING.finditer(text)), 0)


def _cause(error: json.JSONDecodeError) -> str:
    rest = error.doc[error.pos : error.pos + 2]
    if rest in ("//", "/*"):
        return "it allows no comments"
    if rest[:1] in ("}", "]") and error.doc[: error.pos].rstrip().endswith(","):
        return "it allows no comma before a closing bracket"
    return error.msg.removesuffix(" at") if error.doc.strip() else "the file is empty"


def _locate(data: Any, places: Iterator[tuple[int, int]], depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise UnreadableError(TOO_DEEP)
    if isinstance(data, str):
        return Located.at(data, *next(places))
    if isinstance(data, _Pairs):
        return {Located.at(key, *next(places)): _locate(value, places, depth + 1) for key, value in data}
    return [_locate(item, places, depth + 1) for item in data] if isinstance(data, list) else data
