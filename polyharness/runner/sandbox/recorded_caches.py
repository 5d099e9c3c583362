"""Caches whose path a tool records in the checkout. It refuses to add a package there with a cache at another path.

So poly's own is mounted where the person has theirs, and the checkout works both inside the sandbox and outside.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from polyharness.runner.sandbox.settings import read_settings
from polyharness.runner.sandbox.tools import Tool, existing, persons, tools


@dataclass(frozen=True)
class RecordedCache:
    entry: str
    place: Path
    """Where the person has it."""

    @property
    def variables(self) -> dict[str, str]:
        movers = (pair for tool in tools().values() for pair in tool.moved_by.items())
        return {name: str(self.place) for name, entry in movers if entry == self.entry}


def recorded_caches(folder: Path) -> Iterator[RecordedCache]:
    """Of the tools that the project in `folder` uses."""
    for tool in tools().values():
        if tool.recorded_as and _is_used(tool, folder):
            with suppress(OSError):
                (place := _place(tool)).mkdir(parents=True, exist_ok=True)
                yield RecordedCache(tool.caches[0], place)


def _is_used(tool: Tool, folder: Path) -> bool:
    for one in (folder, *folder.parents):
        if any(_has(one / name, text) for name, text in tool.used_if.items()):
            return True
        if os.path.exists(one / ".git"):
            break
    return False


def _has(file: Path, text: str) -> bool:
    return text in read_settings(file) if text else os.path.isfile(file)


def _place(tool: Tool) -> Path:
    if not any(name in os.environ for name, entry in tool.moved_by.items() if entry == tool.caches[0]):
        files = (path for one in tools().values() if one.starts_with for _, path in existing(one, "settings"))
        for file in files:
            if found := re.search(rf"""(?im)^{tool.recorded_as}\s*[=:]\s*["']?(~?/[^"'\r\n]+)""", read_settings(file)):
                return Path(found[1].strip()).expanduser()
    return persons(tool.caches[0])
