"""What Maven and Gradle each do for a build: the projects that one run of the tool covers."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from polyharness.ecosystems.jvm.artifacts import Artifact, artifacts_in
from polyharness.runner.running import Runner


@dataclass(frozen=True)
class Build(ABC):
    folder: Path
    scratch: Path

    program: ClassVar[str]
    wrapper: ClassVar[str]
    testing: ClassVar[str]
    serving: ClassVar[tuple[str, str]]
    """The plug-in that shows a server, and the arguments that start it."""

    @property
    def command(self) -> list[str]:
        """A wrapper that was committed from Windows is not executable."""
        if not (wrapper := self.folder / self.wrapper).is_file():
            return [self.program]
        return [f"./{self.wrapper}"] if os.access(wrapper, os.X_OK) else ["sh", self.wrapper]

    def words(self, *arguments: str | Path) -> list[str | Path]:
        """To be run in any folder."""
        return [*(self.folder / self.wrapper if self.wrapper in one else one for one in self.command), *arguments]

    @property
    def links(self) -> Path:
        """The upstreams' artifacts, under their own versions. It exists only while there are any."""
        return self.scratch / "links"

    @property
    def linked(self) -> list[Artifact]:
        return artifacts_in(self.links)

    @property
    @abstractmethod
    def manifest(self) -> Path: ...

    @abstractmethod
    def use_links(self, runner: Runner) -> None:
        """Make ready what `variables` name. Here and below, `runner` has none of those."""

    @abstractmethod
    def variables(self, environment: Mapping[str, str]) -> dict[str, str]:
        """What makes the tool use the links, however it is started."""

    @abstractmethod
    def resolve(self, runner: Runner) -> set[str]:
        """Fetch the dependencies and name them. Broken code is for the tests to report."""

    @abstractmethod
    def make(self, runner: Runner, wanted: Mapping[str, Path]) -> list[Artifact]:
        """These artifacts, each from its folder, and those of the same build that they need."""

    @abstractmethod
    def watch(self, environment: Mapping[str, str]) -> dict[str, str]:
        """The variables for one test run."""

    @abstractmethod
    def class_paths(self) -> Sequence[Path] | None:
        """The entries of all that the watched run used. None if the tool did not run with the links."""

    def gap(self, artifact: Artifact) -> str | None:
        """How the tool could still come by a release of it."""
        return None
