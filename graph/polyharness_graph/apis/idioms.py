"""The rows in which frameworks, clients and brokers are described, and how a call is held against them."""

import re
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, lru_cache
from typing import Generic, TypeVar

from polyharness_graph.apis.syntax import Call, SourceFile

SCRIPT = "javascript typescript tsx"
JVM = "java kotlin"
_TAIL = 500
_STATEMENT_END = re.compile(r";|(?<![.(,{])\n(?!\s*(?:[.)}]|->))")
_RECEIVER = re.compile(r"(\w+)(?:\s*\.\w+\(\))*\s*(?:[?!]?\.|->)\s*$")


@dataclass(frozen=True)
class Idiom:
    """A way of calling something. Every pattern is in lower case."""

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
        self._rows = rows
        self._annotations = annotations
        self._named = lru_cache(maxsize=20_000)(self._rows_named)

    def matches(self, source: SourceFile) -> Iterator[tuple[Row, Call]]:
        """A file is not parsed unless its text allows a match."""
        names = set(filter(self._named, source.called_words))
        if any(_may_fit(source, row, name) for name in names for row in self._possible(source, name)):
            for call in source.annotations if self._annotations else source.calls:
                if call.name in names and (row := self.row_for(source, call)):
                    yield row, call

    def row_for(self, source: SourceFile, call: Call) -> Row | None:
        receiver = None
        for row in self._possible(source, call.name):
            if row.shape and not re.search(row.shape, call.tail[:_TAIL].lower(), re.DOTALL):
                continue
            if row.on or row.unless:
                receiver = describe_receiver(source, call) if receiver is None else receiver
                if not re.search(row.on, receiver) or (row.unless and re.search(row.unless, receiver)):
                    continue
            return row
        return None

    def _possible(self, source: SourceFile, name: str) -> list[Row]:
        rows = (row for row in self._named(name) if not row.languages or source.language in row.languages.split())
        return [row for row in rows if source.holds(row.sign) and source.holds(row.on)]

    def _rows_named(self, name: str) -> list[Row]:
        name = name.replace("_", "").lower().removesuffix("async")
        return [row for row in self._rows if re.fullmatch(row.names, name)] if self._any_name.fullmatch(name) else []

    @cached_property
    def _any_name(self) -> re.Pattern[str]:
        return re.compile("|".join(dict.fromkeys(row.names for row in self._rows)))


def _may_fit(source: SourceFile, row: Idiom, name: str) -> bool:
    """Whether the text around some use of the name allows it. This spares most files from being parsed."""
    if not (row.on or row.shape):
        return True
    text, receivers = source.text, set()
    for use in re.finditer(rf"{name}\b", text):
        if not row.shape or re.search(row.shape, text[use.start() : use.start() + _TAIL].lower(), re.DOTALL):
            before = _STATEMENT_END.split(text[max(use.start() - _TAIL, 0) : use.start()])[-1].lower()
            if re.search(row.on, before):
                return True
            receivers.update(_RECEIVER.findall(before)[:1])
    # The receiver may be declared elsewhere, as in `RestTemplate rt` or `c = httpx.Client()`.
    places = (found for name in receivers for found in re.finditer(rf"{name}\b(?![.\w])", source.lowered))
    return any(re.search(row.on, source.lowered[max(one.start() - 40, 0) : one.end() + 50]) for one in places)


def describe_receiver(source: SourceFile, call: Call) -> str:
    """The start of the call's chain, and what else the file says of that."""
    *_, first = source.chain(call)
    if not first.receiver:
        return "" if first is call else first.name.lower()
    name = first.receiver.text()[:100]
    maker = source.as_call(source.value(first.receiver))
    origin = maker.node.text()[:100].partition("(")[0] if maker else ""
    return f"{name} {origin} {source.type_of(name)} {'' if first is call else first.name}".lower()
