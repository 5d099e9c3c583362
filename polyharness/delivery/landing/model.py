"""What a landing is asked, and what it answers."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from polyharness.delivery.ci.vector import PullView, RulesView

RepoState = Literal["ready", "merged", "unchanged", "not_merged", "pending", "failed"]


@dataclass(frozen=True)
class LandOptions:
    accept: Sequence[str] = ()
    """Repos that may merge though they are not green."""
    allow_cycle: bool = False
    released: Mapping[str, str] = field(default_factory=dict)
    """By repo, the version that holds its merge, where poly cannot tell."""
    timeout: float = 1800
    """Seconds to wait for any one thing."""
    release_again: Sequence[str] = ()
    """Repos whose release command was begun, by anyone, and surely released nothing."""
    only: Collection[str] | None = None
    """Where repos can be passed over, all others are."""
    quiet_since: Mapping[tuple[str, str], float] = field(default_factory=dict)
    """By repo and head, since when the caller has seen none of its checks run."""

    def arguments(self) -> list[str]:
        """As `poly land` takes those that decide what may land."""
        return [
            *(word for name in self.accept for word in ("--accept", name)),
            *(["--allow-cycle"] if self.allow_cycle else ()),
            *(word for name, version in self.released.items() for word in ("--released", f"{name}={version}")),
            *(word for name in self.release_again for word in ("--release-again", name)),
        ]


@dataclass(frozen=True)
class RepoLanding:
    repo: str
    state: RepoState
    reason: str | None = None
    next_step: str | None = None
    head_sha: str | None = None
    merge_sha: str | None = None
    pr: PullView | None = None
    steps: list[str] = field(default_factory=list)
    """In a plan, what will be done."""
    releases: list[str] = field(default_factory=list)
    """Each as a package and its version."""
    accepted: bool = False
    conflicts: bool = False
    """Whether a conflict with its base is what stops it."""
    rules: RulesView | None = None
    """Its reviews, and what its forge demands."""


@dataclass(frozen=True)
class Landing:
    state: Literal["ready", "landed", "pending", "failed"]
    waves: list[list[str]]
    repos: list[RepoLanding]
    cycles: list[list[str]] = field(default_factory=list)
    """Repos that depend on each other."""
    overrides: list[str] = field(default_factory=list)
    """For a plan that is blocked, all the arguments with which `poly land` would go ahead. Empty if none would do."""
