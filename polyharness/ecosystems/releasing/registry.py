"""The ecosystems whose ranges poly moves, by the graph's names."""

from polyharness.ecosystems.cargo.releases import Cargo
from polyharness.ecosystems.go.releases import Go
from polyharness.ecosystems.jvm.releases import Maven
from polyharness.ecosystems.node.releases import Npm
from polyharness.ecosystems.python.releases import Python
from polyharness.ecosystems.releases import Releasing

RELEASING: dict[str, Releasing] = {"npm": Npm(), "pypi": Python(), "go": Go(), "cargo": Cargo(), "maven": Maven()}
