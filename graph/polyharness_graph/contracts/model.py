"""The answer to "what does this change take away, and from whom?"."""

from dataclasses import dataclass, field

from polyharness_graph.ecosystems.exports import GUARDED
from polyharness_graph.model import Problem

GONE = "is gone"
ELSEWHERE = "the call may go to another service"


@dataclass(frozen=True, order=True)
class Use:
    repo: str
    file: str
    line: int
    doubt: str | None = field(default=None, compare=False)
    """Why the line may be unharmed. A use with a doubt blames nobody."""

    @property
    def is_unlikely(self) -> bool:
        return self.doubt in (ELSEWHERE, GUARDED)


@dataclass(frozen=True)
class Loss:
    """Something that a repo offered, and no longer offers in that form."""

    protocol: str
    """http, grpc, graphql or queue. For a name in a package, its ecosystem."""
    name: str
    change: str
    """Completes a sentence that starts with the name."""
    file: str = field(compare=False)
    line: int | None = field(compare=False)
    package: str | None = None
    uses: list[Use] = field(default_factory=list, compare=False)

    def __str__(self) -> str:
        return f"{self.name} {self.change}"


@dataclass(frozen=True)
class Call:
    """A line that reaches a changed repo's API."""

    repo: str
    file: str
    line: int | None
    name: str
    is_doubtful: bool
    """It fits other services as well."""
    concern: str | None
    """What has changed behind it, such as its handler. None says only that no such change was seen."""


@dataclass(frozen=True)
class Unserved:
    """A call that the change adds, to something that the service it is meant for is not seen to serve."""

    repo: str
    file: str
    line: int
    name: str
    provider: str
    doubt: str | None


@dataclass(frozen=True)
class ContractChange:
    repo: str
    compared: list[str]
    """In words: `12 routes`."""
    losses: list[Loss]
    calls: list[Call]
    unknown: list[Problem]
    """What could not be compared."""
    unsearched: dict[str, list[str]]
    """For each package that has lost a name, the repos that depend on it and could not be searched."""


@dataclass(frozen=True)
class Impact:
    repos: list[ContractChange]
    """Those that have changed."""
    unserved: list[Unserved]
    unsearched: list[Problem]
    """Repos and files that may use a loss, and could not be read."""
    searched: dict[str, str | None]
    """Every repo whose calls and dependencies are known, with its commit if it is known from the index."""
    providers: dict[str, list[str]]
    """For each of the given repos, the others of them whose API it calls, before the change or after it."""


@dataclass(frozen=True)
class Skew:
    """What breaks while only one of two repos has been deployed."""

    provider: str
    caller: str
    base_uses_lost: list[Loss]
    """What the caller's base uses and the provider's head has lost. If any, the provider cannot go first."""
    head_uses_new: list[Loss]
    """What the caller's head uses and only the provider's head serves. If any, the caller cannot go first."""
    is_certain: tuple[bool, bool]
    """For each of those lists. If a use is in doubt or could not be compared, an empty one proves nothing."""
