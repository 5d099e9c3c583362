"""The part of a log that is worth reading."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

_PASSING_TEST = re.compile(r"^\s*(✔|✓|ok \d|=== RUN|--- PASS)|\.\.\. ok$")
# Node and the JVM put the error first, so a long stack would push it out of sight.
_FRAME = re.compile(r"\s+at \S.*(\)|:\d+)( \{)?$")
_FRAMES_KEPT = 3


def log_size(log: Path) -> int:
    return log.stat().st_size if log.exists() else 0


def read_log(log: Path, start: int, most: int) -> str:
    """From the byte at `start`, or only the last `most` bytes of that."""
    with log.open("rb") as file:
        file.seek(max(start, log_size(log) - most))
        return file.read().decode(errors="replace")


def log_tail(log: Path, *, lines: int, characters: int = 12_000) -> str:
    """Empty for a log that is gone."""
    try:
        return last_words(read_log(log, 0, 2**20), lines=lines, characters=characters)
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
