"""What differs from repo to repo."""

from fnmatch import fnmatchcase
from typing import Any

from pydantic import Field, PositiveFloat

from polyharness.config.table import Table


class ProjectSettings(Table):
    setup: str | None = None
    test: str | None = None
    link: str | None = None
    env: dict[str, str] = Field(default_factory=dict)
    timeout: PositiveFloat | None = None


class RepoSettings(ProjectSettings):
    copy_files: list[str] = Field(default_factory=list, alias="copy")
    store: str | None = None
    agent: str | None = None
    model: str | None = None
    projects: dict[str, ProjectSettings] = Field(default_factory=dict)


class ReposConfig(Table):
    repos: dict[str, RepoSettings] = Field(default_factory=dict)

    def for_repo(self, name: str) -> RepoSettings:
        """Every table that matches, merged: globs in the file's order, then the repo's own name."""
        spellings = {name.casefold(), name.casefold().rpartition("/")[2]}
        merged: dict[str, Any] = {}
        for pattern in sorted(self.repos, key=lambda pattern: pattern.casefold() in spellings):
            if any(fnmatchcase(spelling, pattern.casefold()) for spelling in spellings):
                merged |= self.repos[pattern].model_dump(exclude_unset=True, by_alias=True)
        return RepoSettings.model_validate(merged)
