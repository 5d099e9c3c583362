"""Go modules."""

from typing import TYPE_CHECKING

from polyharness_graph.ecosystems.definition import Definition
from polyharness_graph.ecosystems.go.rules import GoRules

if TYPE_CHECKING:
    from polyharness_graph.protocols import Reader


def _reader() -> "Reader":
    from polyharness_graph.ecosystems.go import reader

    return reader


GO = Definition("go", GoRules(), ("go.mod",), _reader)
