"""Graphs of repos that are given as text."""

import json
from textwrap import dedent

from polyharness_graph import Graph, MemoryTree


def graph_of(**repos):
    """A file is bytes, text that is dedented, or a dict that is written as JSON."""
    return Graph.of(
        {name: MemoryTree({path: content(f) for path, f in files.items()}) for name, files in repos.items()}
    )


def consumed(graph, *fields, manifest=None):
    """The named fields of each direct dependency, by package."""
    rows = [row for row in graph.consumes if row.direct and manifest in (None, row.manifest)]
    values = {row.package: tuple(getattr(row, field) for field in fields) for row in rows}
    return {package: value if len(fields) > 1 else value[0] for package, value in values.items()}


def ties(graph):
    return {(edge.consumer, edge.producer) for edge in graph.edges}


def faults(graph):
    return [(problem.path, problem.line, problem.reason) for problem in graph.problems]


def content(file):
    if isinstance(file, dict):
        return json.dumps(file, indent=2)
    return file if isinstance(file, bytes) else dedent(file).lstrip("\n")
