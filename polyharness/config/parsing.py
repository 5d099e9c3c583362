"""From a TOML file to its settings, or to an error that names the one at fault."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import tomli
from pydantic import BaseModel, ConfigDict, ValidationError

from polyharness.base.errors import PolyError, did_you_mean
from polyharness.base.text import decode

Settings = TypeVar("Settings", bound="ConfigTable")


class ConfigTable(BaseModel):
    """A table in config.toml. An unknown key is an error, since it is usually a typo."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


def read_text(path: Path) -> str:
    """Empty if the file is missing."""
    try:
        return decode(path.read_bytes(), errors="strict")
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError as error:
        raise PolyError(f"{path} is not UTF-8 text.", hint="Save it again as UTF-8.") from error
    except OSError as error:
        raise PolyError(f"Cannot read {path}: {error.strerror}.", hint="Fix or remove that file.") from error


def parse_toml(model: type[Settings], text: str, where: object, *, manual: str) -> Settings:
    try:
        return model.model_validate(tomli.loads(text))
    except (tomli.TOMLDecodeError, RecursionError) as error:
        raise PolyError(f"{where} is not valid TOML: {error}.", hint="Fix that line and try again.") from error
    except ValidationError as error:
        raise _explain(model, error.errors()[0], where, manual) from error


def _explain(model: type[ConfigTable], fault: Mapping[str, Any], where: object, manual: str) -> PolyError:
    keys = [str(key) for key in fault["loc"]]
    setting = ".".join(keys)
    if fault["type"] == "extra_forbidden":
        hint = did_you_mean(keys[-1], _setting_names(model) - {keys[-1]}, otherwise=manual)
        return PolyError(f"{where} has an unknown setting, {setting}.", hint=hint)
    reason = fault["msg"].removeprefix("Value error, ")
    return PolyError(f"{where} has a wrong value for {setting}: {reason}.", hint=f"Fix that setting. {manual}")


def _setting_names(model: type[ConfigTable]) -> set[str]:
    schema = model.model_json_schema()
    return {name for table in (schema, *schema["$defs"].values()) for name in table.get("properties", ())}
