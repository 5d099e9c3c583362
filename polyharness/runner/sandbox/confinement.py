"""What one repo's commands may reach, beyond the machine's tools."""

from dataclasses import dataclass
from functools import cached_property
from json import dumps
from pathlib import Path

from polyharness.base.home import Cached
from polyharness.config.file import machine_settings
from polyharness.config.repos import RepoSettings
from polyharness.config.sandbox import MachineSettings


@dataclass(frozen=True)
class Confinement:
    repo: str
    settings: RepoSettings
    checkout: Path
    upstreams: tuple[Path, ...] = ()
    """Checkouts that installing may build. Tests only read them."""
    readable: tuple[Path, ...] = ()
    writable: tuple[Path, ...] = ()
    own_words: tuple[str, ...] = ()
    """Commands that the person gave, besides those in `settings`. What they name can be read."""

    @cached_property
    def machine(self) -> MachineSettings:
        return machine_settings(self.settings)

    @property
    def caches(self) -> Path:
        """The package tools', which all confined repos share."""
        return self.machine.home.cached(Cached.SANDBOX).resolve() / "caches"

    @property
    def changeable(self) -> tuple[Path, ...]:
        """The checkouts that its code can write to. A person's own clone may be on their PATH."""
        return (self.checkout, *self.upstreams)

    @property
    def commands(self) -> list[str]:
        """All that the person wrote for this repo. A repo's own recipes are not among them."""
        given, own = [*self.own_words, *commands_in(self.settings)], self.machine.own_commands
        return [command for command in given if own is None or command in own]


def commands_in(settings: RepoSettings) -> list[str]:
    tables = (settings, *settings.projects.values())
    steps = (text for one in tables for text in (one.setup, one.build, one.types, one.test, one.link, one.link_proof))
    return [*(step for step in steps if step), *(value for one in tables for value in one.env.values())]


def allowing(repo: str, key: str, path: str) -> str:
    return f"set `{key} = [{dumps(path, ensure_ascii=False)}]` under `[repos.{dumps(repo)}]` in config.toml"


def may_be_the_sandbox(repo: str) -> str:
    return f"It ran in the sandbox. If it needs a file from outside that, {allowing(repo, 'sandbox_read', 'PATH')}."
