"""Search and lessons."""

from polyharness.config.table import Table


class MemoryConfig(Table):
    pass
