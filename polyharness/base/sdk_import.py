"""Importing the ACP and MCP libraries, which define hundreds of pydantic models of which a process uses a few dozen."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import BaseModel
from pydantic._internal import _fields

_DOCSTRING_READER = "extract_docstrings_from_cls"


@contextmanager
def lazy_models() -> Iterator[None]:
    """Models defined inside are built at their first use, and their source is not parsed for field descriptions.

    Neither library has a switch for this. It changes pydantic for every thread, so it is only for a process's start.
    """
    reader = getattr(_fields, _DOCSTRING_READER, None)  # It is private. If it moves, the import is only slower.
    setattr(_fields, _DOCSTRING_READER, lambda *_, **__: {})
    BaseModel.model_config["defer_build"] = True
    try:
        yield
    finally:
        del BaseModel.model_config["defer_build"]
        setattr(_fields, _DOCSTRING_READER, reader)
