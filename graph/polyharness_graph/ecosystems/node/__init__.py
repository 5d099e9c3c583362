"""npm, pnpm, Yarn and Bun."""

from typing import TYPE_CHECKING

from polyharness_graph.ecosystems.definition import Definition
from polyharness_graph.versions.semver import SemverRules

if TYPE_CHECKING:
    from polyharness_graph.protocols import Reader


def _reader() -> "Reader":
    from polyharness_graph.ecosystems.node import reader

    return reader


NODE = Definition("npm", SemverRules(), ("package.json",), _reader)
