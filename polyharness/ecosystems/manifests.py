"""Reading the manifests that an ecosystem acts on. A broken one is an error that names it."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tomli

from polyharness.base.errors import PolyError
from polyharness.base.text import decode


def read_text(path: Path) -> str:
    """Empty for a missing file."""
    return decode(path.read_bytes()) if path.is_file() else ""


def read_json(path: Path) -> dict[str, Any]:
    return _read(path, json.loads)


def read_toml(path: Path) -> dict[str, Any]:
    return _read(path, tomli.loads)


def read_yaml(path: Path) -> dict[str, Any]:
    return _read(path, _parse_yaml)


def table(document: dict[str, Any], *keys: str) -> dict[str, Any]:
    """The nested table, or an empty one."""
    for key in keys:
        inner = document.get(key)
        document = inner if isinstance(inner, dict) else {}
    return document


def strings(value: object) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


def _parse_yaml(text: str) -> object:
    import yaml

    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from error


def _read(path: Path, parse: Callable[[str], object]) -> dict[str, Any]:
    try:
        document = parse(text) if (text := read_text(path)) else {}
    except ValueError as error:
        raise PolyError(f"{path.parent.name}/{path.name} cannot be read: {error}.", hint="Fix that file.") from error
    return document if isinstance(document, dict) else {}
