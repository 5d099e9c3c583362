"""What one file says about APIs, and what that comes to once the rest of its repo is known."""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Protocol = Literal["http", "grpc", "graphql", "queue", "service"]
"""`service` is for what is known of a service as a whole: its names, its settings and the addresses that it holds."""
Role = Literal["serves", "declares", "calls", "forwards", "binds", "names", "sets"]
"""Code serves or calls an API. A document only declares it, and may be a copy. A publisher serves its topic.

The rest lead a call to its server: a gateway forwards a path, a queue is bound to an exchange, a service has names,
and a deployment sets its variables.
"""

_SOURCE = re.compile(r"\w\.(?!ya?ml|json|properties|env|toml|ini|conf|sh$|local|dev|test|sample|prod)[a-z]{2,6}$")
DEFAULT_EXPORT = "default"
ANY_MODULE = "*"
WHOLE_APP = "#*"
"""The router that holds every route of a project."""
AWAITS_REPLY = "reply"
"""The `value` of a request over a broker. It calls whoever subscribes to its topic."""
OWN_PROJECT, EVERYONE, NOBODY = ".", "*", "-"
"""Owners that are not names."""


class Mention(NamedTuple):
    """Its texts are templates, whose holes other files may fill."""

    role: Role
    protocol: Protocol
    name: str
    """`GET /users/{id}`, `shop.CartService`, `Query.user` or a topic."""
    line: int
    host: str = ""
    title: str = ""
    value: str = ""
    owner: str = ""
    router: str = ""
    """For a route, its router, as `module#name`. The module is empty for this file."""
    holder: str = ""
    """For an address, the constant that it is put in. It counts only if that is used."""
    client: tuple[str, ...] = ()
    """For a request, the names under which its base URL may have been set, the most telling first."""


class Mount(NamedTuple):
    """The routes of router `child` appear in `parent` under `prefix`. With no parent, the prefix is the child's own."""

    parent: str
    child: str
    prefix: str = ""
    replaces_own_prefix: bool = False


class Alias(NamedTuple):
    """The name by which other files know a router."""

    name: str
    router: str


class Value(NamedTuple):
    """A constant or a setting, by its full name."""

    name: str
    text: str
    is_setting: bool = False


class BaseUrl(NamedTuple):
    text: str
    clients: tuple[str, ...]
    """The names around the place where it is set."""
    is_shared: bool
    """Whether other files may make requests through it."""


class Definition(NamedTuple):
    """A sign that a file which was not parsed holds a value."""

    name_end: str


class Use(NamedTuple):
    """Of a name that holds an address, perhaps only to define another such name."""

    name: str
    holder: str


Finding = Mention | Mount | Alias | Value | BaseUrl | Definition | Use


@dataclass
class Findings:
    mentions: list[Mention] = field(default_factory=list)
    mounts: list[Mount] = field(default_factory=list)
    aliases: list[Alias] = field(default_factory=list)
    values: list[Value] = field(default_factory=list)
    bases: list[BaseUrl] = field(default_factory=list)
    definitions: list[Definition] = field(default_factory=list)
    uses: list[Use] = field(default_factory=list)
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
    """Where a call goes, as a host or a `{variable}`. For a document, its first server. For a topic, its exchange."""
    title: str
    """A document's. For a request, the class that makes it. With no host, a client class that is only used."""
    via: str = ""
    """The settings that the host or the topic came through, outermost first. A deployment may set them otherwise."""
    value: str = ""
    """What a setting is set to, the path that a gateway forwards to, or the queue that is bound."""
    owner: str = ""
    """Where a file speaks for another service, as a deployment does: the names that it may have, the surest first."""

    @property
    def is_offer(self) -> bool:
        return self.role in ("serves", "declares")

    @property
    def is_in_source(self) -> bool:
        return _SOURCE.search(self.file) is not None

    def file_as_seen_from(self, consumer: str, repo: str) -> str:
        """A file in another repo than the consumer's, such as a deployment's, is written `repo:path`."""
        return self.file if repo == consumer else f"{repo}:{self.file}"
