"""A dependency graph of many repositories, built from trees of paths and bytes."""

from polyharness_graph.graph import Graph
from polyharness_graph.tree import MemoryTree

__all__ = ["Graph", "MemoryTree"]
