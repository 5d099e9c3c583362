"""Every ecosystem that is read."""

from polyharness_graph.apis import linker as apis
from polyharness_graph.ecosystems.cargo import reader as cargo
from polyharness_graph.ecosystems.go import reader as go
from polyharness_graph.ecosystems.jvm import gradle, maven
from polyharness_graph.ecosystems.node import reader as npm
from polyharness_graph.ecosystems.python import reader as python
from polyharness_graph.platforms import conventions
from polyharness_graph.platforms import readers as platforms
from polyharness_graph.protocols import Linker, Reader

READERS: tuple[Reader, ...] = (npm, python, go, cargo, gradle, *platforms.READERS)
LINKERS: tuple[Linker, ...] = (maven, apis, conventions)
