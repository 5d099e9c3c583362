"""YAML, built from the parser's events so that depth and aliases can be counted on the way.

Every scalar stays a string: `1.10` is a version, and `on` is a key.
"""

from collections.abc import Iterator
from typing import Any

import yaml

from polyharness_graph.formats.text import MAX_DEPTH, TOO_DEEP, Lines, Located, UnreadableError

MAX_ALIASED_VALUES = 1_000_000
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def load_yaml(text: str, *, offsets: bool = False) -> Any:
    """The first document, or None. With `offsets`, its strings know where they start, besides their line."""
    return next(iter(load_yaml_documents(text, offsets=offsets)), None)


def load_yaml_documents(text: str, *, offsets: bool = False) -> list[Any]:
    try:
        return list(_Builder(yaml.parse(text, _LOADER), Lines(text) if offsets else None).documents())
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise UnreadableError(f"not valid YAML: {error.problem}", line) from None
    except yaml.YAMLError as error:
        raise UnreadableError(f"not valid YAML: {str(error).splitlines()[0]}") from None


class _Builder:
    def __init__(self, events: Iterator[Any], lines: Lines | None) -> None:
        self._lines = lines
        self._events = events
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._values = 0
        self._aliased = 0

    def documents(self) -> Iterator[Any]:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                yield self._value(next(self._events), 0)

    def _value(self, event: Any, depth: int) -> Any:
        kind, line, before = type(event), event.start_mark.line + 1, self._values
        if kind is yaml.AliasEvent:
            return self._alias(event.anchor, line)
        if depth > MAX_DEPTH:
            raise UnreadableError(TOO_DEEP, line)
        self._values += 1
        if kind is yaml.ScalarEvent:
            value: Any = Located.at(event.value, line, _start(event, self._lines) if self._lines else None)
        else:
            items = []
            while not isinstance(inner := next(self._events), yaml.CollectionEndEvent):
                items.append(self._value(inner, depth + 1))
            value = items if kind is yaml.SequenceStartEvent else _mapping(items)
        if event.anchor:
            self._anchors[event.anchor] = (value, self._values - before)
        return value

    def _alias(self, anchor: str, line: int) -> Any:
        if anchor not in self._anchors:
            raise UnreadableError(f"not valid YAML: there is no anchor {anchor}", line)
        value, size = self._anchors[anchor]
        self._values += size
        self._aliased += size
        if self._aliased > MAX_ALIASED_VALUES:
            raise UnreadableError(f"its aliases expand to more than {MAX_ALIASED_VALUES:,} values", line)
        return value


def _start(scalar: Any, lines: Lines) -> int:
    """Counted from its end, since an anchor or a tag may stand before it."""
    end: int = lines.start_of(scalar.end_mark.line + 1) + scalar.end_mark.column
    return end - len(scalar.value) - (scalar.style in ("'", '"'))


def _mapping(items: list[Any]) -> dict[str, Any]:
    mapping = {key: value for key, value in zip(items[::2], items[1::2], strict=True) if isinstance(key, str)}
    merged = mapping.pop("<<", ())
    for defaults in merged if isinstance(merged, list) else [merged]:
        if isinstance(defaults, dict):
            mapping |= {key: value for key, value in defaults.items() if key not in mapping}
    return mapping
