"""Python's manifests and lockfiles."""

from polyharness_graph.ecosystems.definition import Definition
from polyharness_graph.ecosystems.python.rules import PoetryRules, PythonRules

PYTHON = Definition(
    "pypi",
    PythonRules(),
    ("pyproject.toml", "setup.py", "requirements.txt"),
    f"{__name__}.reader",
    exports=f"{__name__}.exports",
    aliases=("python", "pip"),
    dialects={"poetry": PoetryRules()},
)
