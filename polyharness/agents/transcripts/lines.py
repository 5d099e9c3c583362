"""Transcripts that are files of JSON Lines."""

import io
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from polyharness.agents.transcripts.reader import Record, Transcript

LONGEST_RECORD = 16_000_000
DAMAGED = "cut-off or damaged record"
SUBAGENT = "subagent conversation"
_HEAD_RECORDS = 200


def json_lines(path: Path, skipped: Counter[str]) -> Iterator[Record]:
    with _opened(path, skipped) as file:
        while line := file.readline(LONGEST_RECORD):
            if len(line) == LONGEST_RECORD and not line.endswith(b"\n"):
                while (line := file.readline(LONGEST_RECORD)) and not line.endswith(b"\n"):
                    pass
                skipped["oversized record"] += 1
            elif not line.isspace():
                yield from parsed(line, skipped)


@contextmanager
def _opened(path: Path, skipped: Counter[str]) -> Iterator[BinaryIO]:
    with path.open("rb") as file:
        if path.suffix != ".zst":
            yield file
            return
        import zstandard

        try:
            yield io.BufferedReader(zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True))
        except zstandard.ZstdError:
            skipped[DAMAGED] += 1


def parsed(content: bytes, skipped: Counter[str]) -> Iterator[Record]:
    """The object in `content`, if it holds one."""
    try:
        record = json.loads(content.decode("utf-8-sig", errors="replace"))
    except (ValueError, RecursionError):
        record = None
    if isinstance(record, dict):
        yield record
    else:
        skipped[DAMAGED] += 1


def head(path: Path) -> Iterator[Record]:
    return islice(json_lines(path, Counter()), _HEAD_RECORDS)


def transcripts_in(
    paths: Iterable[Path],
    identify: Callable[[Path], tuple[str, object] | None],
    *,
    agent: str,
    skipped: Counter[str],
    since: float,
) -> Iterator[Transcript]:
    """`identify` gives a file's conversation id and working folder, or None if a subagent wrote it."""
    for path in sorted(paths):
        try:
            status = path.stat()
            if status.st_mtime <= since:
                continue
            identity = identify(path)
        except OSError:
            skipped["unreadable file"] += 1
            continue
        if identity is None:
            skipped[SUBAGENT] += 1
            continue
        id, folder = identity
        place = Path(folder) if folder and isinstance(folder, str) else None
        yield Transcript(agent, id, path, place, status.st_mtime, f"{status.st_size}:{status.st_mtime_ns}")
