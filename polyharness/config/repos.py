"""What differs from repo to repo."""

from functools import reduce
from pathlib import PurePosixPath
from typing import Any, Literal, Self

from pydantic import Field, PrivateAttr, field_validator

from polyharness.config.parsing import ConfigTable
from polyharness.config.patterns import RepoRef, is_name, matching, narrowness
from polyharness.config.sandbox import MachineSettings

_NOTHING: dict[str, Any] = {}


def not_blank(text: object) -> object:
    if isinstance(text, str) and (not text.strip() or "\0" in text):
        raise ValueError("it is blank or contains a NUL character")
    return text


def usable_variables(variables: dict[str, str]) -> dict[str, str]:
    for name, value in variables.items():
        if not name or "=" in name or "\0" in name + value:
            raise ValueError(f"{name!r} cannot be set as a variable")
    return variables


def inside_the_repo(text: str) -> str:
    path = PurePosixPath(text)
    if path.is_absolute() or ".." in path.parts:
        raise ValueError(f"{text} is not inside the repo")
    return str(path)


class ProjectSettings(ConfigTable):
    setup: str | None = Field(default=None, description="A shell command that installs the dependencies.")
    build: str | Literal[False] | None = Field(
        default=None, description="A shell command that builds it before the tests. `false` skips the build."
    )
    types: str | Literal[False] | None = Field(
        default=None, description="A shell command that checks its types. `false` skips the check."
    )
    test: str | Literal[False] | None = Field(
        default=None,
        description="A shell command that runs the tests. `false` says that it has none, so it never counts as passed.",
    )
    link: str | None = Field(
        default=None,
        description="A shell command that links one upstream. It is given POLY_UPSTREAM, a folder, and POLY_PACKAGE.",
    )
    link_proof: str | None = Field(
        default=None,
        description="A shell command that exits with 0 only if the linked upstream is in use. It is given the same "
        "variables as `link`.",
    )
    junit: str | None = Field(default=None, description="A glob for the JUnit XML files that the tests write.")
    env: dict[str, str] = Field(
        default_factory=dict, description="Environment variables for installs, tests and agents."
    )
    timeout: float | None = Field(
        default=None,
        gt=0,
        allow_inf_nan=False,
        description="The time limit in seconds for each build, check or test run. Defaults to 1800. An install gets "
        "at least 1800.",
    )

    _not_blank = field_validator("setup", "build", "types", "test", "link", "link_proof", "junit")(not_blank)
    _usable_variables = field_validator("env")(usable_variables)

    @field_validator("junit")
    @classmethod
    def _glob_inside_the_repo(cls, pattern: str | None) -> str | None:
        return pattern and inside_the_repo(pattern)


class RepoSettings(ProjectSettings):
    copy_files: list[str] = Field(
        default_factory=list,
        alias="copy",
        description="Git-ignored files or folders to copy into each new checkout. Each keeps the path that it has in "
        "its own clone.",
    )
    store: str | None = Field(
        default=None,
        description="The only store that this repo's work may be shared to. Setting it also allows that sharing.",
    )
    share_to: list[str] = Field(
        default_factory=list,
        description="Stores that this repo's work may be shared to without running `poly share` first, such as "
        '`["default"]`.',
    )
    pass_env: list[str] = Field(
        default_factory=list,
        description="Your secret environment variables that this repo's code may see, by name or glob. All other "
        "secrets are withheld.",
    )
    sandbox_read: list[str] = Field(
        default_factory=list, description="Files, folders and sockets that this repo's code may read in the sandbox."
    )
    sandbox_write: list[str] = Field(
        default_factory=list,
        description="Files, folders and sockets that this repo's code may read and write in the sandbox.",
    )
    needs: list[str] = Field(default_factory=list, description="The services that are started for its tests.")
    agent: str | None = Field(default=None, description="The agent that works in this repo.")
    model: str | None = Field(default=None, description="The model of this repo's agent.")
    release: str | None = Field(
        default=None,
        description="A shell command that releases the repo. `poly land` runs it in a clean checkout of the merge, "
        "with POLY_VERSION, POLY_PACKAGE and POLY_SHA.",
    )
    released_by: Literal["registry", "tag", "merge"] | None = Field(
        default=None,
        description="What `poly land` waits for before it updates this repo's consumers: a version in the registry, "
        "a tag, or only the merge.",
    )
    merge_method: Literal["merge", "squash", "rebase"] | None = Field(
        default=None, description="How `poly land` merges. Defaults to the repo's setting on its forge."
    )
    has_ci: bool = Field(
        default=True,
        description="Set it to false if no CI runs on its pull requests. `poly verify` then takes the place of checks.",
    )
    projects: dict[str, ProjectSettings] = Field(
        default_factory=dict, description="Settings for the projects of a monorepo, by folder."
    )

    _forge_tokens: tuple[str, ...] = PrivateAttr(default=())
    _machine: MachineSettings | None = PrivateAttr(default=None)
    _release_not_blank = field_validator("release")(not_blank)

    @property
    def forge_tokens(self) -> tuple[str, ...]:
        """The variables that config names as a `token_env`. They go wherever a repo's settings go, to be withheld."""
        return self._forge_tokens

    def with_forge_tokens(self, names: tuple[str, ...]) -> Self:
        self._forge_tokens = names
        return self

    @property
    def machine(self) -> MachineSettings | None:
        """None for settings that were not read from this machine's config."""
        return self._machine

    def on(self, machine: MachineSettings | None) -> Self:
        self._machine = machine
        return self

    @field_validator("sandbox_read", "sandbox_write")
    @classmethod
    def _whole_paths(cls, paths: list[str]) -> list[str]:
        if any(not f"{path}/".startswith(("/", "~/")) or not path or "\0" in path for path in paths):
            raise ValueError('each entry must start with / or ~/, as in ["~/data", "/srv/fixtures"]')
        return paths

    @field_validator("pass_env")
    @classmethod
    def _only_names(cls, names: list[str]) -> list[str]:
        if any(name.split() != [name] or "=" in name or "$" in name or "," in name for name in names):
            raise ValueError('each entry must be the name of one variable, as in ["NPM_TOKEN", "AWS_*"]')
        return names

    @field_validator("projects")
    @classmethod
    def _folders_inside_the_repo(cls, projects: dict[str, ProjectSettings]) -> dict[str, ProjectSettings]:
        return {inside_the_repo(folder): settings for folder, settings in projects.items()}


class ReposConfig(ConfigTable):
    repos: dict[str, RepoSettings] = Field(
        default_factory=dict,
        description="Settings by a repo's name, `owner/name` or URL, or a glob of one. They override what is detected.",
    )

    _inherited: dict[str, RepoSettings] = PrivateAttr(default_factory=dict)

    def inherit_repos(self, tables: dict[str, RepoSettings]) -> None:
        self._inherited = tables

    def repo_tables(self) -> list[tuple[str, RepoSettings]]:
        """The team's and then the person's own, each with its name or glob."""
        return [*self._inherited.items(), *self.repos.items()]

    def for_repo(self, repo: RepoRef) -> RepoSettings:
        """Whatever the person sets wins over the team's setting, also where that is for a single project.

        Where the repo's work goes is the exception. There the narrowest pattern wins, whoever wrote it and wherever it
        stands, so that a catch-all never undoes a tie.
        """
        teams, owns = _tables_for(repo, self._inherited), _tables_for(repo, self.repos)
        team, own = (reduce(_merged, (values for _, values in found), _NOTHING) for found in (teams, owns))
        projects = {folder: _without(project, own) for folder, project in team.get("projects", {}).items()}
        settings = _merged(team | {"projects": projects} if projects else team, own)
        for _, values in sorted([*teams, *owns], key=lambda table: narrowness(table[0])):
            if "store" in values:
                settings |= {"store": values["store"], "share_to": [values["store"]] if values["store"] else []}
            if "share_to" in values:
                settings["share_to"] = values["share_to"]
        return RepoSettings.model_validate(settings)


def _tables_for(repo: RepoRef, tables: dict[str, RepoSettings]) -> list[tuple[str, dict[str, Any]]]:
    """Globs in the file's order, then the repo's own names."""
    patterns = sorted(matching(tables, repo), key=is_name) if tables else []
    return [(pattern, tables[pattern].model_dump(exclude_unset=True, by_alias=True)) for pattern in patterns]


def _merged(below: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    """Key by key, at every depth. A list is one value."""
    return below | {
        key: _merged(below.get(key, {}), value) if isinstance(value, dict) else value for key, value in above.items()
    }


def _without(table: dict[str, Any], overridden: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _without(value, overridden.get(key, {})) if isinstance(value, dict) else value
        for key, value in table.items()
        if isinstance(value, dict) or key not in overridden
    }
