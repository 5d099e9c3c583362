"""The logs of a repo's commands: private, redacted as they are written, and cut to what is worth reading."""

import codecs
import os
import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import IO, TextIO

from polyharness.base.files import appending
from polyharness.redaction import RedactingStream

_PASSING_TEST = re.compile(r"^\s*(✔|✓|ok \d|=== RUN|--- PASS)|\.\.\. ok$")
# Node and the JVM put the error first, so a long stack would push it out of sight.
_FRAME = re.compile(r"\s+at \S.*(\)|:\d+)( \{)?$")
_FRAMES_KEPT = 3
_PIECE = 2**18


def log_tail(log: Path, *, lines: int) -> str:
    """Empty for a log that is gone."""
    try:
        with log.open("rb") as file:
            file.seek(max(log.stat().st_size - 2**20, 0))
            return last_words(file.read().decode(errors="replace"), lines=lines)
    except OSError:
        return ""


def last_words(text: str, *, lines: int, characters: int = 12_000) -> str:
    """Its end, without the lines about tests that passed, or the depths of stacks."""
    kept = [line.rstrip() for line in text.splitlines() if line.strip() and not _PASSING_TEST.search(line)]
    return "\n".join(list(_shallow(kept))[-lines:])[-characters:]


def _shallow(lines: list[str]) -> Iterator[str]:
    for is_stack, group in groupby(lines, key=lambda line: bool(_FRAME.match(line))):
        run = list(group)
        if is_stack and len(run) > _FRAMES_KEPT + 1:
            run[_FRAMES_KEPT:] = [f"    … {len(run) - _FRAMES_KEPT} more frames"]
        yield from run


def start_afresh(log: Path) -> None:
    with appending(log) as file:
        file.truncate(0)


class CommandOutput:
    """What one command prints. It is kept as it is in a file with no name, and reaches the log only redacted."""

    def __init__(self, raw: IO[bytes], log: TextIO, stream: RedactingStream) -> None:
        self.raw, self._log, self._stream = raw, log, stream
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._copied = 0

    @property
    def size(self) -> int:
        return os.fstat(self.raw.fileno()).st_size

    def text(self, most: int) -> str:
        """Its last `most` bytes, not redacted."""
        return os.pread(self.raw.fileno(), min(most, self.size), max(self.size - most, 0)).decode(errors="replace")

    def copy(self) -> bool:
        """Move one more piece into the log. False if there was none."""
        if self.size < self._copied:  # `echo > /dev/stderr` empties the file.
            self._copied = 0
        piece = os.pread(self.raw.fileno(), _PIECE, self._copied)
        self._copied += len(piece)
        if piece:
            self._log.write(self._stream.feed(self._decoder.decode(piece)))
        return bool(piece)

    def finish(self) -> None:
        end = self.size  # A process that it left behind may go on writing.
        while self.copy() and self._copied < end:
            pass
        self._log.write(self._stream.flush())
