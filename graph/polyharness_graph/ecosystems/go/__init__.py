"""Go modules."""

from polyharness_graph.ecosystems.definition import Definition
from polyharness_graph.ecosystems.go.rules import GoRules

GO = Definition("go", GoRules(), ("go.mod",), f"{__name__}.reader")
