"""Cargo."""

from typing import TYPE_CHECKING

from polyharness_graph.ecosystems.cargo.rules import CargoRules
from polyharness_graph.ecosystems.definition import Definition

if TYPE_CHECKING:
    from polyharness_graph.protocols import Reader


def _reader() -> "Reader":
    from polyharness_graph.ecosystems.cargo import reader

    return reader


CARGO = Definition("cargo", CargoRules(), ("Cargo.toml",), _reader, aliases=("rust", "crates"))
