"""An API as one service offers it."""

from typing import NamedTuple

from polyharness_graph.apis.findings import Api
from polyharness_graph.apis.names import names_service

Service = tuple[str, str]
"""A repo, and a project's folder in it."""


class Offer(NamedTuple):
    repo: str
    api: Api

    @property
    def service(self) -> Service:
        return self.repo, self.api.project

    def standing(self, leftover_segments: int) -> tuple[bool, int, bool]:
        """Of offers that a call fits equally well, the highest wins."""
        return self.api.role == "serves", -leftover_segments, is_own_document(self.repo, self.api)


def is_own_document(repo: str, api: Api) -> bool:
    """Whether an API is named after the project that holds it, by a document's title or a service's name."""
    name = api.name.rpartition(".")[2] if api.protocol == "grpc" else api.title
    return bool(name) and names_service(name, repo, api.project)


def may_be_same(one: str, other: str) -> bool:
    """A gRPC service whose package is unknown may be in any package."""
    return one in (other, other.rpartition(".")[2]) or other == one.rpartition(".")[2]
