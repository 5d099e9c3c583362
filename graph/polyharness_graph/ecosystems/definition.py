"""What the graph must know of an ecosystem."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from polyharness_graph.versions.rules import Rules


@dataclass(frozen=True)
class Definition:
    name: str
    rules: Rules
    project_files: tuple[str, ...]
    """Globs for the files that make their folder one service."""
    reader: str
    """Its module, by name. A question to the graph needs only the rules, and does not wait for the readers to load."""
    linker: str | None = None
    exports: str | None = None
    """The module, by name, that reads the names which its packages export and its sources import."""
    aliases: tuple[str, ...] = ()
    """What else people call it."""
    dialects: Mapping[str, Rules] = field(default_factory=dict)
    """For its tools that have their own syntax for ranges, by the `dialect` that the reader gives."""
