"""Elixir's Hex."""

from polyharness_graph.ecosystems.definition import Definition
from polyharness_graph.ecosystems.elixir.rules import HexRules

ELIXIR = Definition("hex", HexRules(), ("mix.exs",), f"{__name__}.reader", aliases=("elixir",))
