"""The packages that a session's checkouts make and use, read at most once for all who ask."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from polyharness.base.home import Home
from polyharness.repos.checkout_graph import graph_of_checkouts
from polyharness_graph import Graph


@dataclass
class CheckoutPackages:
    home: Home
    checkouts: Mapping[str, Path]
    trees: Mapping[str, str] | None = None
    """Their working trees, if those are known."""

    @cached_property
    def graph(self) -> Graph:
        graph = graph_of_checkouts(self.home, self.checkouts, self.trees, apis=False)
        # A partial clone's trees cannot be read, though its files can.
        if self.trees and any(problem.kind == "gap" for problem in graph.problems):
            return graph_of_checkouts(self.home, self.checkouts, apis=False)
        return graph
