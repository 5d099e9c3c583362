"""Where poly keeps things on this machine."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self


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
        return self.cache / "mirrors"
