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

from polyharness.base import jsonc
from polyharness.base.errors import PolyError, did_you_mean
from polyharness.base.home import Home
from polyharness.config import Config, load_config


@dataclass(frozen=True)
class Agent:
    name: str
    title: str
    command: Sequence[str]
    folder: Path
    """Where poly keeps its own copy of the adapter, if it installs one."""

    package: str | None = None
    """The npm package that has the command."""
    tested: str | None = None
    """The version of that package which passes the contract test."""
    node: str | None = None
    """The oldest Node that it runs on."""
    adapter_for: str | None = None
    """The agent's own program, where the command is a separate adapter."""
    install: str | None = None
    """The command that installs it, if that is not npm's."""
    common_name: bool = False
    """An unrelated tool has a program of the same name, so finding one proves little."""
    login: str = "Log in with the agent's own command."
    login_method: str | None = None
    """The ACP method to sign in with, for an agent that asks for that at every start."""

    env: Mapping[str, str] = field(default_factory=dict)
    default_env: Mapping[str, str] = field(default_factory=dict)
    """Unlike `env`, these give way to the person's own variables."""
    default_settings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Variables that hold settings as JSON. Each table goes before the person's own table of that name."""
    own_files: bool = False
    """It reads and writes the disk itself. Any other agent is offered ACP's methods for files."""
    fresh_shell: bool = False
    """Each command starts in its folder, or says where it does. With any other agent, a `cd` may last."""
    command_files: Sequence[str] = ()
    """Globs for a repo's own slash commands. The first `*` of each is the command's name."""
    mode: str | None = None
    model: str | None = None
    model_variable: str | None = None
    """The environment variable that chooses its model. Without one, the model is set over ACP."""
    session_meta: Mapping[str, Any] = field(default_factory=dict)
    """Sent as `_meta` when a conversation is opened."""

    error_prefix: str | None = None
    """It says a provider's error as if it were its answer, in one piece that starts with this."""
    fails_silently: bool = False
    """At a provider's error it ends the turn as if all were well, without an answer."""
    usage_is_total: bool = False
    """The usage that it sends with an answer is that of its process so far, and not of the turn."""

    wait_seconds: float = 50
    """Most agents give an MCP tool a minute."""
    server_flag: str | None = None
    """The flag that takes MCP servers as JSON, for an agent that does not use one that comes over ACP."""
    server_settings: Mapping[str, Any] = field(default_factory=dict)
    """Added to the server's entry in that JSON."""
    allow_flag: str | None = None
    """Allows poly's `{tool}` in advance, for an agent whose requests do not say which tool they are for."""
    asks_by_name: bool = False
    """It sends no `name`, but makes the tool's name the title of every request, so the model cannot choose that."""
    tool_kinds: Mapping[str, str] = field(default_factory=dict)
    """ACP's kind for each of its own tools, for an agent that calls them all `other`."""

    @property
    def search_path(self) -> str | None:
        return self.env.get("PATH", os.environ.get("PATH"))

    @property
    def program(self) -> Path | None:
        """Where its command is, if it is installed. poly's own copy comes first."""
        if self.is_installable and (own := self.folder / "node_modules/.bin" / self.command[0]).exists():
            return own
        found = shutil.which(os.path.expanduser(self.command[0]), path=self.search_path)  # noqa: PTH111 - keeps "./"
        return Path(found).absolute() if found else None

    @property
    def command_line(self) -> list[str]:
        return [str(self.program or self.command[0]), *self.command[1:]]

    @property
    def installed(self) -> bool:
        return self.program is not None

    @property
    def is_installable(self) -> bool:
        """Whether poly can install a tested adapter for it."""
        return bool(self.adapter_for and self.package and self.tested)

    @property
    def lacks_only_adapter(self) -> bool:
        return not self.installed and bool(self.adapter_for and shutil.which(self.adapter_for, path=self.search_path))

    @property
    def is_within_reach(self) -> bool:
        """It is installed, or lacks only an adapter that poly can install."""
        return self.installed or (self.lacks_only_adapter and self.is_installable)

    @property
    def label(self) -> str:
        """For a picker."""
        return self.title if self.installed else f"{self.title} (poly installs its adapter)"

    @property
    def install_command(self) -> str | None:
        version = f"@{self.tested}" if self.tested else ""
        return self.install or (self.package and f"npm install --global {self.package}{version}")

    def environment(self, inherited: Mapping[str, str]) -> dict[str, str]:
        env = {**self.default_env, **inherited, **self.env}
        for name, defaults in self.default_settings.items():
            with suppress(ValueError, TypeError, AttributeError):  # The agent can say what is wrong with the value.
                own = jsonc.loads(env.get(name) or "{}")
                tables = {key: table | own.get(key, {}) for key, table in defaults.items()}
                env[name] = json.dumps(own | tables)
        return env | ({self.model_variable: self.model} if self.model_variable and self.model else {})


class NotInstalledError(PolyError):
    """On a terminal, the answer is an offer to install its adapter, where poly can."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        message = f"{agent.title} cannot be started: there is no program {agent.command[0]}."
        hint = f"Install it, or correct `command` under [agents.{agent.name}] in config.toml."
        if agent.install_command:
            hint = f"Install it with `{agent.install_command}`."
        if agent.lacks_only_adapter:
            message = f"{agent.title} is installed, but not its adapter {agent.command[0]}."
            hint = "`poly doctor --fix` installs the tested version." if agent.is_installable else hint
        super().__init__(message, hint=hint)


def known_agents(home: Home, config: Config | None = None) -> dict[str, Agent]:
    entries: dict[str, dict[str, Any]] = tomli.loads(files(__package__).joinpath("catalogue.toml").read_text("utf-8"))
    for name, settings in (config or load_config(home)).agents.items():
        entry = entries.setdefault(name, {"title": name})
        if settings.command:
            entry |= {"install": None, "package": None, "common_name": False}  # These describe the built-in command.
        entry |= settings.model_dump(exclude_none=True)
        if "command" not in entry:
            hint = f'Add one under [agents.{name}], such as command = ["{name}", "--acp"].'
            raise PolyError(f"The agent {name} in config.toml has no command.", hint=hint)
    return {name: Agent(name, folder=home.adapters / name, **entry) for name, entry in entries.items()}


def find_agent(home: Home, name: str, config: Config | None = None) -> Agent:
    agents = known_agents(home, config)
    if name not in agents:
        known = f"The agents are {', '.join(agents)}; add another under [agents.NAME] in config.toml."
        raise PolyError(f"There is no agent {name}.", hint=did_you_mean(name, agents, otherwise=known))
    return agents[name]


def installed_agent(home: Home, name: str, config: Config | None = None) -> Agent:
    agent = find_agent(home, name, config)
    if not agent.installed:
        raise NotInstalledError(agent)
    return agent
