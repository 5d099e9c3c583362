"""Corrections to the graph."""

from polyharness.config.table import Table


class GraphConfig(Table):
    pass
