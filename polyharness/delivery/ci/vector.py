"""The result for each repo, and for the session."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, Self

from polyharness.base.errors import PolyError
from polyharness.base.text import listed, plural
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
class RulesView:
    approved_by: list[str]
    changes_requested_by: list[str]
    unresolved_threads: int
    required_checks: list[str]
    lacks: list[str]
    """What the forge is known to want before a merge, apart from checks."""
    unchecked: list[str]
    """What else it demands, which poly cannot judge beforehand."""
    hides_checks: bool
    """Whether there may be checks that the token cannot read."""

    def lines(self) -> list[tuple[str, bool]]:
        """Each with whether it stops a landing."""
        found = [
            (self.changes_requested_by, f"changes requested by {listed(self.changes_requested_by)}", True),
            (self.lacks, f"waiting for {listed(self.lacks)}", True),
            (self.approved_by, f"approved by {listed(self.approved_by)}", False),
            (self.unresolved_threads, plural(self.unresolved_threads, "unresolved thread"), False),
            (self.required_checks, f"required checks: {listed(self.required_checks)}", False),
            (self.unchecked, f"also required: {listed(self.unchecked)}", False),
            (self.hides_checks, "the token cannot read all of its checks", False),
        ]
        return [(text, stops) for applies, text, stops in found if applies]

    def describe(self) -> str:
        return "; ".join(text for text, _ in self.lines())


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
    rules: RulesView | None = None
    """Its reviews, and what the forge demands. None unless it has an open pull request whose rules can be read."""


@dataclass(frozen=True)
class Vector:
    state: State
    repos: list[RepoResult]
    """In landing order. A repo that neither changed nor depends on one that did is left out."""


def vector_of(results: Iterable[RepoResult]) -> Vector:
    repos = list(results)
    states = {result.state for result in repos}
    return Vector(next((state for state in _WORST_FIRST if state in states), "no_checks"), repos)
