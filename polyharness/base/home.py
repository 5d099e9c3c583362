"""Where poly keeps things on this machine."""

import os
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Self


class Cached(StrEnum):
    """All that the cache holds, by its path there. machine/clean.py has a rule for each."""

    MIRRORS = "mirrors"
    EXPERIMENTS = "verify"
    """A folder for each session, named by its id."""
    UNITS = "units"
    """What this machine keeps as a worker: a folder for each session or CI job, beside its lock file."""
    SCRATCH_CHECKOUTS = "land"
    """Each name starts with a session's id and a hyphen."""
    LOGS = "logs"
    """See `Home.logs_of`."""
    DEPENDS_ON = "depends-on"
    """For each CI job's checkout, the pull requests that it depends on."""
    TOOLS = "tools"
    """Package managers that a repo asks for and this machine lacks, each beside its lock file."""
    SANDBOX = "sandbox"
    """The package caches of confined commands, and the person's package settings without their secrets."""
    STORES = "stores"
    """What was fetched from each store. Each name starts with the store's key and a dot."""
    STORE_SEARCH = "memory/stores"
    """A folder for each store, named by its key."""
    TEAM_SESSIONS = "team"
    TEAM_GRAPHS = "published"
    INDEX = "index"
    MEMORY = "memory"
    LISTING = "listing"
    LOCKS = "locks"
    CONFIG_LOCK = "config.lock"
    COMMANDS = "commands.json"
    THEME = "theme"
    APP_ERROR = "tui-error.log"


@dataclass(frozen=True)
class Home:
    """`data` holds what cannot be fetched again. All of `cache` can be deleted."""

    config_file: Path
    data: Path
    cache: Path

    @classmethod
    def at(cls, root: Path) -> Self:
        root = root.expanduser().resolve()
        return cls(root / "config.toml", root, root / "cache")

    @classmethod
    def from_environment(cls) -> Self:
        if root := os.environ.get("POLY_HOME"):
            return cls.at(Path(root))
        from platformdirs import PlatformDirs

        folders = PlatformDirs("polyharness", appauthor=False)
        return cls(folders.user_config_path / "config.toml", folders.user_data_path.resolve(), folders.user_cache_path)

    @property
    def team_config_file(self) -> Path:
        """The one that the person has accepted."""
        return self.data / "team-config.json"

    @property
    def sessions(self) -> Path:
        return self.data / "sessions"

    @property
    def workspaces(self) -> Path:
        return self.data / "workspaces"

    @property
    def adapters(self) -> Path:
        return self.data / "adapters"

    @property
    def mirrors(self) -> Path:
        return self.cached(Cached.MIRRORS)

    def cached(self, part: Cached) -> Path:
        return self.cache / part

    def logs_of(self, work: str, session_id: str) -> Path:
        return self.cached(Cached.LOGS) / f"{work}-{session_id}"
