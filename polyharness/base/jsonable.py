"""Results as JSON."""

import dataclasses
import os
from datetime import datetime
from enum import Enum

from polyharness.base.errors import PolyError


def jsonable(value: object) -> object:
    """For `json.dumps`'s `default`."""
    match value:
        case PolyError():
            return {"message": value.message, "hint": value.hint}
        case os.PathLike():
            return os.fspath(value)
        case datetime():
            return value.isoformat(timespec="seconds")
        case Enum():
            return value.value
        case set() | frozenset():
            return sorted(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if dump := getattr(value, "model_dump", None):
        return dump(mode="json")
    raise TypeError(f"{type(value).__name__} has no JSON form")
