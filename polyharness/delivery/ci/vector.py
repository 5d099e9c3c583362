"""The result for each repo, and for the session."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, Self

from polyharness.base.errors import PolyError
from polyharness.forges.model import CheckState, PullRequest, PullState

State = Literal["failed", "pending", "no_checks", "waiting_on_upstream", "passed"]

_WORST_FIRST: tuple[State, ...] = ("failed", "pending", "no_checks", "waiting_on_upstream", "passed")


@dataclass(frozen=True)
class PullView:
    number: int | None
    url: str | None
    branch: str
    state: PullState
    draft: bool
    merge_sha: str | None

    @classmethod
    def of(cls, pull: PullRequest) -> Self:
        return cls(pull.number, pull.url, pull.branches.head, pull.state, pull.draft, pull.merge_sha)


@dataclass(frozen=True)
class CheckView:
    name: str
    state: CheckState
    url: str | None = None
    summary: str | None = None
    log: str | None = None
    """Of a failed check, cut down to the failure, and redacted."""


@dataclass(frozen=True)
class RepoResult:
    repo: str
    state: State
    reason: str | None = None
    next_step: str | None = None
    head_sha: str | None = None
    pr: PullView | None = None
    checks: list[CheckView] = field(default_factory=list)
    verdict: str | None = None
    """That of `poly verify` for these very trees."""
    gate: CheckView | None = None
    """Whether it may merge now. None where there is no open pull request to post that to."""
    error: PolyError | None = None


@dataclass(frozen=True)
class Vector:
    state: State
    repos: list[RepoResult]
    """In landing order. A repo that neither changed nor depends on one that did is left out."""


def vector_of(results: Iterable[RepoResult]) -> Vector:
    repos = list(results)
    states = {result.state for result in repos}
    return Vector(next((state for state in _WORST_FIRST if state in states), "no_checks"), repos)
