"""Reading and editing config.toml."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import PrivateAttr

from polyharness.base.files import locked, write_atomically
from polyharness.base.home import Cached, Home
from polyharness.config.agents import AgentsConfig
from polyharness.config.forges import ForgesConfig
from polyharness.config.graph import GraphConfig
from polyharness.config.libraries import LibrariesConfig
from polyharness.config.memory import MemoryConfig
from polyharness.config.parsing import parse_toml, read_text
from polyharness.config.patterns import RepoRef
from polyharness.config.repos import ReposConfig, RepoSettings
from polyharness.config.rollout import RolloutConfig
from polyharness.config.sandbox import MachineSettings, SandboxConfig
from polyharness.config.services import ServicesConfig
from polyharness.config.sessions import SessionsConfig
from polyharness.config.sharing import SharingConfig
from polyharness.config.team import load_accepted


class Config(
    AgentsConfig,
    ForgesConfig,
    GraphConfig,
    LibrariesConfig,
    MemoryConfig,
    ReposConfig,
    RolloutConfig,
    SandboxConfig,
    ServicesConfig,
    SessionsConfig,
    SharingConfig,
):
    """All settings. A missing file is the same as an empty one."""

    _home: Home | None = PrivateAttr(default=None)

    def for_repo(self, repo: RepoRef) -> RepoSettings:
        tokens = tuple(forge.token_env for forge in self.forges.values() if forge.token_env)
        machine = MachineSettings(self._home, self.sandbox) if self._home else None
        return super().for_repo(repo).with_forge_tokens(tokens).on(machine)

    def needed_repos(self, repos: Sequence[RepoRef]) -> list[tuple[str, str]]:
        """Among `repos`: each consumer, with the repo of a service that it needs."""
        needs = ((repo, self.services_for(self.for_repo(repo).needs)) for repo in repos if self.services)
        found = ((repo, one.repo_among(repos)) for repo, services in needs for one in services.values())
        return sorted({(repo.name, provider.name) for repo, provider in found if provider and provider is not repo})


def load_config(home: Home) -> Config:
    """The person's own, over the team's if they have accepted it."""
    config = _parse(read_text(home.config_file), home.config_file)
    if accepted := load_accepted(home):
        team = accepted.config
        tables = {"services": team.services | config.services, "libraries": team.libraries | config.libraries}
        config = config.model_copy(update=tables)
        config.inherit_repos(accepted.repo_tables())
    config._home = home
    return config


def machine_settings(settings: RepoSettings) -> MachineSettings:
    """For settings that came from elsewhere, this process's own home decides."""
    if settings.machine:
        return settings.machine
    return MachineSettings(home := Home.from_environment(), load_config(home).sandbox)


def set_config_value(home: Home, keys: Sequence[str], value: object) -> None:
    set_config_values(home, {tuple(keys): value})


def set_config_values(home: Home, values: Mapping[tuple[str, ...], object]) -> None:
    """Each by its keys, keeping the file's comments and layout. None removes a setting."""
    import tomlkit

    with locked(home.cached(Cached.CONFIG_LOCK)):
        text = read_text(home.config_file)
        _parse(text, home.config_file)
        document = tomlkit.parse(text)
        for keys, value in values.items():
            table: Any = document
            for key in keys[:-1]:
                table = table.setdefault(key, tomlkit.table())
            if value is None:
                table.pop(keys[-1], None)
            else:
                table[keys[-1]] = value
        text = tomlkit.dumps(document)
        _parse(text, home.config_file)
        write_atomically(home.config_file.resolve(), text)


def _parse(text: str, path: Path) -> Config:
    return parse_toml(Config, text, path, manual="docs/reference/config.md lists every setting.")
