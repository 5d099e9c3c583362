"""Every ecosystem, by the graph's name for it. Adding one takes a folder and a line here."""

from pathlib import Path

from polyharness.ecosystems.base import Ecosystem
from polyharness.ecosystems.cargo import Cargo
from polyharness.ecosystems.go import Go
from polyharness.ecosystems.jvm import Jvm
from polyharness.ecosystems.node import Node
from polyharness.ecosystems.python import Python
from polyharness.ecosystems.release_tools import ReleaseTool, release_please

ECOSYSTEMS: dict[str, Ecosystem] = {one.name: one for one in (Python(), Node(), Go(), Cargo(), Jvm())}


def release_tool_of(root: Path) -> ReleaseTool | None:
    """The tool that chooses the versions of the repo at `root`."""
    return release_please(root) or next(filter(None, (one.release_tool(root) for one in ECOSYSTEMS.values())), None)


def environment_patterns() -> list[str]:
    """Ignore patterns for what any of them installs, in a project at any depth."""
    return [pattern.removeprefix("/") for one in ECOSYSTEMS.values() for pattern in one.environment]
