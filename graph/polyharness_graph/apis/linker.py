"""API edges, as a plug-in of the index."""

from collections.abc import Iterator, Mapping, Sequence

from polyharness_graph.apis.collection import collect
from polyharness_graph.apis.findings import Api
from polyharness_graph.apis.matching import Matcher
from polyharness_graph.model import Edge

__all__ = ["ECOSYSTEM", "collect", "link"]

ECOSYSTEM = "api"


def link(collected: Mapping[str, Sequence[Api]]) -> Iterator[Edge]:
    matcher = Matcher(collected)
    for repo, apis in collected.items():
        yield from (match.edge(repo) for match in matcher.matches(repo, apis))
