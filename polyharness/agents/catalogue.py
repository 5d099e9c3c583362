"""The agents that poly can start: the built-in ones of catalogue.toml, and those in the user's config."""

import json
import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any

import tomli

from polyharness.agents.native import jsonc
from polyharness.config import Config
from polyharness.errors import PolyError, did_you_mean


@dataclass(frozen=True)
class Agent:
    name: str
    title: str
    command: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)
    default_env: Mapping[str, str] = field(default_factory=dict)
    """Unlike `env`, these give way to the person's own variables."""
    default_settings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Variables that hold settings as JSON. Each table goes before the person's own table of that name."""
    own_files: bool = False
    """It reads and writes the disk itself. Any other agent is offered ACP's methods for files."""
    install: str | None = None
    """The command that installs it."""
    login: str = "Log in with the agent's own command."
    mode: str | None = None
    model: str | None = None
    model_variable: str | None = None
    """The environment variable that chooses its model. Without one, the model is set over ACP."""
    session_meta: Mapping[str, Any] = field(default_factory=dict)
    """Sent as `_meta` when a conversation is opened."""
    wait_seconds: float = 50
    """Most agents give an MCP tool a minute."""

    @property
    def program(self) -> Path | None:
        """Where its command is, if it is installed."""
        path = self.env.get("PATH", os.environ.get("PATH"))
        found = shutil.which(os.path.expanduser(self.command[0]), path=path)  # noqa: PTH111 - Path would drop a "./"
        return Path(found).absolute() if found else None

    @property
    def installed(self) -> bool:
        return self.program is not None

    def environment(self, inherited: Mapping[str, str]) -> dict[str, str]:
        env = {**self.default_env, **inherited, **self.env}
        for name, defaults in self.default_settings.items():
            with suppress(ValueError, TypeError, AttributeError):  # The agent can say what is wrong with the value.
                own = jsonc.loads(env.get(name) or "{}")
                tables = {key: table | own.get(key, {}) for key, table in defaults.items()}
                env[name] = json.dumps(own | tables)
        return env | ({self.model_variable: self.model} if self.model_variable and self.model else {})

    def missing(self) -> PolyError:
        mend = f"Install it, or mend `command` under [agents.{self.name}] in config.toml."
        return PolyError(
            f"{self.title} cannot be started: there is no program {self.command[0]}.",
            hint=f"Install it with `{self.install}`." if self.install else mend,
        )


def known_agents(config: Config) -> dict[str, Agent]:
    entries: dict[str, dict[str, Any]] = tomli.loads(files(__package__).joinpath("catalogue.toml").read_text("utf-8"))
    for name, settings in config.agents.items():
        entry = entries.setdefault(name, {"title": name})
        if settings.command:
            entry.pop("install", None)  # It would not install the user's own command.
        entry |= settings.model_dump(exclude_none=True)
        if "command" not in entry:
            hint = f'Add one under [agents.{name}], such as command = ["{name}", "--acp"].'
            raise PolyError(f"The agent {name} in config.toml has no command.", hint=hint)
    return {name: Agent(name, **entry) for name, entry in entries.items()}


def find_agent(config: Config, name: str) -> Agent:
    agents = known_agents(config)
    if name not in agents:
        known = f"The agents are {', '.join(agents)}; add another under [agents.NAME] in config.toml."
        raise PolyError(f"There is no agent {name}.", hint=did_you_mean(name, agents, otherwise=known))
    return agents[name]
