"""The ecosystems whose ranges poly moves, by the graph's names."""

from polyharness.toolchains.releasing.base import Releasing
from polyharness.toolchains.releasing.cargo import Cargo
from polyharness.toolchains.releasing.go import Go
from polyharness.toolchains.releasing.maven import Maven
from polyharness.toolchains.releasing.npm import Npm
from polyharness.toolchains.releasing.python import Python

RELEASING: dict[str, Releasing] = {"npm": Npm(), "pypi": Python(), "go": Go(), "cargo": Cargo(), "maven": Maven()}
