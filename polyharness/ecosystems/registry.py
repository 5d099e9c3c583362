"""Every toolchain. Adding one takes a file and a line here."""

from polyharness.ecosystems.base import Toolchain
from polyharness.ecosystems.cargo import Cargo
from polyharness.ecosystems.go import Go
from polyharness.ecosystems.jvm import Maven
from polyharness.ecosystems.node import Node
from polyharness.ecosystems.python import Python

TOOLCHAINS: tuple[Toolchain, ...] = (
    Python(),
    Node(),
    Go(),
    Cargo(),
    Maven(),
)
