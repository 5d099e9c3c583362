"""The config that a team shares. It counts on this machine only as the person last accepted it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import tomli
from pydantic import Field, field_validator

from polyharness.base.files import read_saved, write_atomically
from polyharness.base.home import Home
from polyharness.config.graph import GraphConfig
from polyharness.config.libraries import LibrariesConfig
from polyharness.config.parsing import parse_toml
from polyharness.config.repos import RepoSettings
from polyharness.config.services import ServicesConfig

_FORMAT = 1
_PERSONAL = {"copy_files": "copy", "agent": "agent", "model": "model"}


class TeamSettings(GraphConfig, LibrariesConfig, ServicesConfig):
    sources: list[str] = Field(default_factory=list)
    repos: dict[str, RepoSettings] = Field(default_factory=dict)

    @field_validator("sources")
    @classmethod
    def _the_same_for_everyone(cls, sources: list[str]) -> list[str]:
        for source in sources:
            if not source.startswith("/") and ":" not in source:
                raise ValueError(f"{source!r} is not an organisation, a URL or an absolute path")
        return sources

    @field_validator("repos")
    @classmethod
    def _nothing_personal(cls, repos: dict[str, RepoSettings]) -> dict[str, RepoSettings]:
        for pattern, settings in repos.items():
            for name in sorted(settings.model_fields_set & _PERSONAL.keys()):
                raise ValueError(f"{pattern} sets {_PERSONAL[name]}, which belongs in each person's own config")
            if not all(name.replace("-", "_").isidentifier() for name in (*settings.share_to, settings.store or "_")):
                raise ValueError(f"the store of {pattern} must be a name from each person's [stores]")
        return repos


@dataclass(frozen=True)
class TeamConfig:
    """One version of it."""

    store: str
    text: str
    config: TeamSettings

    @classmethod
    def parse(cls, store: str, text: str, where: object) -> Self:
        return cls(
            store,
            text,
            parse_toml(TeamSettings, text, where, manual="docs/reference/team.md lists what can be shared."),
        )

    def repo_tables(self) -> dict[str, RepoSettings]:
        """Its `default` is the store that it came from. The team has not agreed to one that the person moves to."""

        def pinned(table: RepoSettings) -> RepoSettings:
            names = table.share_to if "share_to" in table.model_fields_set else [table.store]
            stores = [self.store if name == "default" else name for name in names]
            return table.model_copy(update={"share_to": stores}) if "default" in names else table

        return {pattern: pinned(table) for pattern, table in self.config.repos.items()}

    def settings(self) -> list[str]:
        """Each on a line of its own, so that no comment or layout can hide one from the person who accepts it."""
        return list(_flattened(tomli.loads(self.text)))

    def needs_consent_after(self, earlier: "TeamConfig") -> bool:
        """Edges run nothing. Everything else does, or says whose code may. The order of globs decides which wins."""
        ours, theirs = (one.config.model_dump_json(exclude={"graph"}, exclude_unset=True) for one in (self, earlier))
        return (self.store, ours) != (earlier.store, theirs)


def load_accepted(home: Home) -> TeamConfig | None:
    path, hint = home.team_config_file, "Run `poly team drop`, and then `poly team accept`."
    return read_saved(path, lambda one: TeamConfig.parse(one["store"], one["text"], path), hint=hint, format=_FORMAT)


def save_accepted(home: Home, shared: TeamConfig) -> None:
    write_atomically(home.team_config_file, json.dumps({"format": _FORMAT, "store": shared.store, "text": shared.text}))


def spelled(key: str) -> str:
    """As a part of a dotted name."""
    return key if key.isascii() and key.isidentifier() else json.dumps(key)


def _flattened(table: dict[str, Any], above: str = "") -> Iterator[str]:
    for key, value in table.items():
        name = above + spelled(key)
        if isinstance(value, dict):
            yield from _flattened(value, f"{name}.")
        elif isinstance(value, list):
            yield from (f"{name} += {json.dumps(item)}" for item in value)
        else:
            yield f"{name} = {json.dumps(value)}"
