"""What all formats share: decoding, line numbers, and looking into data of unknown shape."""

import bisect
import json
import re
from typing import Any, Self

MAX_DEPTH = 100
TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"

_CONFLICT = re.compile(r"^<{7} .*\n(?:.*\n){0,2000}?={7}$", re.MULTILINE)


class UnreadableError(Exception):
    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(reason, line)
        self.reason = reason
        self.line = line


class Located(str):
    """A string that knows which line of its file it stands on, and perhaps at which offset it starts."""

    line: int
    start: int | None = None

    @classmethod
    def at(cls, text: str, line: int, start: int | None = None) -> Self:
        located = cls(text)
        located.line = line
        if start is not None:
            located.start = start
        return located


def part_of(text: str, start: int, end: int | None = None) -> str:
    """A slice without the space around it, which still knows its place."""
    piece = text[start:end]
    if not isinstance(text, Located):
        return piece.strip()
    start += len(piece) - len(piece.lstrip())
    return Located.at(piece.strip(), text.line, None if text.start is None else text.start + start)


def line_of(value: object) -> int | None:
    return value.line if isinstance(value, Located) else None


class Lines:
    """Between the offsets in a text and its line numbers."""

    def __init__(self, text: str) -> None:
        self._ends = [found.start() for found in re.finditer("\n", text)]

    def at(self, offset: int) -> int:
        return bisect.bisect_left(self._ends, offset) + 1

    def start_of(self, line: int) -> int:
        return self._ends[min(line - 1, len(self._ends)) - 1] + 1 if line > 1 and self._ends else 0

    def group(self, found: re.Match[str], name: str | int) -> Located:
        """Of a match in the same text."""
        return Located.at(found[name], self.at(found.start(name)), found.start(name))


def decode(content: bytes) -> str:
    """Text with `\\n` line ends, however an editor saved it."""
    text = content.decode(json.detect_encoding(content), "replace")
    if "\0" in text:
        raise UnreadableError("not a text file")
    if text.startswith("version https://git-lfs"):
        raise UnreadableError("kept in Git LFS, which is not fetched", 1)
    if "\r" in text:
        text = re.sub(r"\r+\n|\r", "\n", text)
    if "<<<<<<< " in text and (conflict := _CONFLICT.search(text)):
        raise UnreadableError("holds an unresolved merge conflict", text.count("\n", 0, conflict.start()) + 1)
    return text.lstrip("\ufeff")


def table(data: object, *keys: str) -> dict[str, Any]:
    """The mapping under `keys`. An absent one is empty, and anything else in its place is a fault."""
    found: dict[str, Any] = _shaped(data, keys, dict, "a table of names and values")
    return found


def array(data: object, *keys: str) -> list[Any]:
    found: list[Any] = _shaped(data, keys, list, "a list")
    return found


def string(data: object, *keys: str) -> str | None:
    """The text under `keys`, or None if anything else is there."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, str) and data else None


def _shaped(data: object, keys: tuple[str, ...], shape: type, description: str) -> Any:
    if not keys:
        if not isinstance(data, shape) and data not in (None, ""):
            raise UnreadableError(f"expected {description}", line_of(data) or 1)
        return data or shape()
    parent = table(data, *keys[:-1])
    value = parent.get(keys[-1])
    if value and not isinstance(value, shape):
        key = next(key for key in parent if key == keys[-1])
        raise UnreadableError(f"{'.'.join(keys)} is not {description}", line_of(key))
    return value or shape()
