"""Dart's pub."""

from polyharness_graph.ecosystems.dart.rules import PubRules
from polyharness_graph.ecosystems.definition import Definition

DART = Definition("pub", PubRules(), ("pubspec.yaml",), f"{__name__}.reader", aliases=("dart", "flutter"))
