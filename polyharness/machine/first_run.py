"""Whether poly has been set up on this machine, and where to begin if not."""

import os
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from polyharness.base.home import Home

_MOST_LOOKED_AT = 300


def is_first_run(home: Home) -> bool:
    from polyharness.repos.sources import sources_file

    return not (sources_file(home).exists() or any(home.sessions.glob("[0-9a-f]*")) or has_store(home))


def has_store(home: Home) -> bool:
    if not home.config_file.exists():  # Reading config takes longer than listing sessions does.
        return False
    from polyharness.config import load_config

    config = load_config(home)
    return bool(config.store or config.stores)


def holds_repos(folder: Path) -> bool:
    """At a glance: it looks two levels down, and at no more than a few hundred folders."""
    with suppress(OSError):
        inside = [path for path in islice(folder.iterdir(), _MOST_LOOKED_AT) if not path.name.startswith(".")]
        deeper = islice((path for one in inside for path in one.glob("[!.]*/")), _MOST_LOOKED_AT)
        return any(path.suffix == ".git" or os.path.lexists(path / ".git") for path in chain(inside, deeper))
    return False
