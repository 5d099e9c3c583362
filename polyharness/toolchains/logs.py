"""The part of a log that is worth reading."""

import re
from pathlib import Path

_PASSING_TEST = re.compile(r"^\s*(✔|✓|ok \d|=== RUN|--- PASS)|\.\.\. ok$")


def log_tail(log: Path, *, lines: int, characters: int = 12_000) -> str:
    """Its end, without the lines about tests that passed. Empty for a log that is gone."""
    try:
        with log.open("rb") as file:
            file.seek(max(log.stat().st_size - 2**20, 0))
            text = file.read().decode(errors="replace")
    except OSError:
        return ""
    kept = [line.rstrip() for line in text.splitlines() if line.strip() and not _PASSING_TEST.search(line)]
    return "\n".join(kept[-lines:])[-characters:]
