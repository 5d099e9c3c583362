"""What one file says about APIs, and what that comes to once the rest of its repo is known."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Protocol = Literal["http", "grpc", "graphql", "queue"]
Role = Literal["serves", "declares", "calls"]
"""Code serves or calls an API. A document only declares it, and may be a copy.

A topic's publisher serves it, and its subscriber calls it.
"""

DEFAULT_EXPORT = "default"


@dataclass(frozen=True)
class Mention:
    role: Role
    protocol: Protocol
    name: str
    """`GET /users/{id}`, `shop.CartService` or `Query.user`."""
    line: int
    host: str = ""
    """Where a call goes, as a host or a `{variable}`. For a document, its first server."""
    title: str = ""
    """A document's."""
    router: str = ""
    """For a route, its router, as `module#name`. The module is empty for this file."""


@dataclass(frozen=True)
class Mount:
    """The routes of router `child` appear in `parent` under `prefix`. With no parent, the prefix is the child's own."""

    parent: str
    child: str
    prefix: str = ""
    replaces_own_prefix: bool = False


@dataclass
class Findings:
    mentions: list[Mention] = field(default_factory=list)
    mounts: list[Mount] = field(default_factory=list)
    starts_graphql_server: bool = False
    is_generated: bool = False


class Api(NamedTuple):
    """A mention with its full name: a route under its prefixes, a service in its package."""

    role: Role
    protocol: Protocol
    name: str
    project: str
    file: str
    line: int
    host: str
    title: str
