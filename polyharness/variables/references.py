"""The variables that package tools' settings refer to, as in `_authToken=${ACME_TOKEN}`."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from polyharness.base.text import decode

_REFERENCE = re.compile(r"\$\{?(?:env\.)?([A-Za-z_]\w*)")
_COMMENT = re.compile(r"^\s*[#;].*|<!--(?s:.*?)-->", re.MULTILINE)
_IN_PROJECT = (".npmrc", ".yarnrc", ".yarnrc.yml")
_IN_HOME = (*_IN_PROJECT, ".bunfig.toml", ".m2/settings.xml", "Library/Preferences/pnpm/auth.ini")
_IN_CONFIG_FOLDER = (".bunfig.toml", "pnpm/rc", "pnpm/auth.ini", "pnpm/config.yaml", "uv/uv.toml", "pdm/config.toml")


def referred_to(text: str) -> set[str]:
    return set(_REFERENCE.findall(text))


def in_own_package_settings() -> set[str]:
    """Only the person's files count as leave to have a variable. A repo's .npmrc could ask for any."""
    home = Path.home()
    config = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")
    named = [
        Path(value) for name, value in os.environ.items() if re.fullmatch("(?i)npm_config_(user|global)config", name)
    ]
    return _in_files([*named, *(home / name for name in _IN_HOME), *(config / name for name in _IN_CONFIG_FOLDER)])


def in_project_settings(folder: Path) -> set[str]:
    return _in_files(above / name for above in (folder, *folder.parents) for name in _IN_PROJECT)


def _in_files(files: Iterable[Path]) -> set[str]:
    names: set[str] = set()
    for file in files:
        with suppress(OSError):
            names |= referred_to(_COMMENT.sub("", decode(file.read_bytes()))) if file.is_file() else set()
    return names
