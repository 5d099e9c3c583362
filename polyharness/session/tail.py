"""Reading a log while it grows, at a cost that does not grow with it."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path

from polyharness.session.events import Event, parse_event
from polyharness.session.stream import Stream

_NOTHING_READ = ("", 0)


class Tail:
    """Keeps its place in each of some streams. It skips a line that is not an event, which `poly log` reports."""

    def __init__(self, streams: Callable[[], list[Stream]]) -> None:
        """It starts at their present ends."""
        self._streams = streams
        self._places = {stream: _end_of(stream) for stream in streams()}
        self._starts = dict(self._places)

    def read(self, holding: Collection[str] = ("",)) -> list[Event]:
        """What was appended since the last call, oldest first. Only lines `holding` one of these texts are parsed."""
        events: list[Event] = []
        for stream in self._streams():
            for segment in stream.segments():
                name, offset = self._places.get(stream, _NOTHING_READ)
                if segment.name >= name:
                    start = offset if segment.name == name else 0
                    lines = _whole_lines(segment, start)
                    self._places[stream] = (segment.name, start + len(lines))
                    events += _parse(lines.split(b"\n"), holding)
        return sorted(events, key=lambda event: event.order)

    def earlier(self, holding: Collection[str]) -> list[Iterator[Event]]:
        """For each stream, what it held when this tail began, newest first."""
        return [_backwards(stream, place, holding) for stream, place in self._starts.items()]


def _backwards(stream: Stream, place: tuple[str, int], holding: Collection[str]) -> Iterator[Event]:
    name, offset = place
    for segment in reversed([segment for segment in stream.segments() if segment.name <= name]):
        lines = segment.read_bytes()[: offset if segment.name == name else None]
        if present := [text for text in holding if text.encode() in lines]:
            yield from _parse(lines.split(b"\n")[::-1], present)


def _parse(lines: list[bytes], holding: Collection[str]) -> Iterator[Event]:
    wanted = [text.encode() for text in holding]
    for line in lines:
        if line and any(text in line for text in wanted):
            with suppress(ValueError):
                yield parse_event(line)


def _end_of(stream: Stream) -> tuple[str, int]:
    segments = stream.segments()
    return (segments[-1].name, len(_whole_lines(segments[-1], 0))) if segments else _NOTHING_READ


def _whole_lines(segment: Path, start: int) -> bytes:
    with segment.open("rb") as file:
        file.seek(start)
        content = file.read()
    return content[: content.rfind(b"\n") + 1]
