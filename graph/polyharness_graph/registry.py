"""Every ecosystem that is read."""

from polyharness_graph.apis import linker as apis
from polyharness_graph.platforms import conventions
from polyharness_graph.platforms import readers as platforms
from polyharness_graph.readers import cargo, go
from polyharness_graph.readers.jvm import gradle, maven
from polyharness_graph.readers.npm import reader as npm
from polyharness_graph.readers.protocol import Linker, Reader
from polyharness_graph.readers.python import reader as python

READERS: tuple[Reader, ...] = (npm, python, go, cargo, gradle, *platforms.READERS)
LINKERS: tuple[Linker, ...] = (maven, apis, conventions)
