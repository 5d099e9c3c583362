"""The rows in which frameworks, clients and brokers are described, and how a call is held against them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from functools import cache, lru_cache
from typing import Generic, TypeVar

from polyharness_graph.apis.signs import Patterns, as_ascii
from polyharness_graph.apis.syntax import Call, SourceFile, places_of

SCRIPT = "javascript typescript tsx"
JVM = "java kotlin"
_TAIL = 500
_NAMES = Patterns(whole=True)
_EARLIER_STATEMENTS = re.compile(r"(?s)\A.*(?:;|(?<![.(,{])\n(?!\s*(?:[.)}]|->)))")
_RECEIVER = re.compile(r"(\w+)(?:\s*\.\w+\(\))*\s*(?:[?!]?\.|->)\s*$")


@dataclass(frozen=True)
class Idiom:
    """A way of calling something. Every pattern is in lower case, and `names`, `on` and `sign` have no look-around."""

    names: str
    """A pattern for the whole name of the call, less its underscores and an `Async` at its end."""
    at: str = "0"
    """Where the argument that matters is: keywords, then positions, as in `url uri 0`. Or else `receiver`."""
    _: KW_ONLY
    languages: str = ""
    on: str = ""
    """To be found in what it is called on: that object's name, its type, or the call that made it."""
    unless: str = ""
    """Not to be found there."""
    shape: str = ""
    """To be found in the text of the call, from its name on."""
    sign: str = ""
    """To be found somewhere in the file."""


Row = TypeVar("Row", bound=Idiom)


class Table(Generic[Row]):
    """The first row that fits a call decides what it is."""

    def __init__(self, *rows: Row, annotations: bool = False) -> None:
        self._annotations = annotations
        self._rows = rows
        self._rows_for = cache(self._rows_with)
        for row in rows:
            _NAMES.add(row.names)
        _patterns_of.cache_clear()

    def matches(self, source: SourceFile) -> Iterator[tuple[Row, Call]]:
        """A file is not parsed unless its text allows a match."""
        possible = {name: rows for name in _known(source.called_words) if (rows := self._possible(source, name))}
        if any(_may_fit(source, row, name) for name, rows in possible.items() for row in rows):
            for call in source.annotations if self._annotations else source.calls_named(possible):
                if row := _first_fitting(possible.get(call.name, ()), source, call):
                    yield row, call

    def row_for(self, source: SourceFile, call: Call) -> Row | None:
        return _first_fitting(self._possible(source, call.name), source, call)

    def _possible(self, source: SourceFile, name: str) -> list[Row]:
        rows = self._rows_for(_patterns_of(name), source.language)
        return [row for row in rows if source.holds(row.sign) and source.holds(row.on)]

    def _rows_with(self, names: frozenset[str], language: str) -> list[Row]:
        rows = (row for row in self._rows if row.names in names)
        return [row for row in rows if not row.languages or language in row.languages.split()]


@lru_cache(maxsize=20_000)
def _patterns_of(name: str) -> frozenset[str]:
    """The `names` of all rows, in any table, that fit this one."""
    return _NAMES.found_in(as_ascii(name.replace("_", "").lower().removesuffix("async")))


@lru_cache(maxsize=1)
def _known(names: frozenset[str]) -> list[str]:
    """Every table asks this of a file in turn."""
    return list(filter(_patterns_of, names))


def _first_fitting(rows: Iterable[Row], source: SourceFile, call: Call) -> Row | None:
    receiver = None
    for row in rows:
        if row.shape and not re.search(row.shape, call.tail[:_TAIL].lower(), re.DOTALL):
            continue
        if row.on or row.unless:
            receiver = describe_receiver(source, call) if receiver is None else receiver
            if not re.search(row.on, receiver) or (row.unless and re.search(row.unless, receiver)):
                continue
        return row
    return None


def _may_fit(source: SourceFile, row: Idiom, name: str) -> bool:
    """Whether the text around some use of the name allows it. This spares most files from being parsed."""
    if not (row.on or row.shape):
        return True
    text, receivers = source.text, set()
    for start in places_of(name, text):
        if not row.shape or re.search(row.shape, text[start : start + _TAIL].lower(), re.DOTALL):
            before = _EARLIER_STATEMENTS.sub("", text[max(start - _TAIL, 0) : start], count=1).lower()
            if re.search(row.on, before):
                return True
            receivers.update(_RECEIVER.findall(before)[:1])
    # The receiver may be declared elsewhere, as in `RestTemplate rt` or `c = httpx.Client()`.
    return any(re.search(row.on, around) for name in receivers for around in _surroundings(name, source.lowered))


def _surroundings(name: str, text: str) -> Iterator[str]:
    for start in places_of(name, text):
        if not text.startswith(".", end := start + len(name)):
            yield text[max(start - 40, 0) : end + 50]


def describe_receiver(source: SourceFile, call: Call) -> str:
    """The start of the call's chain, and what else the file says of that."""
    *_, first = source.chain(call)
    if not first.receiver:
        return "" if first is call else first.name.lower()
    name = first.receiver.text()[:100]
    maker = source.as_call(source.value(first.receiver))
    origin = maker.node.text()[:100].partition("(")[0] if maker else ""
    return f"{name} {origin} {source.type_of(name)} {'' if first is call else first.name}".lower()
