"""What `poly ci downstream` answers. It is also the file that a shard leaves, so it holds only what may be shown."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from polyharness.forges.model import Visibility

Verdict = Literal[
    "upstream_break",
    "needs_adapting",
    "untested",
    "inconclusive",
    "flaky",
    "already_broken",
    "pass",
    "compared",
    "unaffected",
]
"""The worst first."""
State = Literal["passed", "declared", "failed", "incomplete"]

UNANSWERED: tuple[Verdict, ...] = ("untested", "inconclusive", "flaky")
SHOWN_BY_TESTS: tuple[Verdict, ...] = ("pass", "already_broken")
"""Some of its tests pass with the change, and none newly fails."""


@dataclass(frozen=True)
class Line:
    file: str
    line: int | None
    what: str
    found_by: Literal["tests", "comparison"]
    doubt: str | None = None


@dataclass(frozen=True)
class Consumer:
    repo: str | None
    """None for one that may not be named. Nothing else is then told of it but its verdict."""
    verdict: Verdict
    reason: str = ""
    hint: str | None = None
    commit: str | None = None
    files_url: str | None = None
    """With a path after it, the page of that file."""
    lines: list[Line] = field(default_factory=list)
    new_failures: list[str] = field(default_factory=list)
    error: str | None = None
    log: str | None = None
    """The end of the failing run's."""
    notes: list[str] = field(default_factory=list)
    """How it was installed or run, where that is not as it asks."""


@dataclass(frozen=True)
class Tested:
    """Shards combine only if they agree on all of this."""

    upstream: str
    base: str
    commit: str
    tree: str
    pull: str | None
    pull_head: str | None
    is_declared_breaking: bool


@dataclass(frozen=True)
class Shard:
    index: int
    count: int
    consumers: int
    """Of all the shards together."""
    fingerprint: str
    """Of their list."""


@dataclass(frozen=True)
class Downstream:
    state: State
    tested: Tested | None
    """None when no shard has left a result."""
    consumers: list[Consumer]
    gaps: list[str] = field(default_factory=list)
    """Why consumers may be missing from the list."""
    notes: list[str] = field(default_factory=list)
    shard: Shard | None = None
    audience: Visibility = "public"
    """The widest place in which it may be shown."""
    format: Literal[1] = 1


@dataclass(frozen=True)
class PlannedConsumer:
    repo: str | None
    why: str


@dataclass(frozen=True)
class DownstreamPlan:
    tested: Tested
    consumers: list[PlannedConsumer]
    gaps: list[str]
    notes: list[str]
    state: Literal["dry_run"] = "dry_run"


def state_of(consumers: list[Consumer], gaps: list[str]) -> State:
    verdicts = {one.verdict for one in consumers}
    if "upstream_break" in verdicts:
        return "failed"
    if gaps or verdicts.intersection(UNANSWERED):
        return "incomplete"
    return "declared" if "needs_adapting" in verdicts else "passed"


def may_be_excused(result: Downstream) -> bool:
    """Whether `--allow-untested` covers it. One shard may hold only those that gave no answer, but not the whole."""
    is_part = result.shard is not None and result.shard.count > 1
    return not result.gaps and (
        is_part or any(one.verdict not in (*UNANSWERED, "unaffected") for one in result.consumers)
    )


def in_order(consumers: list[Consumer]) -> list[Consumer]:
    """A place in the alphabet would be a clue to a name, so those without one come last."""
    return sorted(consumers, key=lambda one: (get_args(Verdict).index(one.verdict), one.repo is None, one.repo or ""))
