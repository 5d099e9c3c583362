"""Python's manifests and lockfiles."""

from typing import TYPE_CHECKING

from polyharness_graph.ecosystems.definition import Definition
from polyharness_graph.ecosystems.python.rules import PoetryRules, PythonRules

if TYPE_CHECKING:
    from polyharness_graph.protocols import Reader


def _reader() -> "Reader":
    from polyharness_graph.ecosystems.python import reader

    return reader


PYTHON = Definition(
    "pypi",
    PythonRules(),
    ("pyproject.toml", "setup.py", "requirements.txt"),
    _reader,
    aliases=("python", "pip"),
    dialects={"poetry": PoetryRules()},
)
