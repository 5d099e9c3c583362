"""The ecosystems whose ranges poly moves, by the graph's names."""

from polyharness.ecosystems.cargo.releasing import Cargo
from polyharness.ecosystems.go.releasing import Go
from polyharness.ecosystems.jvm.releasing import Maven
from polyharness.ecosystems.node.releasing import Npm
from polyharness.ecosystems.python.releasing import Python
from polyharness.ecosystems.releasing.base import Releasing

RELEASING: dict[str, Releasing] = {"npm": Npm(), "pypi": Python(), "go": Go(), "cargo": Cargo(), "maven": Maven()}
