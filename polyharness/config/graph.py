"""Corrections to the graph."""

from pydantic import Field

from polyharness.config.parsing import ConfigTable


class AddedEdge(ConfigTable):
    consumer: str = Field(description="The repo that depends on the other: a name or a glob.")
    producer: str = Field(description="The repo that it depends on: a name or a glob.")
    name: str = Field(
        default="config", description="What connects them, such as a queue or a table. `poly why` shows it."
    )


class RemovedEdge(ConfigTable):
    consumer: str = Field(default="*", description="The repo that does not depend on the other: a name or a glob.")
    producer: str = Field(default="*", description="The repo that it does not depend on: a name or a glob.")
    name: str = Field(default="*", description="Remove only the edges for this package or API: a name or a glob.")


class GraphSettings(ConfigTable):
    add: list[AddedEdge] = Field(default_factory=list, description="Dependencies to add, because no file shows them.")
    remove: list[RemovedEdge] = Field(
        default_factory=list, description="Dependencies to remove, because poly found them by mistake."
    )


class GraphConfig(ConfigTable):
    graph: GraphSettings = Field(default_factory=GraphSettings, description="Corrections to the graph.")
