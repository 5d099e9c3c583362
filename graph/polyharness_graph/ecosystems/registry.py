"""The rules of every ecosystem. Questions import these and none of the readers."""

from polyharness_graph.ecosystems.jvm.rules import MavenRules
from polyharness_graph.ecosystems.python.rules import PoetryRules, PythonRules
from polyharness_graph.versions import platforms
from polyharness_graph.versions.rules import Rules
from polyharness_graph.versions.semver import CargoRules, GoRules, NpmRules

RULES: dict[str, Rules] = {
    "npm": NpmRules(),
    "pypi": PythonRules(),
    "go": GoRules(),
    "cargo": CargoRules(),
    "maven": MavenRules(),
    **platforms.RULES,
}
_DIALECTS: dict[str, Rules] = {"poetry": PoetryRules()}


def rules_for(ecosystem: str, dialect: str | None = None) -> Rules:
    return _DIALECTS.get(dialect or "") or RULES.get(ecosystem) or Rules()
