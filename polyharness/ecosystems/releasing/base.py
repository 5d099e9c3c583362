"""What releasing needs from an ecosystem."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from polyharness.ecosystems.releasing.age import AgeLimit
from polyharness.runner.running import Runner
from polyharness_graph.model import Consumes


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

    @property
    def manifest(self) -> Path:
        return self.root / self.row.manifest

    @property
    def folder(self) -> Path:
        return self.manifest.parent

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


class Releasing(Protocol):
    absence: re.Pattern[str]
    """How its tools say, as they fail, that a registry has no such version or package. All else is a fault."""

    def find(self, use: Requirement, version: str | None, runner: Runner) -> str | None:
        """`version`, or else the newest stable one, if the consumer's own tool can fetch it. It may raise if not."""

    def age_limit(self, use: Requirement, version: str, runner: Runner) -> AgeLimit | None:
        """The minimum release age that applies to `version`, which may not be out yet."""

    def files(self, use: Requirement) -> Sequence[Path]:
        """Where the range can be written: the manifest, and whatever it inherits from."""

    def rewrite(self, text: str, path: Path, use: Requirement, version: str) -> str:
        """`text` with the range moved, and no other byte changed."""

    def refreshes(self, use: Requirement, version: str, runner: Runner) -> list[Refresh]:
        """What brings the lockfile up to date, and moves as little else as it can. Raises if nothing can."""

    def step_back(self, use: Requirement, version: str, runner: Runner) -> list[Refresh]:
        """What takes a lockfile that went past `version` back to it, if anything. Edits to the manifest are undone."""
