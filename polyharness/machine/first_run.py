"""Whether poly has been set up on this machine, and where to begin if not."""

from pathlib import Path

from polyharness.base.home import Home


def is_first_run(home: Home) -> bool:
    from polyharness.repos.sources import sources_file

    return not (sources_file(home).exists() or any(home.sessions.glob("[0-9a-f]*")) or has_store(home))


def has_store(home: Home) -> bool:
    if not home.config_file.exists():  # Reading config takes longer than listing sessions does.
        return False
    from polyharness.config import load_config

    config = load_config(home)
    return bool(config.store or config.stores)


def folder_to_offer(here: Path) -> Path:
    """What a person standing in `here` would most likely index: the folder that holds their repo and its siblings."""
    return next((folder.parent for folder in (here, *here.parents) if (folder / ".git").exists()), here)
