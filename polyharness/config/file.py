"""Reading and editing config.toml."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli
from pydantic import ValidationError

from polyharness.config.agents import AgentsConfig
from polyharness.config.forges import ForgesConfig
from polyharness.config.graph import GraphConfig
from polyharness.config.memory import MemoryConfig
from polyharness.config.repos import ReposConfig
from polyharness.config.rollout import RolloutConfig
from polyharness.config.sessions import SessionsConfig
from polyharness.config.sharing import SharingConfig
from polyharness.errors import PolyError, did_you_mean
from polyharness.files import locked, write_atomically
from polyharness.home import Home
from polyharness.text import decode


class Config(
    AgentsConfig, ForgesConfig, GraphConfig, MemoryConfig, ReposConfig, RolloutConfig, SessionsConfig, SharingConfig
):
    """All settings. A missing file is the same as an empty one."""


def load_config(home: Home) -> Config:
    return _parse(_read(home.config_file), home.config_file)


def set_config_value(home: Home, keys: Sequence[str], value: object) -> None:
    """Set one value, keeping the file's comments and layout."""
    import tomlkit

    with locked(home.cache / "config.lock"):
        text = _read(home.config_file)
        _parse(text, home.config_file)
        document = tomlkit.parse(text)
        table: Any = document
        for key in keys[:-1]:
            table = table.setdefault(key, {})
        table[keys[-1]] = value
        text = tomlkit.dumps(document)
        _parse(text, home.config_file)
        write_atomically(home.config_file.resolve(), text)


def _read(path: Path) -> str:
    try:
        return decode(path.read_bytes(), errors="strict")
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError as error:
        raise PolyError(f"{path} is not UTF-8 text.", hint="Save it again as UTF-8.") from error
    except OSError as error:
        raise PolyError(f"Cannot read {path}: {error.strerror}.", hint="Mend or remove that file.") from error


def _parse(text: str, path: Path) -> Config:
    try:
        return Config.model_validate(tomli.loads(text))
    except tomli.TOMLDecodeError as error:
        raise PolyError(f"{path} is not valid TOML: {error}.", hint="Mend that line and try again.") from error
    except ValidationError as error:
        raise _explain(error.errors()[0], path) from error


def _explain(fault: Mapping[str, Any], path: Path) -> PolyError:
    keys = [str(key) for key in fault["loc"]]
    setting = ".".join(keys)
    manual = "docs/config.md lists every setting."
    if fault["type"] == "extra_forbidden":
        hint = did_you_mean(keys[-1], _setting_names(), otherwise=manual)
        return PolyError(f"{path} has an unknown setting, {setting}.", hint=hint)
    reason = fault["msg"].removeprefix("Value error, ")
    return PolyError(f"{path} has a wrong value for {setting}: {reason}.", hint=f"Mend that setting. {manual}")


def _setting_names() -> set[str]:
    schema = Config.model_json_schema()
    return {name for table in (schema, *schema["$defs"].values()) for name in table.get("properties", ())}
