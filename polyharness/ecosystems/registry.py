"""Every ecosystem, by the graph's name for it. Adding one takes a folder and a line here."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePosixPath

from polyharness.base.text import listed
from polyharness.ecosystems.base import Ecosystem
from polyharness.ecosystems.cargo import Cargo
from polyharness.ecosystems.dotnet import Dotnet
from polyharness.ecosystems.go import Go
from polyharness.ecosystems.jvm import Jvm
from polyharness.ecosystems.node import Node
from polyharness.ecosystems.php import Php
from polyharness.ecosystems.python import Python
from polyharness.ecosystems.release_tools import ReleaseTool, release_please
from polyharness.ecosystems.ruby import Ruby
from polyharness_graph.layout import is_project

ECOSYSTEMS: dict[str, Ecosystem] = {
    one.name: one for one in (Python(), Node(), Go(), Cargo(), Jvm(), Dotnet(), Ruby(), Php())
}


def release_tool_of(root: Path, folder: str = ".") -> ReleaseTool | None:
    """The tool that chooses the version of what is in that folder of the repo at `root`."""
    return next(iter(release_tools_for(root, [f"{folder}/file"])), None)


def release_tools_for(root: Path, paths: Collection[str]) -> list[ReleaseTool]:
    """The nearest to each file. Those that read commits read the same ones, so they count as one, which comes first."""
    if tool := release_please(root):
        return [tool]

    @cache
    def nearest(folder: PurePosixPath) -> ReleaseTool | None:
        own = (one.release_tool(root, root / folder) for one in ECOSYSTEMS.values() if is_project(str(folder)))
        if tool := next(filter(None, own), None):
            return replace(tool, folders=(folder,))
        return nearest(folder.parent) if folder.parts else None

    folders = sorted({PurePosixPath(path).parent for path in paths or ["file"]})
    tools = list(dict.fromkeys(filter(None, map(nearest, folders))))
    reading = [one for one in tools if not one.notes]
    return [*([_as_one(reading)] if reading else []), *(one for one in tools if one.notes)]


def _as_one(tools: Sequence[ReleaseTool]) -> ReleaseTool:
    are_alike = len({one.rules for one in tools}) == 1
    return ReleaseTool(
        listed(list(dict.fromkeys(one.name for one in tools))),
        reads_mark=all(one.reads_mark for one in tools),
        rules=tools[0].rules if are_alike else (),
        has_unread_rules=not are_alike or any(one.has_unread_rules for one in tools),
        goes_by_path=any(one.goes_by_path for one in tools),
        folders=tuple(sorted((one.folders[0] for one in tools), reverse=True)),
    )


def environment_patterns() -> list[str]:
    """Ignore patterns for what any of them installs, in a project at any depth."""
    return [pattern.removeprefix("/") for one in ECOSYSTEMS.values() for pattern in one.environment]
