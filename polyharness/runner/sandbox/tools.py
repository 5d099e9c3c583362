"""The table in tools.toml, and where this person has what it names."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import translate
from functools import cache, lru_cache
from glob import iglob
from pathlib import Path
from typing import Literal

import tomli

Kind = Literal["programs", "settings", "credentials"]


@dataclass(frozen=True)
class Tool:
    programs: Sequence[str] = ()
    settings: Sequence[str] = ()
    credentials: Sequence[str] = ()
    private: Sequence[str] = ()
    caches: Sequence[str] = ()
    moved_by: Mapping[str, str] = field(default_factory=dict)
    pinned: Sequence[str] = ()
    files_in: Sequence[str] = ()
    paths_in: Sequence[str] = ()
    options: Mapping[str, str] = field(default_factory=dict)
    starts_with: Sequence[str] = ()
    offline: Sequence[str] = ()
    installed_in: Sequence[str] = ()
    recorded_as: str = ""
    used_if: Mapping[str, str] = field(default_factory=dict)


@cache
def tools() -> dict[str, Tool]:
    table = tomli.loads(Path(__file__).with_suffix(".toml").read_text())
    return {name: Tool(**fields) for name, fields in table.items()}


@cache
def every(column: Literal["private", "caches", "offline", "installed_in", "files_in", "paths_in"]) -> list[str]:
    return [entry for tool in tools().values() for entry in getattr(tool, column)]


@cache
def movers() -> dict[str, str]:
    """Each variable with the path that it moves, the longest path first."""
    found = (pair for tool in tools().values() for pair in tool.moved_by.items())
    return dict(sorted(found, key=lambda pair: -len(pair[1])))


def persons(entry: str) -> Path:
    """Where the person has that path of the table."""
    for variable, moved in _movers_of(entry):
        if (value := os.environ.get(variable, "")).startswith("/"):
            return _path(value.partition(os.pathsep)[0] + entry.removeprefix(moved))
    return _path(os.path.expanduser("~"), entry)


# Each command's sandbox asks for hundreds of these paths.
_path = lru_cache(maxsize=1024)(Path)


@cache
def _movers_of(entry: str) -> list[tuple[str, str]]:
    return [pair for pair in movers().items() if f"{entry}/".startswith(f"{pair[1]}/") and entry[:1] != "/"]


def existing(tool: Tool, kind: Kind) -> Iterator[tuple[str, Path]]:
    """What the person has of that kind, each with its usual place."""
    for entry in getattr(tool, kind):
        if "*" not in entry:
            yield from [(entry, path)] if os.path.exists(path := persons(entry)) else []
            continue
        folder = entry[: entry.rindex("/", 0, entry.index("*"))]
        for name in iglob(entry.removeprefix(f"{folder}/"), root_dir=persons(folder)):
            yield f"{folder}/{name}", persons(folder) / name


def assignments_of(column: Literal["files_in", "paths_in"], environment: Mapping[str, str]) -> list[str]:
    """Each as NAME=VALUE."""
    return [
        f"{name}={environment[name]}" for name in environment if _pattern(column).match(name) and name not in movers()
    ]


@cache
def _pattern(column: Literal["files_in", "paths_in"]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, every(column))), re.IGNORECASE)
