"""The settings that this machine's config files set, for a person to read."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import tomli

from polyharness.base.home import Home
from polyharness.config.parsing import read_text
from polyharness.config.team import load_accepted, spelled
from polyharness.redaction.redactor import Redactor


@dataclass(frozen=True)
class Setting:
    name: str
    value: str
    """As JSON, with secrets redacted."""
    source: Literal["own", "team"]


@dataclass(frozen=True)
class SettingsInUse:
    file: Path
    settings: list[Setting]


def settings_in_use(home: Home) -> SettingsInUse:
    redactor = Redactor.for_machine(home)  # It loads the config, so a mistake there is raised with its hint.
    accepted = load_accepted(home)
    texts: dict[Literal["own", "team"], str] = {
        "own": read_text(home.config_file),
        "team": accepted.text if accepted else "",
    }
    settings = [
        Setting(name, redactor.redact(json.dumps(value, ensure_ascii=False)), source)
        for source, text in texts.items()
        for name, value in _leaves(tomli.loads(text))
    ]
    return SettingsInUse(home.config_file, settings)


def _leaves(table: dict[str, Any], above: str = "") -> Iterator[tuple[str, object]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{above}{spelled(key)}.")
        else:
            yield above + spelled(key), value
