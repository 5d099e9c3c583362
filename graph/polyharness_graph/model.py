"""The facts that make up a graph. Each one names the file, and where it can the line, that says so."""

from dataclasses import dataclass
from typing import Literal

Scope = Literal["runtime", "dev", "optional", "peer", "build"]
EdgeKind = Literal["package", "api", "queue", "runtime", "manual"]
ProblemKind = Literal["gap", "unread", "note"]
"""`unread` is a file of an ecosystem that is not read. With a `note`, only a version is in doubt."""
Origin = Literal["registry", "path", "git", "url"]

SERVICE_KINDS: tuple[EdgeKind, ...] = ("api", "queue")
"""The edges along which running services talk. Of a queue, the subscriber is the consumer."""


@dataclass(frozen=True, slots=True)
class Repo:
    name: str
    url: str | None = None
    sha: str | None = None
    default_branch: str | None = None


@dataclass(frozen=True, slots=True)
class Produces:
    repo: str
    manifest: str
    line: int | None
    ecosystem: str
    package: str
    version: str | None = None
    private: bool = False
    """Marked as never published, so a registry package of the same name is someone else's."""


@dataclass(frozen=True, slots=True)
class Consumes:
    repo: str
    manifest: str
    line: int | None
    ecosystem: str
    package: str
    range: str | None
    """Empty for any version. None when it could not be worked out."""
    scope: Scope = "runtime"
    direct: bool = True
    locked: tuple[str, ...] = ()
    origin: Origin = "registry"
    """`path` is a folder or a workspace member."""
    location: str | None = None
    """The git address, the URL, or the folder from the repo's root, which may lead out of it."""
    dialect: str | None = None
    """Whose rules `range` follows, when not its ecosystem's: `poetry`."""


@dataclass(frozen=True, slots=True)
class Lockfile:
    """Every package that a lockfile installs, asked for directly or not."""

    repo: str
    path: str
    ecosystem: str
    versions: dict[str, list[str]]


@dataclass(frozen=True, slots=True)
class Edge:
    consumer: str
    producer: str
    kind: EdgeKind
    name: str
    file: str | None
    line: int | None
    confidence: float = 1.0
    ecosystem: str | None = None
    scope: Scope = "runtime"
    consumer_project: str | None = None
    producer_project: str | None = None
    """The folders of the two services. An API edge can join two services of one repo."""


@dataclass(frozen=True, slots=True)
class DoubtfulEdge(Edge):
    """A call that fits several services. It is no part of the graph, but a question about its API lists it."""


@dataclass(frozen=True, slots=True)
class Problem:
    """Something that could not be read, so the graph may lack what it declares."""

    repo: str
    path: str | None
    line: int | None
    reason: str
    ecosystem: str | None = None
    kind: ProblemKind = "gap"


@dataclass(frozen=True, slots=True)
class ApiUsage:
    """Who serves an API and who calls it."""

    name: str
    producers: list[str]
    calls: list[Edge]


Fact = Produces | Consumes | Lockfile | Edge | Problem
