"""What an ecosystem must do for poly to find a release of a package, and to move a consumer to it."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from polyharness.base.errors import PolyError
from polyharness.ecosystems.ranges import moved_range
from polyharness.runner.running import Runner
from polyharness_graph.ecosystems.registry import rules_for
from polyharness_graph.model import Consumes
from polyharness_graph.versions.rules import Rules


@dataclass(frozen=True)
class AgeLimit:
    tool: str
    setting: str
    value: str
    """As people read it: a length of time, or a date."""
    exemption: str
    """What a person does to exempt the package, to follow "To exempt it,"."""
    hides_releases: bool = True
    """Whether the tool then says of a new version that it does not exist."""


class TooNewError(PolyError):
    def __init__(self, limit: AgeLimit, package: str) -> None:
        super().__init__(
            f"{limit.tool} refuses a new release of {package}, because {limit.setting} is {limit.value}.",
            hint=f"To exempt it, {limit.exemption}.",
        )
        self.limit = limit


def holds_back(value: object) -> bool:
    """Whether a setting that is a date or a length of time, in any spelling, keeps out what is published now."""
    cutoff = as_time(value)
    return cutoff < datetime.now(UTC) if cutoff else re.search("[1-9]", str(value)) is not None


def as_time(value: object) -> datetime | None:
    try:
        return datetime.fromisoformat(str(value)).astimezone(UTC)
    except ValueError:
        return None


@dataclass(frozen=True)
class Release:
    ecosystem: str
    package: str
    version: str
    """With no `v` before it."""
    tag: str | None = None

    def __str__(self) -> str:
        return f"{self.package} {self.version}"


@dataclass(frozen=True)
class Requirement:
    """One manifest's requirement, in a checkout."""

    root: Path
    row: Consumes
    is_generated: bool = False
    """Whether the manifest is a tool's output."""

    @property
    def rules(self) -> Rules:
        return rules_for(self.row.ecosystem, self.row.dialect)

    @property
    def manifest(self) -> Path:
        return self.root / self.row.manifest

    @property
    def folder(self) -> Path:
        return self.manifest.parent

    @property
    def admits_what_is_locked(self) -> bool:
        """If so, a tool that only brings the lockfile in line with the range leaves the package where it is."""
        return any(self.rules.admits(self.row.range or "", locked) for locked in self.row.locked)

    def nearby(self, *names: str) -> Iterator[Path]:
        """The files with these names in its folder and those above it, nearest first."""
        folders = (self.root / folder for folder in Path(self.row.manifest).parents)
        return (folder / name for folder in folders for name in names if (folder / name).is_file())


@dataclass(frozen=True)
class Refresh:
    """A run of the ecosystem's own tool."""

    folder: Path
    command: tuple[str, ...]
    variables: tuple[tuple[str, str], ...] = ()
    layer: int = 0
    """It reads what those of lower layers write, and so runs after them."""
    pins_in: Path | None = None
    """A manifest into which it writes a pin, only so that the lockfile gets it. The manifest is put back."""
    spares: tuple[Path, ...] = ()
    """Another tool's lockfiles, which it would rewrite in its own style. They are put back."""


@dataclass(frozen=True)
class Published:
    """What a registry serves as one version."""

    files: Mapping[str, bytes] = field(default_factory=dict)
    commit: str | None = None
    """The one that it says it was made from."""


class SourceLinks(NamedTuple):
    """Where a package's metadata says that it comes from."""

    named: Sequence[str] = ()
    """Those that it calls its source."""
    others: Sequence[str] = ()
    """These count only if they lead to a known forge."""


def is_plain_word(text: str) -> bool:
    """Whether a stranger's name or version can be given to a tool, which must not take it for an option."""
    return re.fullmatch(r"[\w@][\w@./:+!~-]*", text) is not None


def json_table(output: str) -> dict[str, Any]:
    """The table that a tool printed, or the last of a list of them. Empty for anything else."""
    try:
        data = json.loads(output)
    except ValueError:
        return {}
    data = data[-1] if isinstance(data, list) and data else data
    return data if isinstance(data, dict) else {}


class Releases(Protocol):
    """An ecosystem's registries and lockfiles. A subclass keeps the defaults that suit it."""

    absence: re.Pattern[str]
    """How its tools say, as they fail, that a registry has no such version or package. All else is a fault."""
    requires_exactly: bool = False
    """Whether a manifest names the very version that is installed. The graph then shows nothing of its lockfile."""
    floating: tuple[str, ...] = ()
    """The words that stand for the newest stable release, in place of a range."""
    added_by_locking: tuple[str, ...] = ()
    """Globs for the new files that a refresh may write, and that belong in the commit."""
    raises_indirect: Literal["any", "same_line"] | None = None
    """Which locked versions `raising` is for. Where several can stand side by side, an older major one is there
    because some package requires it. None if the tool takes only versions that a manifest names."""

    def source_links(self, package: str, version: str | None, runner: Runner) -> SourceLinks:
        """Asked of the person's own tool, in an empty folder. None of the package's code may run."""

    def equipped(self, use: Requirement, runner: Runner, tools: Path) -> Runner:
        """With the package manager that keeps the lockfile in its format. `tools` is where one may be fetched to."""
        return runner

    def find(self, use: Requirement, version: str | None, runner: Runner) -> str | None:
        """`version`, or else the newest stable one, if the consumer's own tool can fetch it. It may raise if not."""

    def published(self, use: Requirement, version: str, runner: Runner) -> Published:
        """As much as the consumer's tool can fetch of it. None of the package's code may run."""
        return Published()

    def age_limit(self, use: Requirement, version: str, runner: Runner) -> AgeLimit | None:
        """The minimum release age that applies to `version`, which may not be out yet."""
        return None

    def has_a_release(self, use: Requirement) -> bool:
        """Whether the consumer's files show that some version was once fetched."""
        return any(map(use.rules.is_stable, use.row.locked))

    def committed_copy(self, checkout: Path, package: str) -> str | None:
        """In a fresh checkout, the folder with a copy of the package that its tool would take for any version."""
        return None

    def moved(self, range: str, version: str, rules: Rules) -> str:
        """The range in the same style, starting at `version`. One that it cannot move comes back as it is."""
        return moved_range(range, version, rules)

    def relocks_only_when_pinned(self, use: Requirement) -> bool:
        """Whether its tool cannot be told to move a locked version that the range still admits."""
        return False

    def refreshes(self, use: Requirement, version: str, runner: Runner) -> list[Refresh]:
        """What brings the lockfile or the generated file up to date, and moves as little else as it can.

        `use` has its range as it is after the bump. Raises if nothing can.
        """

    def step_back(self, use: Requirement, version: str, runner: Runner) -> list[Refresh]:
        """What takes a lockfile that went past `version` back to it, if anything. Edits to the manifest are undone."""
        return []

    def insisting(self, use: Requirement, version: str, runner: Runner) -> list[Refresh]:
        """As `step_back`, for a lockfile that stays behind. The tool then moves what is in the way, or says why not."""
        return self.step_back(use, version, runner)

    def raising(self, use: Requirement, version: str, runner: Runner) -> list[Refresh]:
        """What raises a package that only other packages ask for. The manifest of `use` is the file that locks it."""
        return self.refreshes(use, version, runner)

    def users_in(self, lockfile: str, text: Callable[[], str], package: str) -> Mapping[str, int]:
        """For each version, how many groups of its users could move on separately, if that lockfile shows it."""
        return {}

    def registries_in(self, lockfile: str, text: str) -> Mapping[str, Collection[str]]:
        """By package, if a lockfile of that name says where each is downloaded from."""
        return {}

    def in_its_own_style(self, lockfile: Path, before: str, after: str, runner: Runner) -> str:
        """The lockfile's new text, without what its tool changed on the side, such as naming the person's mirror."""
        return after
