"""Every toolchain. Adding one takes a file and a line here."""

from polyharness.toolchains.base import Toolchain
from polyharness.toolchains.cargo import Cargo
from polyharness.toolchains.go import Go
from polyharness.toolchains.maven import Maven
from polyharness.toolchains.node import Node
from polyharness.toolchains.python import Python

TOOLCHAINS: tuple[Toolchain, ...] = (
    Python(),
    Node(),
    Go(),
    Cargo(),
    Maven(),
)
