"""Every ecosystem, and the rules of the platforms beside theirs."""

from polyharness_graph.ecosystems.cargo import CARGO
from polyharness_graph.ecosystems.dart import DART
from polyharness_graph.ecosystems.dotnet import DOTNET
from polyharness_graph.ecosystems.elixir import ELIXIR
from polyharness_graph.ecosystems.go import GO
from polyharness_graph.ecosystems.jvm import JVM
from polyharness_graph.ecosystems.node import NODE
from polyharness_graph.ecosystems.php import PHP
from polyharness_graph.ecosystems.python import PYTHON
from polyharness_graph.ecosystems.ruby import RUBY
from polyharness_graph.ecosystems.swift import SWIFT
from polyharness_graph.versions import platforms
from polyharness_graph.versions.rules import Rules

DEFINITIONS = (NODE, PYTHON, GO, CARGO, JVM, DOTNET, RUBY, PHP, DART, SWIFT, ELIXIR)

RULES: dict[str, Rules] = {one.name: one.rules for one in DEFINITIONS} | platforms.RULES
_DIALECTS = {name: rules for one in DEFINITIONS for name, rules in one.dialects.items()}


def rules_for(ecosystem: str, dialect: str | None = None) -> Rules:
    return _DIALECTS.get(dialect or "") or RULES.get(ecosystem) or Rules()


def dialects_of(ecosystem: str) -> list[str]:
    return [name for one in DEFINITIONS if one.name == ecosystem for name in one.dialects]
