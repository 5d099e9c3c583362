"""Swift packages."""

from polyharness_graph.ecosystems.definition import Definition
from polyharness_graph.ecosystems.swift.rules import SwiftRules

SWIFT = Definition("swift", SwiftRules(), ("Package.swift",), f"{__name__}.reader", aliases=("spm", "swiftpm"))
