"""What differs from repo to repo."""

from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Any, Literal

from pydantic import Field, PrivateAttr, field_validator

from polyharness.config.table import Table


class ProjectSettings(Table):
    setup: str | None = Field(default=None, description="A shell command that installs the dependencies.")
    test: str | None = Field(default=None, description="A shell command that runs the tests.")
    link: str | None = Field(
        default=None,
        description="A shell command that links one upstream. It is given POLY_UPSTREAM, a folder, and POLY_PACKAGE.",
    )
    link_proof: str | None = Field(
        default=None,
        description="A shell command that exits 0 only if that upstream is in use. It is given the same variables.",
    )
    junit: str | None = Field(default=None, description="A glob for the JUnit XML files that the tests write.")
    env: dict[str, str] = Field(default_factory=dict, description="Variables for set-up, tests and agents.")
    timeout: float | None = Field(
        default=None,
        gt=0,
        allow_inf_nan=False,
        description="Seconds allowed for a test run: 1800 unless set. An install gets at least 1800.",
    )

    @field_validator("setup", "test", "link", "link_proof", "junit", "release", check_fields=False)
    @classmethod
    def _not_blank(cls, text: str | None) -> str | None:
        if text is not None and (not text.strip() or "\0" in text):
            raise ValueError("it is blank or holds a NUL character")
        return text

    @field_validator("junit")
    @classmethod
    def _glob_inside_the_repo(cls, pattern: str | None) -> str | None:
        return pattern and _inside_the_repo(pattern)

    @field_validator("env")
    @classmethod
    def _usable_variables(cls, variables: dict[str, str]) -> dict[str, str]:
        for name, value in variables.items():
            if not name or "=" in name or "\0" in name + value:
                raise ValueError(f"{name!r} cannot be set as a variable")
        return variables


class RepoSettings(ProjectSettings):
    copy_files: list[str] = Field(
        default_factory=list,
        alias="copy",
        description="Ignored files or folders that a fresh checkout needs. Each keeps its place in the clone it is in.",
    )
    store: str | None = Field(default=None, description="The store for sessions that include this repo.")
    agent: str | None = Field(default=None, description="The agent that works in this repo.")
    model: str | None = Field(default=None, description="That agent's model.")
    release: str | None = Field(
        default=None,
        description="A shell command that releases the repo. `poly land` runs it in a clean checkout of the merge, "
        "with POLY_VERSION, POLY_PACKAGE and POLY_SHA.",
    )
    released_by: Literal["registry", "tag", "merge"] | None = Field(
        default=None,
        description="What `poly land` waits for before its consumers go on: a version in the registry, a tag, "
        "or only the merge.",
    )
    merge_method: Literal["merge", "squash", "rebase"] | None = Field(
        default=None, description="How `poly land` merges. By default, the repo's own choice on its forge."
    )
    projects: dict[str, ProjectSettings] = Field(
        default_factory=dict, description="Settings for the projects of a monorepo, by folder."
    )

    @field_validator("projects")
    @classmethod
    def _folders_inside_the_repo(cls, projects: dict[str, ProjectSettings]) -> dict[str, ProjectSettings]:
        return {_inside_the_repo(folder): settings for folder, settings in projects.items()}


class ReposConfig(Table):
    repos: dict[str, RepoSettings] = Field(
        default_factory=dict, description="Settings by repo name or glob. They override what is detected."
    )

    _inherited: dict[str, RepoSettings] = PrivateAttr(default_factory=dict)

    def inherit_repos(self, tables: dict[str, RepoSettings]) -> None:
        self._inherited = tables

    def repo_tables(self) -> list[tuple[str, RepoSettings]]:
        """The team's and then the person's own, each with its name or glob."""
        return [*self._inherited.items(), *self.repos.items()]

    def for_repo(self, name: str) -> RepoSettings:
        """Whatever the person sets wins over the team's setting, also where that is for a single project."""
        team, own = _merged(self._inherited, name), _merged(self.repos, name)
        for folder, project in team.get("projects", {}).items():
            team["projects"][folder] = {key: value for key, value in project.items() if key not in own}
        return RepoSettings.model_validate(team | own)


def _merged(tables: dict[str, RepoSettings], name: str) -> dict[str, Any]:
    """Every table that matches: globs in the file's order, then the repo's own name."""
    spellings = {name.casefold(), name.casefold().rpartition("/")[2]}
    merged: dict[str, Any] = {}
    for pattern in sorted(tables, key=lambda pattern: pattern.casefold() in spellings):
        if any(fnmatchcase(spelling, pattern.casefold()) for spelling in spellings):
            merged |= tables[pattern].model_dump(exclude_unset=True, by_alias=True)
    return merged


def _inside_the_repo(text: str) -> str:
    path = PurePosixPath(text)
    if path.is_absolute() or ".." in path.parts:
        raise ValueError(f"{text} is not inside the repo")
    return str(path)
