"""Cargo."""

from polyharness_graph.ecosystems.cargo.rules import CargoRules
from polyharness_graph.ecosystems.definition import Definition

CARGO = Definition("cargo", CargoRules(), ("Cargo.toml",), f"{__name__}.reader", aliases=("rust", "crates"))
