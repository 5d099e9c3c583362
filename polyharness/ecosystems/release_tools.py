"""Tools that choose a repo's next version from what each change says of itself: a note, or its commit messages."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path, PurePosixPath
from typing import Protocol

from polyharness.ecosystems.manifests import read_json, read_text, table

_PIPELINES = (".github/workflows/*.y*ml", ".gitea/workflows/*.y*ml", ".forgejo/workflows/*.y*ml", ".gitlab-ci.yml")


class Level(IntEnum):
    """The number of a version that a change raises."""

    NONE = 0
    PATCH = 1
    MINOR = 2
    MAJOR = 3

    def __str__(self) -> str:
        return self.name.lower()


class ChangeNotes(Protocol):
    """Files that a change adds, each of which names packages and their levels."""

    def is_note(self, path: str) -> bool: ...

    def levels_in(self, text: str) -> dict[str, Level]: ...

    def packages_of(self, paths: Collection[str]) -> list[str]:
        """Those that the tool releases, and that hold any of the files."""

    def level_for(self, package: str, level: Level) -> Level:
        """What a note must say for a change of that level."""

    def note(self, name: str, levels: Mapping[str, Level], summary: str) -> tuple[str, str]:
        """Its path and its text."""


@dataclass(frozen=True)
class ReleaseRule:
    """A repo's own word on what some commits release. Its patterns are globs, and None fits anything."""

    level: Level
    type: str | None = None
    scope: str | None = None
    subject: str | None = None
    needs_breaking: bool = False


@dataclass(frozen=True)
class ReleaseTool:
    name: str
    notes: ChangeNotes | None = None
    """Without them, it reads conventional commits."""
    pull_branch: str | None = None
    """How the branch of its release pull request starts, if it opens one. `{base}` is the branch that it releases."""
    reads_mark: bool = True
    """Whether it understands `feat!:`. If not, only a footer makes a change breaking."""
    rules: tuple[ReleaseRule, ...] = ()
    """For a commit that any of them fits, they take the place of the usual ones."""
    has_unread_rules: bool = False
    """Then poly cannot tell that a commit releases nothing."""
    goes_by_path: bool = False
    """A commit counts for the packages whose files it changes, and an empty one for them all."""
    folders: tuple[PurePosixPath, ...] = (PurePosixPath(),)
    """Where it is set up, from the repo's root."""

    def within(self, path: str) -> str | None:
        """The path from the tool's folder, if it lies there."""
        file = PurePosixPath(path)
        return next((str(file.relative_to(one)) for one in self.folders if file.is_relative_to(one)), None)


def release_please(root: Path) -> ReleaseTool | None:
    """It serves every ecosystem."""
    places = (folder / "release-please-config.json" for folder in (root, root / ".github"))
    config = next((file for file in places if file.is_file()), None)
    has_sign = any((root / name).is_file() for name in (".release-please-manifest.json", ".github/release-please.yml"))
    if not (config or has_sign or pipelines_mention(root, "/release-please-action")):
        return None
    packages = table(read_json(config), "packages") if config else {}
    return ReleaseTool("release-please", pull_branch="release-please--branches--{base}", goes_by_path=len(packages) > 1)


def pipelines_mention(root: Path, pattern: str) -> bool:
    """Outside a comment."""
    texts = (read_text(file) for glob in _PIPELINES for file in root.glob(glob))
    return any(re.search(f"^[^#\n]*(?:{pattern})", text, re.MULTILINE) for text in texts)
