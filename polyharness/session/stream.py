"""One writer's events of one kind on disk: JSON Lines, cut into numbered segments."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from pydantic import ValidationError

from polyharness.base.errors import PolyError
from polyharness.session.events.base import Event, NewerFormatError, parse_event

SEGMENT_BYTES = 1_000_000
_TAIL_BYTES = 4096


@dataclass(frozen=True)
class Stream:
    """Only the last segment grows. A line counts once its newline is there, so readers need no lock."""

    folder: Path

    def segments(self) -> list[Path]:
        return sorted(self.folder.glob("[0-9]" * 6 + ".jsonl"))

    def events(self, *, after: int = 0) -> Iterator[Event]:
        """The events numbered above `after`, one at a time."""
        for segment in self._segments_after(after):
            with segment.open("rb") as file:
                for number, line in enumerate(file, start=1):
                    if line.endswith(b"\n") and (event := _parse(line, f"{segment}, line {number}")).seq > after:
                        yield event

    def events_backwards(self) -> Iterator[Event]:
        """Newest first, reading no more segments than the caller consumes."""
        for segment in reversed(self.segments()):
            lines = segment.read_bytes().split(b"\n")[:-1]
            for number in range(len(lines), 0, -1):
                yield _parse(lines[number - 1], f"{segment}, line {number}")

    def last(self) -> Event | None:
        return next(filter(None, map(_last_event, reversed(self.segments()))), None)

    def append(self, lines: Sequence[bytes]) -> None:
        """Returns once the lines are on disk. The caller holds the writer's lock."""
        segments = self.segments()
        if segments and _cut_torn_tail(segments[-1]) < SEGMENT_BYTES:
            segment = segments[-1]
        else:
            segment = self._start_segment(int(segments[-1].stem) + 1 if segments else 1)
        with segment.open("ab") as file:
            file.writelines(line + b"\n" for line in lines)
            file.flush()
            os.fsync(file.fileno())

    def _segments_after(self, seq: int) -> list[Path]:
        segments = self.segments()
        for index in reversed(range(len(segments) if seq else 0)):
            if (last := _last_event(segments[index])) and last.seq <= seq:
                return segments[index + 1 :]
        return segments

    def _start_segment(self, number: int) -> Path:
        self.folder.mkdir(parents=True, exist_ok=True)
        segment = self.folder / f"{number:06}.jsonl"
        segment.touch()
        # A new file is durable only once the folder that names it is.
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
        return segment


def _last_event(segment: Path) -> Event | None:
    with segment.open("rb") as file:
        end = _line_start(file, file.seek(0, os.SEEK_END))
        if not end:
            return None
        start = file.seek(_line_start(file, end - 1))
        return _parse(file.read(end - start), f"{segment}, last line")


def _cut_torn_tail(segment: Path) -> int:
    """Drop what a crash left of a line that was never acknowledged. Returns the size that remains."""
    with segment.open("r+b") as file:
        size = file.seek(0, os.SEEK_END)
        whole = _line_start(file, size)
        return file.truncate(whole) if whole < size else size


def _line_start(file: BinaryIO, position: int) -> int:
    """The offset just after the last newline before `position`."""
    while position:
        start = file.seek(max(0, position - _TAIL_BYTES))
        newline = file.read(position - start).rfind(b"\n")
        if newline >= 0:
            return start + newline + 1
        position = start
    return 0


def _parse(line: bytes, place: str) -> Event:
    try:
        return parse_event(line)
    except NewerFormatError as error:
        raise PolyError(f"A newer poly wrote this session ({error}).", hint="Upgrade poly to open it.") from error
    except ValueError as error:
        faults = error.errors() if isinstance(error, ValidationError) else []
        reason = f"bad {'.'.join(map(str, faults[0]['loc']))}" if faults else "not an event"
        raise PolyError(
            f"The session's log is damaged at {place}: {reason}.",
            hint="Restore that file from a backup, or delete that line to open the rest.",
        ) from error
