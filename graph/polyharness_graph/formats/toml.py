"""TOML. tomli reads the values, and a scan of the same text finds their places."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import tomli

from polyharness_graph.formats.text import MAX_DEPTH, TOO_DEEP, Lines, Located, UnreadableError

KeyPath = tuple[str | int, ...]

_TOKEN = re.compile(
    r"""\#.*|"{3}(?:[^"\\]++|\\[\s\S]|"(?!"")|(?!))*+"{3,5}|'{3}[\s\S]*?'{3,5}|"(?:[^"\\]++|\\.|(?!))*+"|'[^']*'"""
    r"""|[\w:+-]+|[][{},=\n]"""
)

_OPENING_QUOTES = re.compile(r"""(?:"{3}|'{3})\n?|["']""")


def load_toml(text: str, *, lines: bool = True) -> dict[str, Any]:
    """With `lines`, every key and string is `Located`. That is too slow for lockfiles."""
    try:
        data = tomli.loads(text)
    except tomli.TOMLDecodeError as error:
        raise UnreadableError(f"not valid TOML: {error.msg}", error.lineno) from None
    located: dict[str, Any] = _locate(data, (), _Scan(text), 1) if lines else data
    return located


def _locate(data: Any, path: KeyPath, scan: "_Scan", line: int) -> Any:
    if len(path) > MAX_DEPTH:
        raise UnreadableError(TOO_DEEP, line)
    line = scan.lines.get(path, line)
    if isinstance(data, dict):
        return {
            Located.at(key, scan.lines.get((*path, key), line)): _locate(value, (*path, key), scan, line)
            for key, value in data.items()
        }
    if isinstance(data, list):
        return [_locate(item, (*path, index), scan, line) for index, item in enumerate(data)]
    return Located.at(data, line, scan.starts.get(path)) if isinstance(data, str) else data


class _Scan:
    """The line on which each key and list item first appears, in text that is known to be valid."""

    def __init__(self, text: str) -> None:
        self.lines: dict[KeyPath, int] = {}
        self.starts: dict[KeyPath, int] = {}
        """Where the content of each string begins."""
        self._offset = 0
        self._tokens = self._scan(text)
        repeats: Counter[KeyPath] = Counter()
        current: KeyPath = ()
        for token, line in self._tokens:
            if token == "[":
                token, _ = next(self._tokens)
                if token == "[":
                    current = self._key((), next(self._tokens)[0], line)
                    repeats[current] += 1
                    current = (*current, repeats[current] - 1)
                else:
                    current = self._key((), token, line)
            elif token not in "]\n":
                self._value(self._key(current, token, line), "\n")

    def _scan(self, text: str) -> Iterator[tuple[str, int]]:
        numbers = Lines(text)
        for found in _TOKEN.finditer(text):
            if found[0][0] != "#":
                self._offset = found.start()
                yield found[0], numbers.at(self._offset)

    def _key(self, path: KeyPath, token: str, line: int) -> KeyPath:
        while token not in ("=", "]"):
            path = (*path, token.strip("\"'"))
            self.lines.setdefault(path, line)
            token, _ = next(self._tokens)
        return path

    def _value(self, path: KeyPath, ends: str) -> str:
        """Passes one value, and returns the token that ended it."""
        for token, line in self._tokens:
            if token in ends:
                return token
            if token != "\n":
                self.lines.setdefault(path, line)
            if token == "[":
                index = 0
                while self._value((*path, index), ",]") == ",":
                    index += 1
            elif token == "{":
                self._inline_table(path)
            elif opening := _OPENING_QUOTES.match(token):
                self.starts[path] = self._offset + opening.end()
        return ""

    def _inline_table(self, path: KeyPath) -> None:
        for token, line in self._tokens:
            if token == "}" or (token != "\n" and self._value(self._key(path, token, line), ",}") == "}"):
                return
