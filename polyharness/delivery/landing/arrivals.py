"""The packages that reach a consumer with a release, though it does not ask for them itself."""

from pathlib import PurePosixPath

from polyharness.delivery.landing.route import Need
from polyharness_graph.graph import Graph
from polyharness_graph.model import Produces


def brought_along(graph: Graph, need: Need) -> list[Need]:
    """What the needed package depends on among those that the graph's repos make, at any depth."""
    made = {one.package: one for one in graph.produces if one.ecosystem == need.ecosystem}
    found: dict[str, Produces] = {}
    waiting = [made[need.package]] if need.package in made else []
    while waiting:
        user = waiting.pop()
        for row in graph.consumes:
            is_own = (row.repo, row.manifest) == (user.repo, user.manifest) and row.direct
            is_shipped = row.scope not in ("dev", "build") and row.origin in ("registry", "path")
            if is_own and is_shipped and row.package in made.keys() - found.keys() - {need.package}:
                found[row.package] = made[row.package]
                waiting.append(made[row.package])
    return [
        Need(
            need.consumer, one.repo, one.ecosystem, name, str(PurePosixPath(one.manifest).parent), False, need.is_locked
        )
        for name, one in found.items()
    ]
