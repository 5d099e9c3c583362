"""Artifacts in a folder that is laid out as Maven's local repository. Both tools can write one and read one."""

import shutil
from dataclasses import dataclass
from pathlib import Path

INSTALLED = "maven-metadata-local.xml"
"""Only what was built on this machine has one. What was downloaded does not."""


@dataclass(frozen=True)
class Artifact:
    group: str
    id: str
    version: str
    repository: Path

    @property
    def name(self) -> str:
        return f"{self.group}:{self.id}"

    @property
    def files(self) -> dict[str, Path]:
        """By what follows the version in their names, such as `.pom` and `-tests.jar`."""
        stem, folder = f"{self.id}-{self.version}", self.place_in(self.repository) / self.version
        return {file.name.removeprefix(stem): file for file in sorted(folder.glob("*")) if file.name.startswith(stem)}

    def place_in(self, repository: Path) -> Path:
        """The folder of all its versions."""
        return repository.joinpath(*self.group.split("."), self.id)

    def copy_to(self, repository: Path, version: str | None = None) -> None:
        """With a `version`, it passes for that one. Maven does not hold a POM's content against its name."""
        version = version or self.version
        (folder := self.place_in(repository) / version).mkdir(parents=True, exist_ok=True)
        for ending, file in self.files.items():
            shutil.copyfile(file, folder / f"{self.id}-{version}{ending}")


def artifacts_in(repository: Path) -> list[Artifact]:
    return [_artifact(repository, folder) for folder in sorted({pom.parent for pom in repository.rglob("*.pom")})]


def installed_in(repository: Path) -> list[Artifact]:
    return [one for one in artifacts_in(repository) if (one.place_in(repository) / INSTALLED).exists() and _is_own(one)]


def _is_own(artifact: Artifact) -> bool:
    listing = (artifact.place_in(artifact.repository) / INSTALLED).read_text(errors="replace")
    return f"<version>{artifact.version}</version>" in listing


def _artifact(repository: Path, folder: Path) -> Artifact:
    *group, id, version = folder.relative_to(repository).parts
    return Artifact(".".join(group), id, version, repository)
