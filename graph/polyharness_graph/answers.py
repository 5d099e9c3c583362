"""What `affected` says."""

from dataclasses import dataclass, field
from typing import Literal

from polyharness_graph.model import Problem, Scope

Verdict = Literal["admits", "excludes", "unknown"]


@dataclass(frozen=True)
class Direct:
    repo: str
    manifest: str | None
    line: int | None
    ecosystem: str | None
    package: str
    range: str | None
    scope: Scope
    locked: tuple[str, ...]
    verdict: Verdict | None
    in_use: bool | None
    """This and the verdict are None when the question names no version."""
    confidence: float
    owners: list[str]


@dataclass(frozen=True)
class Indirect:
    """It does not ask for the package, but installs it."""

    repo: str
    lockfile: str
    ecosystem: str
    package: str
    locked: tuple[str, ...]
    owners: list[str]


@dataclass(frozen=True)
class Transitive:
    repo: str
    via: list[str]
    """The producer, or the package if none is indexed, then the repos between."""
    owners: list[str]


@dataclass(frozen=True)
class PossibleUser:
    """A file of an ecosystem that is not read holds the name."""

    repo: str
    file: str
    line: int
    ecosystem: str


@dataclass
class Affected:
    package: str
    version: str | None
    kind: Literal["package", "repo", "api"] | None
    """What the name turned out to be. None if the graph has never heard of it."""
    producers: list[str] = field(default_factory=list)
    direct: list[Direct] = field(default_factory=list)
    indirect: list[Indirect] = field(default_factory=list)
    transitive: list[Transitive] = field(default_factory=list)
    waves: list[list[str]] = field(default_factory=list)
    cycles: list[list[str]] = field(default_factory=list)
    suggestions: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    """Those that may hide a part of the answer."""
    indexed_at: str | None = None
    possible: list[PossibleUser] = field(default_factory=list)
    may_have_callers: bool = False
    """Nobody was found, but it serves routes, and calls to those are only inferred."""

    def repos(self) -> list[str]:
        """The producers, then everyone who is reached, nearest first."""
        users: list[Direct | Indirect | Transitive] = [*self.direct, *self.indirect, *self.transitive]
        return list(dict.fromkeys([*self.producers, *(user.repo for user in users)]))
